// A system call that would change a file, in one form for all its spellings.
#pragma once

#include <fcntl.h>
#include <array>
#include <optional>
#include "sandbox/protocol/calls.hpp"

namespace cofferdam::workspace {

/// A path as the caller gave it.
struct CallersPath {
  int folder = AT_FDCWD;
  std::string text;  ///< Empty for the file that `folder` stands for.
  bool follows = false;
};

struct Call {
  enum class Kind : std::uint8_t {
    open,
    make_folder,
    make_node,
    make_link,
    link,
    unlink,
    remove_folder,
    rename,
    set_mode,
    set_owner,
    set_times,
    truncate,
    set_attribute,
    access,
    bind
  };

  Kind kind;
  CallersPath path;
  CallersPath second;  ///< The new name; or in `text`, a new symlink's target.
  int flags = 0;       ///< Or the socket to bind.
  mode_t mode = 0;
  std::array<std::int64_t, 2> numbers{};  ///< A size, an owner and a group, or the rules of `openat2`.
  std::optional<std::array<timespec, 2>> times;

  /// Nothing for what the kernel should answer: it writes nothing, or its arguments are at fault.
  static std::optional<Call> read(const seccomp_notif& notice);
  /// Whether it is a `chmod` to setuid or setgid, whatever it names.
  static bool sets_id_bits(const seccomp_data& call);
};

}  // namespace cofferdam::workspace
