// The writes of a live run that must not reach the host. They lie in the stage as an overlay would have left
// them, and each file is mounted over its path inside, so that the run alone sees it. A new file needs
// something on the host to be mounted on: a stand-in. A removal cannot be shown, so git is told to ignore
// what seems to remain.
#pragma once

#include <atomic>
#include "workspace/live/log.hpp"

namespace cofferdam::workspace {

/// What the mediator may use of the sandbox.
struct Inside {
  Fd root;
  Fd mounts;
  std::vector<std::string> ignore_lists;  ///< The paths of those that git reads there.
};

/// Paths are absolute. Borrows its arguments. Not thread-safe.
class Hold {
 public:
  static constexpr std::size_t max_paths = 20'000;

  Hold(std::string stage, const StageHeader& header, LiveLog& log, const Inside& inside,
       std::function<void(std::string)> tell)
      : stage_(std::move(stage)), header_(header), log_(log), inside_(inside), tell_(std::move(tell)) {}

  /// What the run has at `path`, and where that is.
  [[nodiscard]] storage::Node node(const std::string& path) const;
  [[nodiscard]] std::string location(const std::string& path) const { return has(path) ? slot(path) : path; }
  [[nodiscard]] Result<std::vector<std::string>> list(const std::string& folder) const;

  [[nodiscard]] bool has(const std::string& path) const { return kind_of(path) == Kind::leaf; }
  [[nodiscard]] bool is_gone(const std::string& path) const { return kind_of(path) == Kind::gone; }
  /// Whether the run may see what it has removed. Thread-safe.
  [[nodiscard]] bool has_had_removals() const { return has_had_removals_; }
  /// Whether anything at or below `path` is held.
  [[nodiscard]] bool touches(const std::string& path) const;
  [[nodiscard]] bool has_host_changed(const std::string& path) const;

  /// Makes what `fill` writes at the path that it is given the run's version of `path`.
  Status put(const std::string& path, const std::function<Status(const std::string&)>& fill);
  Status make_folder(const std::string& path, mode_t mode);
  Status set_folder_mode(const std::string& path, mode_t mode);
  Status remove(const std::string& path);
  /// The host has the run's version now.
  Status forget(const std::string& path);
  /// The run's version is made from what the host has now.
  void rebase(const std::string& path);

  [[nodiscard]] bool is_shown(const std::string& path) const;
  /// Tells the user if it cannot.
  void show(const std::string& path);

 private:
  enum class Kind : std::uint8_t { none, leaf, folder, gone };

  [[nodiscard]] Kind kind_of(const std::string& path) const;
  [[nodiscard]] std::string slot(const std::string& path) const;
  Status prepare(const std::string& path);
  Status revive(const std::string& folder);
  Status mark_gone(const std::string& path);
  Status add_stand_in(const std::string& path, const std::function<int(const struct Entry&)>& make);
  Status mount_over(const std::string& source, const std::string& target) const;
  void list_gone_for_git();

  std::string stage_;
  const StageHeader& header_;
  LiveLog& log_;
  const Inside& inside_;
  std::function<void(std::string)> tell_;
  std::map<std::string, Kind> held_;
  std::set<std::string> gone_;
  std::atomic<bool> has_had_removals_ = false;
  std::map<std::string, std::string> ignore_lists_;  ///< What each held at the start.
};

/// Takes the stand-ins of a run that has ended off the host.
void remove_stand_ins(const LiveLog& log);

}  // namespace cofferdam::workspace
