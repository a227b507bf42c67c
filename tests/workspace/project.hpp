// A project whose runs are shell scripts under a real overlay, with no sandbox around them.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "ledger/events/entry.hpp"
#include "storage/trees.hpp"
#include "support/testing.hpp"
#include "workspace/review/review.hpp"

namespace cofferdam::workspace {

Status ignore_event(const events::Entry& entry);

/// Runs `work` in a child, and kills it just before the `step`th system call that changes a file, counted
/// from 0. Returns false if it ended first.
bool kill_at_step(int step, const std::function<void()>& work);

class Project {
 public:
  /// The stages lie in /tmp, so a `parent` on another file system makes apply copy in place of renaming.
  explicit Project(const std::string& parent = "/tmp");

  std::string host(const std::string& script) const { return storage::shell_in(folder, script); }
  /// Stages a script's changes and leaves them as a killed run would. Returns the run's id.
  std::string stage(const std::string& script, const std::string& meanwhile = "");
  /// As `stage`, and then ends the run properly.
  Review run(const std::string& script, const std::string& meanwhile = "");
  /// The latest run's changes.
  [[nodiscard]] Review review() const;
  [[nodiscard]] std::string path(const std::string& name) const { return folder + "/" + name; }
  /// "(absent)" if it is.
  [[nodiscard]] std::string read(const std::string& name) const;

  Scratch machine;
  TempFolder place;
  std::string folder;
  StageHeader header;  ///< For the next run.

 private:
  int runs_ = 0;
  Baseline baseline_;
};

std::vector<std::string> waiting_paths(const Review& review);

}  // namespace cofferdam::workspace
