// Three-way merges and git's objects, by libgit2 in a confined worker. Only that worker loads the library.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "base/error.hpp"

namespace cofferdam {
class Worker;
}

namespace cofferdam::workspace {

inline constexpr std::size_t max_merged_file = std::size_t{8} << 20;

/// Starts its worker at the first question. Not thread-safe.
class Merger {
 public:
  /// The worker can read only `objects`, a repository's folder of that name, if it is given.
  explicit Merger(std::string objects = {});
  ~Merger();

  /// Nothing if the edits overlap, or a text is binary.
  Result<std::optional<std::string>> merge(std::string base, std::string ours, std::string theirs);
  /// Nothing if there is no such blob, or it is past the limit.
  Result<std::optional<std::string>> blob(const std::string& id);

 private:
  Result<Worker*> worker();

  std::string objects_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace cofferdam::workspace
