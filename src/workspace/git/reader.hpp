// Git's config and index, which a run may have written, are parsed by a confined worker that can open
// nothing.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "workspace/git/config.hpp"
#include "workspace/git/index.hpp"

namespace cofferdam {
class Worker;
}

namespace cofferdam::workspace {

/// Starts its worker at the first question. Each does what its namesake in config.hpp or index.hpp
/// does; an index is a descriptor. Not thread-safe.
class GitReader {
 public:
  GitReader();
  GitReader(GitReader&&) noexcept;
  ~GitReader();

  /// If the worker fails, these three answer as for a text that cannot be parsed, and `status` says why.
  std::vector<GitSetting> settings(const std::string& text);
  std::vector<std::string> risky_changes(const std::string& before, const std::string& after,
                                         const WorktreeCheck& is_own_worktree);
  std::optional<std::string> harmless_changes(const std::string& before, const std::string& after);
  [[nodiscard]] Status status() const { return status_; }

  Result<std::string> index_digest(int index);
  /// `other` may be -1, for none.
  Result<std::vector<std::uint64_t>> differing_paths(int one, int other);
  Result<std::vector<IndexedFile>> find(int index, const std::vector<std::string>& paths);
  /// These write the new index to `output`. One that is split or not understood is bad input.
  Result<std::vector<std::string>> mark(int index, int output, const std::vector<std::string>& paths);
  Result<std::vector<std::string>> unmark(int index, int output, const std::vector<std::string>& paths);

 private:
  template <class Request>
  Result<typename Request::Reply> ask(const Request& request, const std::vector<int>& descriptors = {});
  template <class Request>
  std::optional<typename Request::Reply> ask_or_remember(const Request& request);

  std::unique_ptr<Worker> worker_;
  Status status_;
  std::map<std::string, std::vector<GitSetting>>
      parsed_;  ///< The user's own files come up for each repository.
};

}  // namespace cofferdam::workspace
