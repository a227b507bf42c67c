#include "workspace/stage/collect.hpp"

#include <algorithm>
#include <ctime>

#include "base/text/path.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::int64_t one_second = 1'000'000'000;

std::int64_t read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return time.tv_sec * one_second + time.tv_nsec;
}

/// What holds for everything in a folder.
struct Inherited {
  bool opaque = false;  ///< The run replaced the folder, so what it lacks is gone.
  bool moved = false;   ///< The host's folder was put here during the run, old files and all.
};

class Collector {
 public:
  Collector(storage::Tree& upper, storage::Tree& host, std::int64_t started)
      : upper_(upper), host_(host), started_(started) {}

  Status visit_folder(const std::string& folder, Inherited inherited) {
    std::vector<std::string> names;
    for (FolderEntry& entry : TRY(upper_.list(folder))) names.push_back(std::move(entry.name));
    if (inherited.opaque && TRY(host_.node(folder)).is_folder()) {
      for (FolderEntry& entry : TRY(host_.list(folder))) names.push_back(std::move(entry.name));
      std::sort(names.begin(), names.end());
      names.erase(std::unique(names.begin(), names.end()), names.end());
    }
    for (const std::string& name : names) TRY(visit(join_path(folder, name), inherited));
    return {};
  }

  std::vector<Change> take() { return std::move(changes_); }

 private:
  Status visit(const std::string& path, Inherited inherited) {
    storage::Node after = TRY(upper_.node(path));
    storage::Node before = TRY(host_.node(path));
    if (after.type == storage::NodeType::other) after = {};
    // A socket or a device is the host's own: it is neither removed nor replaced.
    if (before.type == storage::NodeType::other && !after.exists()) return {};
    if (before.exists() && (!after.exists() || before.is_folder() != after.is_folder())) {
      TRY(remove(path, before, inherited.moved));
      before = {};
    }
    if (after.is_leaf()) return add_leaf(path, before, after, inherited.moved);
    if (!after.exists()) return {};

    if (!before.exists() || before.mode != after.mode) {
      add(path, before, after, before.exists() && changed_since(before, started_));
    }
    return visit_folder(
        path, {inherited.opaque || TRY(upper_.is_opaque(path)), inherited.moved || was_moved(before)});
  }

  Status add_leaf(const std::string& path, const storage::Node& before, const storage::Node& after,
                  bool moved) {
    const bool conflict = before.exists() && (moved || before.type == storage::NodeType::other ||
                                              changed_since(before, started_));
    // Opening a file for writing copies it up, whether or not anything is then written.
    if (before.mode == after.mode && (conflict || before.modified == after.modified) &&
        storage::same_content(upper_, path, host_, path).value_or(false)) {
      return {};
    }
    add(path, before, after, conflict);
    return {};
  }

  Status remove(const std::string& path, const storage::Node& node, bool moved) {
    if (node.type == storage::NodeType::other || !node.exists()) return {};
    add(path, node, {}, node.is_leaf() && (moved || changed_since(node, started_)));
    if (!node.is_folder()) return {};
    for (const FolderEntry& entry : TRY(host_.list(path))) {
      const std::string child = join_path(path, entry.name);
      TRY(remove(child, TRY(host_.node(child)), moved || was_moved(node)));
    }
    return {};
  }

  /// Adding or removing an entry sets both times of a folder, and a rename sets only one.
  [[nodiscard]] bool was_moved(const storage::Node& folder) const {
    return folder.is_folder() && changed_since(folder, started_) && folder.changed != folder.modified;
  }

  void add(const std::string& path, const storage::Node& before, const storage::Node& after, bool conflict) {
    changes_.push_back({.path = path, .before = {before}, .after = {after}, .conflict = conflict});
  }

  storage::Tree& upper_;
  storage::Tree& host_;
  std::int64_t started_;
  std::vector<Change> changes_;
};

}  // namespace

Result<std::vector<Change>> collect_changes(storage::Tree& upper, storage::Tree& host, std::int64_t started) {
  Collector collector(upper, host, started);
  TRY(collector.visit_folder("", {}));
  return collector.take();
}

std::int64_t start_of_run() {
  return read_clock(CLOCK_REALTIME);
}

void await_file_clock(std::int64_t started) {
  // Bounded, since the clock may have been set back.
  constexpr int most_naps = 200;
  constexpr timespec nap{0, 100'000};
  for (int naps = 0; naps < most_naps && read_clock(CLOCK_REALTIME_COARSE) <= started; ++naps) {
    ::nanosleep(&nap, nullptr);
  }
}

bool changed_since(const storage::Node& node, std::int64_t started) {
  // A file system that keeps whole seconds cannot say on which side of the start that second's writes fell.
  return node.changed > started || node.changed == started - started % one_second;
}

}  // namespace cofferdam::workspace
