// The inside of the scan's worker: it reads the files that it is handed.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/os/fd.hpp"
#include "secrets/scan/file.hpp"
#include "secrets/scan/messages.hpp"

namespace cofferdam::secrets {

/// Keeps its buffer and its matcher from one request to the next. Not thread-safe.
class ScanReader {
 public:
  Result<SearchedFiles> answer(const SearchFiles& request, const std::vector<int>& files);
  Result<BlobIds> answer(const LookUpPaths& request, const std::vector<int>& files);
  Result<SearchedFiles> answer(const SearchPack& request, const std::vector<int>& files);

 private:
  Result<SearchedFile> search(int fd, const FileToSearch& file, std::uint64_t max_size);
  Result<std::string_view> read_to(int fd, std::uint64_t offset, std::size_t have, std::size_t size);

  std::unique_ptr<ContentSearch> search_;
  std::string buffer_;
};

}  // namespace cofferdam::secrets
