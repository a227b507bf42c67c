// Git's config files, read without git, to tell the changes that can run a program from those that cannot.
#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"

namespace cofferdam::workspace {

inline constexpr std::size_t max_git_config = std::size_t{4} << 20;

struct GitSetting {
  std::string section;  ///< Lower case, like `name`.
  std::optional<std::string> subsection;
  std::string name;
  std::optional<std::string> value;  ///< A bare name has none.
  std::size_t begin = 0;             ///< Where it stands in the text.
  std::size_t end = 0;

  /// "remote.origin.url".
  [[nodiscard]] std::string key() const;
  [[nodiscard]] bool is_include() const {
    return name == "path" && (section == "include" || section == "includeif");
  }
  /// As a config has them, each with its newline.
  [[nodiscard]] std::string header() const;
  [[nodiscard]] std::string assignment() const;
  /// Leaves out where it stands.
  void fields(Shape& shape);
  bool operator==(const GitSetting& other) const { return key() == other.key() && value == other.value; }
};

/// Nothing if git would refuse the text, or might read it otherwise.
std::optional<std::vector<GitSetting>> parse_git_config(std::string_view text);

/// Judges a value of `core.worktree`, which is harmless only where it points at the repository's own
/// checkout.
using WorktreeCheck = std::function<bool(const std::string& value)>;

/// The keys that differ between two texts and are not known to be harmless. Empty means that the change may
/// apply by itself.
std::vector<std::string> risky_git_changes(std::string_view before, std::string_view after,
                                           const WorktreeCheck& is_own_worktree = {});

/// `before` with only the harmless part of the change made. Nothing if there is no such part.
std::optional<std::string> harmless_git_changes(std::string_view before, std::string_view after);

}  // namespace cofferdam::workspace
