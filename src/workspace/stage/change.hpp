// One difference between a workspace and what a run made of it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/json/record.hpp"
#include "storage/tree.hpp"

namespace cofferdam::workspace {

class GitReader;

/// How the obstacle of a change starts that would land on another branch than the run's.
inline constexpr std::string_view switched_branch = "during the run you switched";

/// How that of a change starts that waits only for another.
inline constexpr std::string_view goes_together = "goes together with ";

struct Version {
  storage::Node node;
  /// If set, it decides whether a file is still this version, in place of the size and time.
  std::string digest;
};

enum class ChangeState : std::uint8_t {
  waiting,    ///< Only in the stage, until somebody applies or discards it.
  due,        ///< On its way to the host.
  applied,    ///< On the host. The stage holds what it replaced.
  reverting,  ///< On its way back.
  discarded,
};

constexpr std::array<std::string_view, 5> enum_names(ChangeState /*state*/) {
  return {"waiting", "due", "applied", "reverting", "discarded"};
}

enum class ChangeRole : std::uint8_t {
  plain,
  git_index,
  git_object,     ///< Added to a repository that existed. Never undone: later commits may depend on it.
  harmless_part,  ///< A git config with only the harmless settings of the next change.
  whole_config,   ///< The change that follows a `harmless_part`.
};

constexpr std::array<std::string_view, 5> enum_names(ChangeRole /*role*/) {
  return {"plain", "git-index", "git-object", "harmless-part", "whole-config"};
}

/// A folder that becomes a file, or the reverse, is two changes: a removal and then an addition.
struct Change {
  std::size_t root = 0;
  std::string path;  ///< Below the root.
  Version before;
  Version after;
  ChangeState state = ChangeState::waiting;
  ChangeRole role = ChangeRole::plain;
  std::string guard;       ///< Why it needs review; empty for an ordinary change.
  bool memory = false;     ///< An agent reads it as its memory.
  bool conflict = false;   ///< The host's file changed during the run, so `before` is not what the run saw.
  std::string repository;  ///< Changes that name the same git folder move together.
  std::string obstacle;    ///< What stopped the last attempt to move it.
  std::string original;    ///< In a conflict: the digest of what the run saw, if that is known.
  std::string follows;     ///< The git folder whose refs and index it does not go ahead of.
  bool committed = false;  ///< Its entry in that index changes, so neither moves without the other.
  std::optional<std::size_t>
      slot;  ///< The number under which the stage keeps its versions, if not its position.

  [[nodiscard]] bool is_folder() const { return before.node.is_folder() || after.node.is_folder(); }
  [[nodiscard]] bool is_unapplied() const {
    return state == ChangeState::waiting || state == ChangeState::due;
  }
  /// Whether it is among a repository's refs, index and logs, which move together or not at all.
  [[nodiscard]] bool is_bound() const {
    return !repository.empty() && !is_folder() && role != ChangeRole::git_object;
  }
  /// The git folder whose refs and index cannot move without it; empty for none.
  [[nodiscard]] const std::string& leads() const;
  /// Whether what holds it back is not the change itself.
  [[nodiscard]] bool is_held_along() const {
    return obstacle.starts_with(switched_branch) || obstacle.starts_with(goes_together);
  }
  /// "added", "modified" or "deleted".
  [[nodiscard]] std::string_view verb() const;
  /// Why it has not been applied.
  [[nodiscard]] std::string reason() const;

  void fields(Shape& shape);
};

std::string_view name_of(ChangeState state);

/// For `Version::digest`. Empty where the file is too large to be worth reading.
Result<std::string> version_digest(GitReader& git, storage::Tree& tree, const std::string& path,
                                   ChangeRole role);

}  // namespace cofferdam::workspace

/// Null, or `[type, mode, size, nanoseconds, digest]`.
template <>
struct cofferdam::Coder<cofferdam::workspace::Version> {
  static std::string_view name() { return "version"; }
  static Json write(const workspace::Version& version, Coding coding);
  static Status read(const Json& json, workspace::Version& version, Coding coding);
};
