// The end of a staged run: lists its changes, judges each, and makes the staged files safe to move.
#pragma once

#include <optional>
#include <string>

#include "base/os/fd.hpp"
#include "workspace/stage/originals.hpp"
#include "workspace/stage/stage.hpp"
#include "workspace/survey/survey.hpp"

namespace cofferdam::workspace {

/// What a supervisor noted when its run began. A stage can be taken in without it, after a crash.
struct Baseline {
  std::optional<Survey> survey;  ///< Made afresh if absent.
  std::string index_path;
  /// The workspace's git index. Git replaces that file and never rewrites it, so this stays as it was.
  Fd index;
  std::string head;
  Originals originals;
  /// For a live run: what the host had when a write to each path was first held.
  std::map<std::string, storage::Node> held_over;

  static Baseline of(const std::string& workspace);
  /// Copies `index` into a stage's folder, so that after a crash `git status` on the host is still no
  /// conflict.
  void save(const std::string& folder) const;
  /// What `save` kept, if it was called.
  static Baseline saved_in(const Stage& stage);
};

enum class RunIs : std::uint8_t {
  over,
  going,  ///< Its changes are only listed, and its files are left as they are.
};

/// Fills `stage.changes()`, with the ordinary ones due. Nothing is saved, and the host is not changed.
Status take_in(Stage& stage, const Baseline& baseline, RunIs run = RunIs::over);

}  // namespace cofferdam::workspace
