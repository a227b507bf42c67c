// The confined process that reads files for a search. It can open nothing: it has only the descriptors of the
// request in hand. Its answers are checked here, and its loss is an error.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <vector>

#include "base/os/fd.hpp"
#include "secrets/scan/messages.hpp"

namespace cofferdam::secrets {

/// The process starts with the first request that needs it, and ends with this. Not thread-safe.
class ScanWorker {
 public:
  static constexpr std::size_t max_files = 32;  ///< Descriptors in one request.

  ScanWorker();
  ~ScanWorker();

  /// False reads in this process: for the probe of another's sandbox, which holds no secret of its own and
  /// may not be allowed to confine one.
  bool confined = true;

  /// These have one answer for each file, path or blob of the request.
  Result<std::vector<SearchedFile>> search(const SearchFiles& request, const std::vector<Fd>& files);
  Result<std::vector<SearchedFile>> search(const SearchPack& request, const std::vector<Fd>& files);
  Result<BlobIds> look_up(const LookUpPaths& request, const std::vector<Fd>& files);

  /// For bytes that are in memory already. `pieces` lie within them.
  Result<std::vector<SearchedFile>> search(std::string_view bytes, std::vector<FileToSearch> pieces,
                                           bool values = false);
  /// As `secrets::detect`, in every encoding that a scan reads.
  Result<std::vector<Detection>> detect(std::string_view text, std::string_view path);
  /// The same without the values.
  Result<std::vector<Finding>> find(std::string_view text, std::string_view path = "");

 private:
  template <class Request>
  Result<typename Request::Reply> ask(const Request& request, const std::vector<Fd>& files, bool inflates);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::secrets
