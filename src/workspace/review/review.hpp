// What can be done with a run's changes: finish, apply, discard and undo.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "storage/recorder.hpp"
#include "workspace/apply/obstacles.hpp"
#include "workspace/apply/transfer.hpp"
#include "workspace/stage/intake.hpp"
#include "workspace/stage/stage.hpp"

namespace cofferdam::workspace {

/// Positions in `Stage::changes`.
struct Outcome {
  std::vector<std::size_t> done;
  std::vector<std::size_t> stuck;  ///< Asked for and not done; each has its obstacle.
  std::string unlisted;            ///< Why changes that were all dropped could not be counted.
};

enum class OnConflict : std::uint8_t {
  keep_both,
  overwrite,  ///< The user's version goes into the stage, from where `undo` brings it back.
};

/// Each operation settles the stage, so it is the last thing to do with it but for reading its changes.
/// `paths` are absolute, take in what lies below them, and mean everything when empty. Not thread-safe.
class Review {
 public:
  Review(Stage stage, storage::Recorder record) : stage_(std::move(stage)), record_(std::move(record)) {}

  [[nodiscard]] const Stage& stage() const { return stage_; }
  /// Whether a crash or an error cut the run, an apply or an undo short.
  [[nodiscard]] bool interrupted() const { return !stage_.collected() || stage_.in_motion(); }
  /// For the user: what was merged, memory files that hold credentials, and what could not be done.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  /// Makes the changes known, and changes nothing on the host. The operations call it if it was not called.
  Status load(const Baseline& baseline, const secrets::Matcher* known = nullptr);
  Status load() { return load(loaded_ || stage_.collected() ? Baseline() : Baseline::saved_in(stage_)); }

  /// As `load`, for a caller that applies nothing. It needs no room on the disk.
  Status look();

  /// For a stage that was only glimpsed: lists what its run has changed so far, without git's own files.
  Status preview();

  /// Does what was due: the ordinary changes of a run that has ended, or the rest of an apply or an undo.
  Result<Outcome> finish();
  Result<Outcome> apply(const std::vector<std::string>& paths,
                        OnConflict on_conflict = OnConflict::keep_both);
  Result<Outcome> discard(const std::vector<std::string>& paths);
  /// The changes wait again afterwards, so an undo loses nothing either.
  Result<Outcome> undo();

 private:
  Status list_changes(const Baseline& baseline);
  void unmask_host();
  Status look_for_planted();
  Status record_intake(const secrets::Matcher* known);
  [[nodiscard]] Result<std::vector<std::size_t>> select(const std::vector<std::string>& paths,
                                                        bool whole_commits) const;
  Status drop_staged(const std::vector<std::size_t>& indices) const;
  Status call_off();
  Status rejoin_repositories(const std::vector<Move>& moves, Direction failed);
  Status move(Direction direction, Outcome& outcome);
  template <class Kind>
  Status record_changes(const std::vector<std::size_t>& indices) const;

  Stage stage_;
  storage::Recorder record_;
  bool loaded_ = false;
  std::vector<std::string> warnings_;
};

/// The stages that were cut short and that nothing is working on. Those with no changes are removed.
std::vector<StageHeader> interrupted_stages(const storage::Account& account);

}  // namespace cofferdam::workspace
