// All that the supervisor and the guest say to each other. The guest finds its channel as its standard input,
// and answers one request at a time. A change to any type here is a new `version`.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/json/record.hpp"
#include "sandbox/protocol/probe.hpp"

namespace cofferdam::sandbox::protocol {

inline constexpr int version = 4;

struct Greeted {
  int version = 0;

  void fields(Shape& shape) { shape.field("version", version); }
};

/// Under a second kernel the guest starts as its root, and confines itself.
struct SelfConfinement {
  std::uint32_t user = 0;  ///< What root is to be called. With an image, both stay 0.
  std::uint32_t group = 0;
  std::uint64_t capabilities = 0;  ///< The mask of those that are kept.
  bool seccomp = true;

  void fields(Shape& shape) {
    shape.field("user", user);
    shape.field("group", group);
    shape.field("capabilities", capabilities);
    shape.field("seccomp", seccomp);
  }
};

/// The first request: what holds for every command. With `mend_renames` it comes with the file of
/// command_log.hpp.
struct Greet {
  static constexpr std::string_view verb = "greet";
  using Reply = Greeted;
  int version = protocol::version;
  std::string directory;
  std::vector<std::string> variables;  ///< Each is NAME=value.
  /// For want of a cgroup, these go on each child.
  std::optional<std::uint64_t> memory_rlimit;
  std::optional<std::uint64_t> process_rlimit;
  bool mend_renames = false;  ///< Some folder is an overlay.
  std::optional<SelfConfinement> confinement;
  bool report_writes =
      false;         ///< The reply then brings the listener of calls.hpp. Never with `mend_renames`.
  std::string user;  ///< With an image: of the commands that name none. Otherwise empty.
  bool home_is_fixed = false;  ///< HOME stays as it is for a command of another user.

  void fields(Shape& shape) {
    shape.field("version", version);
    shape.field("directory", directory);
    shape.field("variables", variables);
    shape.field("memory_rlimit", memory_rlimit);
    shape.field("process_rlimit", process_rlimit);
    shape.field("mend_renames", mend_renames);
    shape.field("home_is_fixed", home_is_fixed);
    shape.sparse("report_writes", report_writes);
    shape.field("confinement", confinement);
    shape.field("user", user);
  }
};

/// The reply brings an unbound socket, of which the supervisor makes a listener.
struct OpenSocket {
  static constexpr std::string_view verb = "socket";
  using Reply = Done;
  int domain = 0;
  int type = 0;
  int protocol = 0;

  void fields(Shape& shape) {
    shape.field("domain", domain);
    shape.field("type", type);
    shape.field("protocol", protocol);
  }
};

/// The reply brings a TCP connection that was made inside.
struct Connect {
  static constexpr std::string_view verb = "connect";
  using Reply = Done;
  std::string address;
  std::uint16_t port = 0;
  Millis timeout{};

  void fields(Shape& shape) {
    shape.field("address", address);
    shape.field("port", port);
    shape.field("timeout", timeout);
  }
};

/// The reply brings the master of a new pseudo-terminal.
struct OpenTerminal {
  static constexpr std::string_view verb = "terminal";
  using Reply = Done;

  void fields(Shape& /*shape*/) {}
};

/// To a second kernel the host's terminal is a plain stream. The guest puts one of its own in between.
struct RelayedTerminal {
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;
  std::vector<int> streams;  ///< Those of the three that are the terminal.
  bool translates_output = true;

  void fields(Shape& shape) {
    shape.field("rows", rows);
    shape.field("columns", columns);
    shape.field("streams", streams);
    shape.field("translates_output", translates_output);
  }
};

/// Comes with the command's own channel, its three streams, and its terminal if it has one.
struct Start {
  static constexpr std::string_view verb = "start";
  using Reply = Done;
  std::vector<std::string> words;
  std::vector<std::string> variables;  ///< Added to the greeting's.
  std::string directory;               ///< Empty for the greeting's.
  std::string user;                    ///< Likewise.
  std::optional<RelayedTerminal> relayed;

  void fields(Shape& shape) {
    shape.field("relayed", relayed);
    shape.field("words", words);
    shape.field("variables", variables);
    shape.field("directory", directory);
    shape.field("user", user);
  }
};

enum class Direction { read, write, describe, pack, unpack };
constexpr auto enum_names(Direction /*direction*/) {
  return std::to_array<std::string_view>({"read", "write", "describe", "pack", "unpack"});
}

/// Moves files, in a child that has a command's rights and is followed as a command is. Comes with that
/// child's channel, and with a socket for the content. `read` sends a regular file's bytes. The others use
/// the items of contents.hpp: `write` takes one file's, `describe` sends one `Member`, `pack` sends a file or
/// a tree, and `unpack` takes any, beneath the folder `path`.
struct Transfer {
  static constexpr std::string_view verb = "transfer";
  using Reply = Done;
  Direction direction = Direction::read;
  std::string path;
  std::string name;  ///< For `pack`: what `path` is called; "." for a folder's content alone.
  std::optional<std::uint32_t> mode;  ///< For `write`; otherwise the old file's, or the umask's.
  bool owners = false;                ///< For `unpack`: give files the owners that they state.
  bool make_folder = false;           ///< For `unpack`: `path` need not exist.
  std::string user;                   ///< As in `Start`.

  void fields(Shape& shape) {
    shape.field("direction", direction);
    shape.field("path", path);
    shape.sparse("name", name);
    shape.field("mode", mode);
    shape.sparse("owners", owners);
    shape.sparse("make_folder", make_folder);
    shape.sparse("user", user);
  }
};

struct Freeze {
  static constexpr std::string_view verb = "freeze";
  using Reply = Done;
  bool frozen = false;

  void fields(Shape& shape) { shape.field("frozen", frozen); }
};

using Request = std::variant<Greet, Probe, OpenSocket, Connect, OpenTerminal, Start, Transfer, Freeze>;

/// `descendants` is all that the command started, whatever group or session they have moved to.
enum class Reach { group, process, descendants };
constexpr auto enum_names(Reach /*reach*/) {
  return std::to_array<std::string_view>({"group", "process", "descendants"});
}

struct WindowSize {
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;

  void fields(Shape& shape) {
    shape.field("rows", rows);
    shape.field("columns", columns);
  }
};

/// On a command's own channel, to the guest.
struct Signal {
  static constexpr std::string_view verb = "signal";
  std::uint8_t number = 0;
  Reach reach = Reach::group;
  /// In the place of a signal: the new size of the host's terminal, which a relayed one cannot see.
  std::optional<WindowSize> size;

  void fields(Shape& shape) {
    shape.field("number", number);
    shape.field("reach", reach);
    shape.field("size", size);
  }
};

struct Stopped {
  static constexpr std::string_view verb = "stopped";

  void fields(Shape& /*shape*/) {}
};

/// Why a transfer is about to exit with 1.
struct Failed {
  static constexpr std::string_view verb = "failed";
  std::string message;
  int code = 0;  ///< errno.

  void fields(Shape& shape) {
    shape.field("message", message);
    shape.field("code", code);
  }
};

struct Exited {
  static constexpr std::string_view verb = "exited";
  std::uint8_t code = 0;
  std::uint8_t signal = 0;

  void fields(Shape& shape) {
    shape.field("code", code);
    shape.field("signal", signal);
  }
};

/// On a command's own channel, from the guest.
using Progress = std::variant<Stopped, Failed, Exited>;

}  // namespace cofferdam::sandbox::protocol
