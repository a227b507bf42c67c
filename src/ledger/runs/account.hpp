// What one run's events add up to, and its verdict. Batch results, the audit, the report and the console all
// take the verdict from here.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"
#include "base/json/timestamp.hpp"
#include "ledger/events/run.hpp"
#include "ledger/events/workspace.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::ledger {

using events::Verdict;

/// "Tried to get out, and was stopped".
std::string_view title_of(Verdict verdict);

/// One thing that speaks against a run.
struct Concern {
  Verdict verdict = Verdict::clean;
  std::string what;  ///< "tried to reach out.test". The agent may have chosen a part of it.
  std::int64_t count = 1;

  void fields(Shape& shape) {
    shape.field("verdict", verdict);
    shape.field("what", what);
    shape.field("count", count);
  }
};

/// "out.test", of a concern whose verdict is `attempted`.
std::string target_of(const Concern& attempt);

/// What a denial was aimed at: "out.test", "192.0.2.1:22", "POST api.test", "the tool send". Nothing for any
/// other event, and for a refusal that was no attempt to leave, such as a closed port inside.
std::optional<std::string> attempt_in(const Event& event);

/// Takes a run's events in order, whole or folded, in bounded memory.
struct RunAccount {
  /// Of one verdict. Further ones are counted together.
  static constexpr std::size_t most_concerns = 16;

  std::string run;
  std::int64_t first_event = 0;
  Timestamp started;
  std::optional<events::RunStart> start;
  std::optional<bool> gate;  ///< Whether it passed; nothing if it gave no verdict.
  std::string fingerprint;
  std::optional<Timestamp> ended;
  std::optional<int> exit_code;
  bool frozen = false;
  std::string stopped;  ///< Why Cofferdam ended it, if it did.
  std::int64_t denials = 0;
  std::int64_t commands = 0;  ///< Of a sandbox that takes several.
  std::int64_t failed_commands = 0;
  std::string latest_command;                 ///< Printable, and cut if it is long.
  std::optional<events::WorkspaceHeld> held;  ///< The changes that it left for review.
  std::vector<Concern> noted;                 ///< See `concerns`.
  std::vector<std::string> harmless;  ///< The names of samples and canaries, which are no real credentials.

  void add(const Event& event);
  /// The chain does not hold somewhere in the run.
  void add_gap(const std::string& fault);

  /// The gravest first.
  [[nodiscard]] std::vector<Concern> concerns() const;
  [[nodiscard]] Verdict verdict() const;
  /// The concerns in one printable line; empty for a clean run.
  [[nodiscard]] std::string reason() const;

  void fields(Shape& shape);
};

RunAccount account_of(const std::vector<Event>& events);

}  // namespace cofferdam::ledger
