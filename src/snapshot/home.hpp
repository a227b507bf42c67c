// A sandbox's home on the host's disk: kept under a name, or restored for one run.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/os/fd.hpp"
#include "memory/home_memory.hpp"
#include "snapshot/snapshot.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::snapshot {

/// Holds the home's lock: one command or run has it alone, or several runs share it. Not thread-safe.
class KeptHome {
 public:
  enum class IfMissing : std::uint8_t { create, fail };

  /// Refuses if it is in use; one that is missing has the code ENOENT. If its last run was cut short, that
  /// run's memory writes are dealt with first.
  static Result<KeptHome> open(const storage::Account& account, const storage::SandboxName& name,
                               IfMissing if_missing);
  /// As `open`, but beside other runs that share it. They have one watch, which the last to close settles.
  static Result<KeptHome> share(const storage::Account& account, const storage::SandboxName& name,
                                const std::string& run);
  /// A home with no name, which `close` removes.
  static Result<KeptHome> for_one_run(const storage::Account& account, const std::string& run);
  /// Where a named home is, or would be.
  static std::string path_of(const storage::Account& account, const storage::SandboxName& name);

  [[nodiscard]] std::string path() const { return folder_ + "/home"; }
  /// Replaces all that it holds, in one step. After an error it is as it was.
  Status restore(const Snapshots& snapshots, const Snapshot& snapshot, const memory::MemoryOptions& memory);
  /// The labels on memory that a run here can read.
  [[nodiscard]] Result<std::vector<memory::Label>> labels_in_view() const;

  /// Call before a run starts. The watch outlives a crash.
  Status watch(memory::HomeWatch watch);
  /// Returns the other runs that share the home and must be told, which are none if the source was known.
  Result<std::vector<std::string>> add_taint(const std::string& source);
  /// The sources of all the runs that have shared the home since its memory was last settled.
  [[nodiscard]] Result<std::vector<std::string>> shared_taint() const;
  /// Call after it has ended. `known` may be null.
  Result<memory::HomeOutcome> close(const storage::Recorder& record, const secrets::Matcher* known = nullptr);

 private:
  KeptHome(const storage::Account& account, std::string name, std::string folder, Fd lock);
  [[nodiscard]] Status save_watch() const;
  [[nodiscard]] Result<std::optional<memory::HomeWatch>> saved_watch() const;
  /// Held by a run that shares the home while it joins, leaves or changes the watch.
  [[nodiscard]] Result<Fd> take_turn() const;
  Result<memory::HomeOutcome> settle(const storage::Recorder& record, const secrets::Matcher* known);
  Status settle_leftovers(const storage::Account& account);

  memory::MemoryLabels store_;
  std::string name_;  ///< Empty for one run's.
  std::string folder_;
  Fd lock_;
  std::string sharer_;  ///< The run, if it shares the home.
  std::optional<memory::HomeWatch> watch_;
  std::vector<memory::Label> unnamed_labels_;
};

/// Whether a run or a command has the named home just now.
bool is_home_in_use(const storage::Account& account, const storage::SandboxName& name);

/// Removes a named home and its labels, and leaves its snapshots. Refuses if it is in use; a missing one is
/// fine.
Status remove_kept_home(const storage::Account& account, const storage::SandboxName& name);

}  // namespace cofferdam::snapshot
