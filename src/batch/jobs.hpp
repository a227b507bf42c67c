// A jobs file: JSON Lines, a job on each. `batch` and `kube` read the same one; docs/reference/batch.md lists
// the keys.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"
#include "fleet/launch.hpp"
#include "ledger/events/verdict.hpp"

namespace cofferdam::batch {

struct Job {
  Json id;  ///< A string or an integer.
  fleet::Execution execution;
  std::string directory;  ///< A workspace of its own, as written; empty for none.
  std::string snapshot;
  std::string task;
  std::string image;  ///< In place of the config's. A path in it is as written.
  Json metadata;
  Json written;

  /// Errors carry the line of `value`.
  static Result<Job> from_json(const Json& value);
  /// The id as text. No two jobs of a file have the same.
  [[nodiscard]] std::string name() const;
  /// Stands for the id in a file name, a path or a shell word. Different ids give different ones.
  [[nodiscard]] std::string safe_name() const;
};

Result<std::vector<Job>> read_jobs(const std::vector<Json>& lines);
/// "-" is standard input. Errors name the file and the line.
Result<std::vector<Job>> load_jobs(const std::string& path);

struct JobResult {
  Json id;
  std::optional<int> exit_code;  ///< Nothing only from a cluster, for a job with no result yet.
  std::string run;
  bool started = false;  ///< The gate passed and the command was started.
  std::string error;     ///< Why it was not started, was cut short, or left something undone.
  std::string limit;     ///< The key of [limits] that ended it, if one did.
  double seconds = 0;
  std::string output;  ///< Paths of what it printed; empty if it printed nothing.
  std::string errors;
  std::optional<events::Verdict> verdict;  ///< Nothing if there was no run, or release 0.1.0 made it.
  std::string reason;                      ///< For the verdict.
  std::string fingerprint;
  std::string campaign;
  Json metadata;
  std::size_t held_changes = 0;   ///< How many wait for review.
  std::vector<std::string> held;  ///< The first of their paths, protected ones first.

  [[nodiscard]] bool ok() const { return exit_code == 0 && error.empty(); }
  void fields(Shape& shape) {
    shape.field("id", id);
    shape.defaulted("exit_code", exit_code);
    shape.field("started", started);
    shape.sparse("run", run);
    shape.sparse("seconds", seconds);
    shape.sparse("error", error);
    shape.sparse("limit", limit);
    shape.sparse("stdout", output);
    shape.sparse("stderr", errors);
    shape.defaulted("verdict", verdict);
    shape.sparse("reason", reason);
    shape.defaulted("fingerprint", fingerprint);
    shape.sparse("campaign", campaign);
    shape.sparse("metadata", metadata);
    shape.sparse("held", held);
    shape.sparse("held_changes", held_changes);
  }
  /// Whether it ran, and something speaks against it.
  [[nodiscard]] bool is_finding() const {
    return started && verdict.value_or(events::Verdict::clean) != events::Verdict::clean;
  }
  /// One line that is safe on a terminal.
  [[nodiscard]] std::string describe() const;
};

/// Counts results, for the one summary.
struct Tally {
  std::size_t succeeded = 0;
  std::size_t failed = 0;
  std::size_t not_started = 0;
  std::size_t missing = 0;
  std::size_t findings = 0;  ///< Of those that ran.

  void add(const JobResult& result);
  /// "5 jobs: 4 succeeded, 1 failed".
  [[nodiscard]] std::string describe() const;
};

}  // namespace cofferdam::batch
