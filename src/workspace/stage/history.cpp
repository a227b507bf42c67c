#include "workspace/stage/history.hpp"

#include <fcntl.h>

#include <algorithm>
#include <map>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "storage/record.hpp"
#include "workspace/stage/collect.hpp"

namespace cofferdam::workspace {
namespace {

constexpr int unkept_version = 1;
constexpr std::int64_t nanoseconds_per_milli = 1'000'000;

/// The latest run of a workspace that may have changed it and cannot be undone.
struct UnkeptRun {
  std::string run;
  std::string workspace;
  std::int64_t time = 0;
  bool live = false;

  void fields(Shape& shape) {
    shape.field("run", run);
    storage::encoded_field(shape, "workspace", workspace);
    shape.field("time", time);
    shape.field("live", live);
  }
};

std::string unkept_folder(const std::string& state) {
  return join_path(state, "unkept");
}

Status note_unkept(const std::string& state, const UnkeptRun& unkept) {
  const std::string path = join_path(unkept_folder(state), sha256_hex(unkept.workspace).substr(0, 32));
  const auto noted = storage::read_stored<UnkeptRun>(path, unkept_version);
  if (noted && *noted && (*noted)->time > unkept.time) return {};
  TRY(make_folders(unkept_folder(state)));
  return storage::write_record(path, unkept_version, encode(unkept), Durability::cached);
}

/// By the path of each one's file.
std::map<std::string, UnkeptRun> unkept_runs(const std::string& state) {
  std::map<std::string, UnkeptRun> found;
  for (const FolderEntry& entry : list_folder(unkept_folder(state)).value_or(std::vector<FolderEntry>())) {
    const std::string path = join_path(unkept_folder(state), entry.name);
    if (auto unkept = storage::read_stored<UnkeptRun>(path, unkept_version); unkept && *unkept)
      found[path] = **unkept;
  }
  return found;
}

bool overlaps(const std::string& one, const std::string& other) {
  return is_within(one, other) || is_within(other, one);
}

std::int64_t modified_at(const std::string& path) {
  const std::optional<struct stat> status = status_of(path);
  return status ? storage::Node::from(*status).modified : 0;
}

/// Files are stamped by a clock that lags, and these stamps are compared with the starts of runs.
void stamp_now(const std::string& path) {
  const timespec time = storage::to_timespec(start_of_run());
  const timespec times[] = {time, time};
  if (const Result<Fd> file = open_file(path, O_WRONLY | O_CREAT)) ::futimens(file->get(), times);
}

std::int64_t last_applied(const std::string& state, Shelf shelf, const StageHeader& header) {
  return std::max(header.started, modified_at(Stage::folder_of(state, shelf, header.run) + "/applied"));
}

/// After a large batch there are many stages to look at, so that is done at most once a minute.
bool was_just_pruned(const std::string& state, std::size_t stages, Time at) {
  if (stages <= 4 * most_kept_for_undo) return false;
  const std::string stamp = join_path(state, "stages/pruned");
  const Time last = from_millis(modified_at(stamp) / nanoseconds_per_milli);
  if (last <= at && at < last + std::chrono::minutes(1)) return true;
  stamp_now(stamp);
  return false;
}

}  // namespace

bool belongs_to_folder(const StageHeader& header, const std::string& directory) {
  return overlaps(directory, header.roots.front());
}

Result<std::optional<std::string>> choose_stage(const std::string& state, const std::string& run,
                                                const std::string& directory,
                                                const std::vector<Shelf>& shelves) {
  struct Candidate {
    std::int64_t time;
    StageHeader header;
    bool wanted;
  };
  const bool by_apply = std::ranges::count(shelves, Shelf::applied) > 0;
  std::vector<Candidate> candidates;
  for (const Shelf shelf : {Shelf::active, Shelf::waiting, Shelf::applied}) {
    for (const std::string& id : Stage::list(state, shelf)) {
      if (!id.starts_with(run)) continue;
      if (id == run) return id;
      Result<StageHeader> header = Stage::peek(state, shelf, id);
      if (!header && header.error().code != ENOENT && !run.empty()) return Failure(header.error());
      if (!header || (run.empty() && !header->owner.empty())) continue;
      if (run.empty() && shelf == Shelf::active && !Stage::open(state, id)) continue;  // It is still running.
      const std::int64_t time = by_apply ? last_applied(state, shelf, *header) : header->started;
      candidates.push_back({time, std::move(*header), std::ranges::count(shelves, shelf) > 0});
    }
  }
  if (candidates.empty()) return std::nullopt;
  if (!run.empty()) {
    if (candidates.size() == 1) return candidates.front().header.run;
    return bad_input("`{}` is the start of {} runs' ids; give more of it", printable(run), candidates.size());
  }
  std::ranges::sort(candidates, std::greater<>(), &Candidate::time);
  bool any_here = false;
  for (const Candidate& candidate : candidates) {
    if (!belongs_to_folder(candidate.header, directory)) continue;
    if (candidate.wanted) return candidate.header.run;
    any_here = true;
  }
  if (any_here || !candidates.front().wanted) return std::nullopt;
  return candidates.front().header.run;
}

void note_applied(const Stage& stage) {
  stamp_now(stage.folder() + "/applied");
}

Status require_no_later_run(const Stage& stage, const std::string& directory) {
  const std::string& run = stage.header().run;
  const std::int64_t time = last_applied(stage.state(), stage.shelf(), stage.header());
  const auto passed_over = [&](const std::string& later, std::string_view why) {
    return refuse(
        "the latest run here, {}, {}; nothing was undone. For the one before it, use `cofferdam undo {}`",
        later, why, run);
  };
  for (const std::string& id : Stage::list(stage.state(), Shelf::active)) {
    const Result<StageHeader> other = Stage::peek(stage.state(), Shelf::active, id);
    if (other && other->started > time && belongs_to_folder(*other, directory))
      return passed_over(id, "is still going");
  }
  for (const auto& [path, unkept] : unkept_runs(stage.state())) {
    if (unkept.run != run && unkept.time > time && overlaps(unkept.workspace, directory))
      return passed_over(unkept.run, unkept.live ? "was live, and cannot be undone" : "is no longer kept");
  }
  return {};
}

void prune_stages(const std::string& state, Time at) {
  const std::vector<std::string> runs = Stage::list(state, Shelf::applied);
  if (was_just_pruned(state, runs.size(), at)) return;
  std::vector<std::pair<std::int64_t, std::string>> by_last_use;
  by_last_use.reserve(runs.size());
  for (const std::string& run : runs)
    by_last_use.emplace_back(modified_at(Stage::folder_of(state, Shelf::applied, run)), run);
  std::ranges::sort(by_last_use, std::greater<>());

  std::map<std::string, std::size_t> newer;
  std::optional<std::vector<StageHeader>> waiting;
  for (const auto& [used, run] : by_last_use) {
    const bool is_recent = from_millis(used / nanoseconds_per_milli) + time_kept_for_undo > at;
    if (is_recent && runs.size() <= most_kept_for_undo) continue;
    const Result<StageHeader> header = Stage::peek(state, Shelf::applied, run);
    if (is_recent && header && ++newer[header->roots.front()] <= most_kept_for_undo) continue;
    // One that is in use or cannot be removed is left for the next time.
    Result<Stage> stage = Stage::open(state, run);
    if (!stage || stage->shelf() != Shelf::applied) continue;
    if (!waiting) {
      waiting.emplace();
      for (const std::string& id : Stage::list(state, Shelf::waiting)) {
        if (Result<StageHeader> other = Stage::peek(state, Shelf::waiting, id))
          waiting->push_back(std::move(*other));
      }
    }
    // A stage that waits outlives later ones, and must not then pass for the latest.
    const UnkeptRun unkept{run, stage->header().roots.front(),
                           last_applied(state, Shelf::applied, stage->header())};
    const auto is_here = [&](const StageHeader& other) { return belongs_to_folder(other, unkept.workspace); };
    if (std::ranges::none_of(*waiting, is_here) || note_unkept(state, unkept)) std::ignore = stage->remove();
  }
  if (!waiting) return;
  for (const auto& [path, unkept] : unkept_runs(state)) {
    if (!exists(unkept.workspace)) std::ignore = remove_tree(path);
  }
}

}  // namespace cofferdam::workspace
