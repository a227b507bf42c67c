// The folder in which one run's changes are kept, with what they replaced. docs/reference/workspace.md has
// the format.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/os/fd.hpp"
#include "workspace/protect/protection.hpp"
#include "workspace/stage/change.hpp"

namespace cofferdam::workspace {

/// Entries of a git index that are marked for the length of a run; see git_masks.hpp.
struct Mask {
  std::size_t root = 0;
  std::string index;  ///< Below the root.
  std::vector<std::string> paths;
  std::string stamp;  ///< Tells whether a staged run has left that index alone.

  void fields(Shape& shape);
};

/// All that is needed to finish a run's work when its supervisor is gone.
struct StageHeader {
  std::string run;
  std::string owner;
  std::vector<std::string> roots;  ///< The workspace, then the repository of a linked worktree or submodule.
  std::int64_t started = 0;        ///< Nanoseconds. A host file that changed later is in conflict.
  bool live = false;
  bool mediated = false;  ///< With `live`; a live run of version 0.1 was not.
  bool review = false;    ///< Every change waits.
  ProtectionOptions protection;
  std::vector<std::string> guarded;  ///< For one that was not: the protected paths that existed.
  std::vector<std::string> taint;    ///< The sources of the run's taint.
  std::string scratch;  ///< A name that the run cannot guess, for a folder that exists during an apply.
  std::string head;     ///< What the workspace's HEAD held at the start.
  std::vector<Mask> masks;

  void fields(Shape& shape);
};

/// Where a stage is filed, so that finding one kind never costs more as the others pile up.
enum class Shelf : std::uint8_t {
  active,   ///< Its run or an apply is under way, or was interrupted.
  waiting,  ///< It holds unapplied changes.
  applied,  ///< It is kept only for `undo`.
};

/// Holds the stage's lock. Not thread-safe.
class Stage {
 public:
  static constexpr const char* saved_index = "index";  ///< See `Baseline::save`.
  static constexpr const char* live_log = "live.jsonl";
  static constexpr const char* live_lock = "live.lock";

  /// Syncs nothing, so that a run which changes nothing costs next to nothing.
  static Result<Stage> create(const std::string& state, StageHeader header);
  /// Refuses while another process has it. One that does not exist has the code ENOENT.
  static Result<Stage> open(const std::string& state, const std::string& run);
  /// Without the lock, for looking at a run that is still going. Nothing may be saved or moved.
  static Result<Stage> glimpse(const std::string& state, const std::string& run);
  /// The runs on a shelf, oldest first.
  static std::vector<std::string> list(const std::string& state, Shelf shelf);
  /// Without taking the lock.
  static Result<StageHeader> peek(const std::string& state, Shelf shelf, const std::string& run);
  static std::string folder_of(const std::string& state, Shelf shelf, const std::string& run);

  [[nodiscard]] const StageHeader& header() const { return header_; }
  [[nodiscard]] const std::string& state() const { return state_; }
  [[nodiscard]] Shelf shelf() const { return shelf_; }
  /// It moves when the stage changes shelf.
  [[nodiscard]] std::string folder() const;
  /// The number by which the last two are found for change `index`.
  [[nodiscard]] std::size_t slot_of(std::size_t index) const {
    return changes_.at(index).slot.value_or(index);
  }
  /// These five are relative to `folder`.
  static std::string upper(std::size_t root);
  static std::string work(std::size_t root);
  /// Where the run's version of change `index` is while it is not applied.
  [[nodiscard]] std::string staged_slot(std::size_t index) const;
  /// Where the host's version is while it is.
  static std::string replaced_slot(std::size_t slot);
  /// Where the version is that the run's was made from, if it is kept for a merge.
  static std::string base_slot(std::size_t slot);
  [[nodiscard]] std::string host_path(const Change& change) const;
  /// The path as the user knows it: relative to the workspace if it lies there. Not escaped.
  [[nodiscard]] std::string shown_path(const Change& change) const;

  [[nodiscard]] Result<std::vector<storage::Tree>> open_roots() const;
  [[nodiscard]] GitReader& git() const { return *git_; }

  Status add_mask(Mask mask);
  /// Outlives a crash. A source that is known, or past the limit, is ignored.
  Status add_taint(const std::string& source);
  /// Whether the overlays hold nothing, and a live run has logged nothing.
  [[nodiscard]] bool untouched() const;

  /// False until the changes have been listed and first saved.
  [[nodiscard]] bool collected() const { return collected_; }
  [[nodiscard]] std::vector<Change>& changes() { return changes_; }
  [[nodiscard]] const std::vector<Change>& changes() const { return changes_; }
  /// Whether any change is due or reverting.
  [[nodiscard]] bool in_motion() const { return has(ChangeState::due) || has(ChangeState::reverting); }
  /// Records durably what is about to be moved, and files the stage as active.
  Status write_journal();
  /// Records the outcome and files the stage by it. One with nothing left to apply or undo is removed.
  Status settle();
  Status remove();
  /// For an untouched one, whose empty folders take longer to remove than the rest of a run's end.
  Status set_aside();
  /// Removes those.
  static void clear_spent(const std::string& state);

 private:
  Status give_up();
  Stage(std::string state, StageHeader header, Shelf shelf, Fd lock);
  [[nodiscard]] bool has(ChangeState state) const;
  Status save_header(Durability durability) const;
  Status load_changes();
  Status save_changes();
  Status move_to(Shelf shelf);

  std::string state_;
  StageHeader header_;
  Shelf shelf_;
  Fd lock_;
  bool collected_ = false;
  std::vector<Change> changes_;
  std::unique_ptr<GitReader> git_ = std::make_unique<GitReader>();
};

}  // namespace cofferdam::workspace
