// Names of sandboxes and of their owners, in the form in which they reach the file system.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace cofferdam::storage {

/// Letters, digits, ".", "_" and "-", starting with a letter or a digit. Safe as a file name.
class SandboxName {
 public:
  static constexpr std::size_t max_length = 64;

  static Result<SandboxName> parse(std::string_view text);
  /// The nearest valid name, for suggesting one after a project's folder.
  static SandboxName after(std::string_view text);
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  explicit SandboxName(std::string text) : text_(std::move(text)) {}
  std::string text_;
};

/// Whose sandboxes, snapshots and memory labels are meant. Each owner has folders of their own, so no name or
/// id can reach another's.
struct Account {
  std::string state;  ///< The state folder.
  std::string owner;  ///< Any text; empty for the local user.

  /// This owner's folder under `area`. It may not exist yet.
  [[nodiscard]] std::string folder(std::string_view area) const;
};

}  // namespace cofferdam::storage
