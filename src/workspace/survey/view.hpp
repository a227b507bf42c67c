// The host's files as they are, or as they would be once some changes were made. For reading only.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "storage/tree.hpp"

namespace cofferdam::workspace {

/// Where a live run holds a new file, the host has a link to this. It leads nowhere, and nothing can be made
/// there.
inline constexpr const char* stand_in_target = "/proc/cofferdam/held-for-review";
bool is_stand_in(const std::string& path);

/// Paths are absolute and normalised. A stand-in counts as nothing.
class View {
 public:
  /// Shows the file at `source` in place of `path`, or nothing if `type` is `none`.
  void replace(const std::string& path, storage::NodeType type, std::string source = {});

  /// Of the path itself, not of a link's target.
  [[nodiscard]] storage::NodeType type(const std::string& path) const;
  /// A regular file's content. Nothing for anything else, or past `limit`.
  [[nodiscard]] std::optional<std::string> read(const std::string& path, std::size_t limit) const;
  /// Where `path` leads, whether or not anything is there. It may hold "..". Each symlink on the way is added
  /// to `links`.
  std::string resolve(const std::string& path, std::vector<std::string>* links = nullptr) const;

 private:
  struct Replacement {
    storage::NodeType type;
    std::string source;
  };
  [[nodiscard]] const std::string& source_of(const std::string& path) const;

  std::map<std::string, Replacement> replaced_;
};

}  // namespace cofferdam::workspace
