// The events of a run's life, and of its gate.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/events/component.hpp"
#include "ledger/events/entry.hpp"
#include "ledger/events/tags.hpp"
#include "ledger/events/verdict.hpp"

namespace cofferdam::events {

enum class Intent : std::uint8_t { run, check, drill, mcp, hook, probe };
constexpr auto enum_names(Intent /*unused*/) {
  return std::to_array<std::string_view>({"run", "check", "drill", "mcp", "hook", "probe"});
}

struct RunStart {
  static constexpr std::string_view kind = "run.start";
  static constexpr std::string_view meaning = "The first event of a run.";
  std::vector<std::string> command;
  std::string directory;
  std::optional<std::string> config;
  std::optional<std::string> name;
  std::optional<std::string> owner;
  std::optional<std::string> parent;
  Intent intent = Intent::run;
  std::string version;
  Tags tags;

  void fields(Shape& shape) {
    shape.field("command", command);
    shape.field("directory", directory, "the workspace");
    shape.field("config", config, "the config's path");
    shape.field("name", name, "of the kept sandbox");
    shape.field("owner", owner, "the service's user");
    shape.field("parent", parent, "for a tool server, the run that it serves");
    shape.field("intent", intent, "`mcp` and `hook` judge calls with no sandbox; `probe` is somebody else's");
    shape.field("version", version, "of Cofferdam");
    tags.fields(shape);
  }
};

enum class Outcome : std::uint8_t { pass, fail, unknown, not_checked };
constexpr auto enum_names(Outcome /*unused*/) {
  return std::to_array<std::string_view>({"pass", "fail", "unknown", "not_checked"});
}

struct Probe {
  static constexpr std::string_view kind = "probe";
  static constexpr std::string_view meaning = "One check of the [gate](gate.md).";
  std::string id;
  Outcome result = Outcome::unknown;
  std::string evidence;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("result", result);
    shape.field("evidence", evidence, "what was tried and seen");
  }
};

struct Gate {
  static constexpr std::string_view kind = "gate";
  static constexpr std::string_view meaning = "The gate's verdict, after its probes.";
  bool ok = false;
  std::string fingerprint;
  std::vector<std::string> remarks;
  std::vector<std::string> warnings;
  std::vector<Component> components;

  void fields(Shape& shape) {
    shape.field("ok", ok);
    shape.field("fingerprint", fingerprint, "of the setup");
    shape.field("remarks", remarks);
    shape.field("warnings", warnings);
    shape.sparse("components", components, "of the fingerprint: `name` and `value`");
  }
};

struct GateChanged {
  static constexpr std::string_view kind = "gate.changed";
  static constexpr std::string_view meaning = "The setup differs from the last that passed.";
  std::string from;
  std::string to;
  std::vector<std::string> changes;

  void fields(Shape& shape) {
    shape.field("from", from, "that fingerprint");
    shape.field("to", to, "this one");
    shape.field("changes", changes);
  }
};

struct CommandStart {
  static constexpr std::string_view kind = "command.start";
  static constexpr std::string_view meaning =
      "One of several commands in a [service](service.md)'s sandbox starts.";
  std::string id;
  std::vector<std::string> command;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("command", command);
  }
};

struct CommandEnd {
  static constexpr std::string_view kind = "command.end";
  static constexpr std::string_view meaning = "It has ended.";
  std::string id;
  int exit_code = 0;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("exit_code", exit_code);
  }
};

struct RunFreeze {
  static constexpr std::string_view kind = "run.freeze";
  static constexpr std::string_view meaning = "Every process inside was frozen.";
  std::string reason;

  void fields(Shape& shape) { shape.sparse("reason", reason, "if an alert did it"); }
};

struct RunThaw {
  static constexpr std::string_view kind = "run.thaw";
  static constexpr std::string_view meaning = "They go on.";
  void fields(Shape& /*shape*/) {}
};

struct RunStop {
  static constexpr std::string_view kind = "run.stop";
  static constexpr std::string_view meaning = "Cofferdam ended the run.";
  std::string reason;

  void fields(Shape& shape) { shape.field("reason", reason); }
};

struct RunEnd {
  static constexpr std::string_view kind = "run.end";
  static constexpr std::string_view meaning =
      "The last event of a run. A run with none is live, or was killed.";
  int exit_code = 0;
  std::optional<Verdict> verdict;

  void fields(Shape& shape) {
    shape.field("exit_code", exit_code);
    shape.field("verdict", verdict, "as the run saw it; an [audit](audit.md) decides anew");
  }
};

struct LedgerLoss {
  static constexpr std::string_view kind = "ledger.loss";
  static constexpr std::string_view meaning =
      "The ledger went on after [losing events](ledger.md#damage). It belongs to no run.";
  std::int64_t written = 0;
  std::int64_t found = 0;
  std::string reason;

  void fields(Shape& shape) {
    shape.field("written", written, "how many it had held");
    shape.field("found", found, "how many were left");
    shape.field("reason", reason);
  }
};

}  // namespace cofferdam::events
