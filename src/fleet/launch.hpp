// What a holder and its parent say to each other.
//
// The parent sends a `Launch` and is answered `Opened`. Then it sends an `Execution` for each command and a
// `Dial` for each connection, and at last `Close`. Whatever ends the run, the holder's last message is
// `Closing`.
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/clock.hpp"
#include "base/json/record.hpp"
#include "base/os/environment.hpp"
#include "ledger/events/tags.hpp"
#include "ledger/events/verdict.hpp"
#include "ledger/events/workspace.hpp"
#include "run/context/briefing.hpp"
#include "run/context/container.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::fleet {

/// The descriptor on which a holder finds its parent.
inline constexpr int holder_descriptor = 3;

/// Most members mean what those of `run::Request` and `config::Config` do.
struct Launch {
  Json document;
  std::string folder;
  std::string config_path;
  std::vector<std::string> referenced;
  Json approved;
  std::vector<std::string> command;
  std::string directory;
  std::string owner;
  std::string name;
  std::string snapshot;
  std::string task;
  bool review = false;
  Json policy;          ///< Narrows the config's; null for none.
  std::string history;  ///< The file through which runs pass on their use counts and taint; empty for none.
  events::Tags tags;
  run::Briefing briefing;
  std::optional<run::Container> container;

  /// In place of the config's. A path in it must be absolute.
  void set_image(const std::string& reference) {
    document.set("sandbox", Json(document["sandbox"]).set("image", reference));
  }

  void fields(Shape& shape) {
    shape.field("document", document);
    shape.field("folder", folder);
    shape.field("config_path", config_path);
    shape.field("referenced", referenced);
    shape.field("approved", approved);
    shape.field("command", command);
    shape.field("directory", directory);
    shape.field("owner", owner);
    shape.field("name", name);
    shape.field("snapshot", snapshot);
    shape.field("task", task);
    shape.field("review", review);
    shape.field("policy", policy);
    shape.field("history", history);
    shape.field("tags", tags);
    shape.field("briefing", briefing);
    shape.field("container", container);
  }
};

struct Opened {
  std::string run;
  Json gate;            ///< `gate::Report::to_json`.
  std::string refusal;  ///< Why no command may start; empty if the gate passed.

  void fields(Shape& shape) {
    shape.field("run", run);
    shape.field("gate", gate);
    shape.field("refusal", refusal);
  }
};

struct TerminalSize {
  std::uint16_t rows = 24;
  std::uint16_t columns = 80;

  void fields(Shape& shape) {
    shape.field("rows", rows);
    shape.field("columns", columns);
  }
};

/// Comes with a channel for its `ExecutionProgress`, on which a `protocol::Signal` may be sent, and with its
/// input.
struct Execution {
  static constexpr std::string_view verb = "execute";
  std::vector<std::string> words;
  Variables variables;
  std::string directory;  ///< Empty for the sandbox's.
  std::string input;      ///< All of it, unless `streams_input` or `terminal`.
  std::optional<Millis> timeout;
  /// In place of a command; see files.hpp.
  std::optional<sandbox::protocol::Transfer> transfer;
  bool streams_input = false;            ///< Its input comes through `Command::write_input`.
  std::optional<TerminalSize> terminal;  ///< So does a terminal's, and all that it shows is "stdout".
  std::string user;                      ///< With an image: USER[:GROUP], or empty for the sandbox's.

  void fields(Shape& shape) {
    shape.field("words", words);
    shape.field("variables", variables);
    shape.field("directory", directory);
    shape.field("timeout", timeout);
    shape.field("transfer", transfer);
    shape.field("terminal", terminal);
    shape.sparse("user", user);
  }
};

/// Comes with a channel for the answer, which brings a TCP connection to that port of the sandbox's loopback.
struct Dial {
  static constexpr std::string_view verb = "dial";
  std::uint16_t port = 0;

  void fields(Shape& shape) { shape.field("port", port); }
};

/// The first progress. It brings the terminal's master, if there is one.
struct Started {
  static constexpr std::string_view verb = "started";

  void fields(Shape& /*shape*/) {}
};

/// That many raw bytes follow.
struct Output {
  static constexpr std::string_view verb = "output";
  std::string stream;  ///< "stdout" or "stderr".
  std::uint32_t size = 0;

  void fields(Shape& shape) {
    shape.field("stream", stream);
    shape.field("size", size);
  }
};

struct Completion {
  static constexpr std::string_view verb = "completed";
  int exit_code = 0;    ///< As `cofferdam run` would exit.
  std::string stopped;  ///< Why the command was cut short, or the transfer failed; empty if neither.
  bool no_such_file = false;
  bool bad_archive = false;  ///< The fault of a transfer lies in the archive that was given.
  std::string limit;         ///< The key of [limits] that ended the command, if one did.

  void fields(Shape& shape) {
    shape.field("exit_code", exit_code);
    shape.field("stopped", stopped);
    shape.field("no_such_file", no_such_file);
    shape.field("bad_archive", bad_archive);
    shape.sparse("limit", limit);
  }
};

/// The command could not be started, or not be recorded.
struct Declined {
  static constexpr std::string_view verb = "declined";
  std::string reason;

  void fields(Shape& shape) { shape.field("reason", reason); }
};

using ExecutionProgress = std::variant<Started, Output, Completion, Declined>;

struct Close {
  static constexpr std::string_view verb = "close";
  int exit_code = 0;

  void fields(Shape& shape) { shape.field("exit_code", exit_code); }
};

struct Closing {
  std::vector<std::string> summary;
  std::string error;  ///< What was left undone; empty if nothing.
  events::Verdict verdict = events::Verdict::unfinished;
  std::string reason;                         ///< For the verdict; empty for a clean run.
  std::optional<events::WorkspaceHeld> held;  ///< Changes that wait for review.

  void fields(Shape& shape) {
    shape.field("summary", summary);
    shape.field("error", error);
    shape.field("verdict", verdict);
    shape.field("reason", reason);
    shape.field("held", held);
  }
};

}  // namespace cofferdam::fleet
