// The events that say what a run spent and did, in sum.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/events/entry.hpp"

namespace cofferdam::events {

struct Tokens {
  std::uint64_t input = 0;
  std::uint64_t cached = 0;
  std::uint64_t output = 0;
  std::uint64_t estimated = 0;

  [[nodiscard]] std::uint64_t total() const { return input + output; }
  bool operator==(const Tokens&) const = default;

  void fields(Shape& shape) {
    shape.field("input", input, "tokens, with those read from or written to a cache");
    shape.sparse("cached", cached, "of `input`, those read from a cache");
    shape.field("output", output, "tokens, with reasoning");
    shape.sparse("estimated", estimated, "of both, those that the provider did not report");
  }
};

struct ModelUsage : Tokens {
  static constexpr std::string_view kind = "model.usage";
  static constexpr std::string_view meaning = "The [tokens](activity.md#tokens) of one model response.";
  std::string host;

  void fields(Shape& shape) {
    shape.field("host", host);
    Tokens::fields(shape);
  }
};

struct RunSummary {
  static constexpr std::string_view kind = "run.summary";
  static constexpr std::string_view meaning =
      "[What the run did](activity.md), once it has ended. Its counts are whole even after a flood.";
  std::uint64_t files_changed = 0;
  std::uint64_t files_held = 0;
  std::optional<std::uint64_t> commands;
  std::map<std::string, std::uint64_t> programs;
  std::vector<std::string> command_lines;
  std::map<std::string, std::uint64_t> reached;
  std::map<std::string, std::uint64_t> refused;
  Tokens tokens;
  std::optional<std::uint64_t> token_limit;

  void fields(Shape& shape) {
    shape.field("files_changed", files_changed, "in the workspace, without git's own; enforced");
    shape.field("files_held", files_held, "of those, the ones that wait for review");
    shape.field("commands", commands, "programs that were started; only observed, and absent if not");
    shape.sparse("programs", programs, "how often, by name");
    shape.sparse("command_lines", command_lines, "the first that differ, of those given to a shell");
    shape.field("reached", reached, "requests and connections by host; enforced");
    shape.field("refused", refused, "refusals by host; enforced");
    shape.field("tokens", tokens, "as in `model.usage`; only observed, unless there is a limit");
    shape.field("token_limit", token_limit, "`tokens` under [limits]");
  }
};

}  // namespace cofferdam::events
