#include "workspace/review/describe.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/review/line_diff.hpp"
#include "workspace/stage/labels.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::size_t max_shown_file = std::size_t{8} << 20;
constexpr std::size_t most_listed_at_exit = 12;

std::string staged_file(const Stage& stage, std::size_t index) {
  return join_path(stage.folder(), stage.staged_slot(index));
}

bool is_in_conflict(const Change& change) {
  if (change.is_held_along()) return false;
  return change.conflict || change.obstacle.starts_with("you changed") ||
         change.obstacle.starts_with("something");
}

/// The commit to which the run moved a branch, if that waits and its objects do not.
std::string waiting_commit(const Stage& stage) {
  for (std::size_t index = 0; index < stage.changes().size() && !stage.header().review; ++index) {
    const Change& change = stage.changes()[index];
    if (!change.is_unapplied() || change.obstacle == "undone" || !change.is_bound() ||
        !("/" + change.path).contains("/refs/heads/"))
      continue;
    Result<storage::Tree> store = storage::Tree::open(stage.folder());
    const std::string id(trim(store ? store->read(stage.staged_slot(index), 80).value_or("") : ""));
    if (id.size() >= 40 && from_hex(id)) return id.substr(0, 12);
  }
  return {};
}

void add_ways_on(const Stage& stage, std::vector<std::string>& lines) {
  const std::string& run = stage.header().run;
  const auto any = [&](const auto& holds) {
    return std::ranges::any_of(stage.changes(),
                               [&](const Change& change) { return change.is_unapplied() && holds(change); });
  };
  if (any([](const Change& change) { return change.obstacle.starts_with(switched_branch); })) {
    lines.push_back(
        fmt::format("switch back before `cofferdam apply {}`, unless you want them on this branch", run));
  }
  if (any(is_in_conflict)) {
    lines.push_back(fmt::format(
        "in a conflict, `cofferdam apply {0} --overwrite` takes the run's version, and `undo` "
        "brings yours back; `cofferdam discard {0} PATH` keeps yours; or take your edit back, and apply",
        run));
  }
  if (const std::string commit = waiting_commit(stage); !commit.empty()) {
    lines.push_back(
        fmt::format("the run's commits wait whole; git has them, for `git merge {0}` or `git cherry-pick "
                    "HEAD..{0}`, and `cofferdam apply {1} PATH` takes a file alone",
                    commit, run));
  }
  lines.push_back(fmt::format("see `cofferdam diff {}`, then `cofferdam apply` or `cofferdam discard`", run));
}

/// Empty for a few files. One that only moved does not count, and a repository counts as a whole.
std::string describe_deletion(const Stage& stage, ChangeState state) {
  std::multiset<std::pair<std::uint64_t, std::int64_t>> arrived;
  for (const Change& change : stage.changes()) {
    if (change.after.node.is_leaf()) arrived.emplace(change.after.node.size, change.after.node.modified);
  }
  std::size_t files = 0;
  std::map<std::string, std::size_t> by_folder;
  std::vector<std::string> lost;
  for (const Change& change : stage.changes()) {
    if (change.state != state || !change.before.node.is_leaf() || change.after.node.exists()) continue;
    if (const auto moved = arrived.find({change.before.node.size, change.before.node.modified});
        moved != arrived.end()) {
      arrived.erase(moved);
    } else if (change.repository.empty()) {
      ++files;
      ++by_folder[change.path.substr(0, change.path.find('/') + 1)];
    } else if (stage.host_path(change) == join_path(change.repository, "HEAD")) {
      lost.push_back(parent_path(stage.shown_path(change)));
    }
  }
  if (files < least_mass_deletion && lost.empty()) return {};
  std::string what = counted(files, "file");
  const auto most = std::ranges::max_element(by_folder, {}, [](const auto& folder) { return folder.second; });
  if (most != by_folder.end() && !most->first.empty()) {
    what += most->second == files ? " in " : fmt::format(", {} of them in ", most->second);
    what += printable(most->first, 200);
  }
  if (!lost.empty())
    what = fmt::format("the repository {}{}", name_a_few(lost), files == 0 ? "" : " and " + what);
  if (state == ChangeState::waiting) return fmt::format("what waits would delete {}", what);
  return fmt::format("the run deleted {}; `cofferdam undo {}` takes the run back", what, stage.header().run);
}

}  // namespace

Json change_as_json(const Stage& stage, std::size_t index) {
  const Change& change = stage.changes().at(index);
  const storage::Node& node = change.after.node.exists() ? change.after.node : change.before.node;
  const std::string path = stage.shown_path(change);
  Json json = Json::object({{"run", stage.header().run},
                            {"path", is_utf8(path) ? path : printable(path)},
                            {"change", change.verb()},
                            {"type", name_of(node.type)},
                            {"state", name_of(change.state)},
                            {"protected", !change.guard.empty()},
                            {"memory", change.memory},
                            {"conflict", is_in_conflict(change)}});
  if (change.is_unapplied() || !change.obstacle.empty()) json.set("reason", change.reason());
  if (change.is_unapplied() && change.after.node.is_leaf()) json.set("staged", staged_file(stage, index));
  return json;
}

std::string change_as_line(const Stage& stage, std::size_t index) {
  const Change& change = stage.changes().at(index);
  std::string line = fmt::format("{:<8} {}{}", change.verb(), printable(stage.shown_path(change)),
                                 change.is_folder() ? "/" : "");
  if (change.state == ChangeState::due) return line + " (not applied yet)";
  if (change.state != ChangeState::waiting && change.obstacle.empty()) return line;
  std::string reason = change.reason();
  if (!change.guard.empty() && reason != change.guard) reason = change.guard + "; " + reason;
  if (needs_label(stage, change))
    reason += "; untrusted, from " + printable(join(stage.header().taint, ", "), 200);
  return fmt::format("{} ({})", line, reason);
}

Result<std::string> change_as_patch(const Stage& stage, std::size_t index) {
  const Change& change = stage.changes().at(index);
  const bool on_host = !change.is_unapplied();
  storage::Tree host = TRY(storage::Tree::open(stage.header().roots.at(change.root)));
  storage::Tree store = TRY(storage::Tree::open(stage.folder()));
  storage::Tree& old_tree = on_host ? store : host;
  storage::Tree& new_tree = on_host ? host : store;
  const std::string old_path = on_host ? Stage::replaced_slot(stage.slot_of(index)) : change.path;
  const std::string new_path = on_host ? change.path : stage.staged_slot(index);
  const bool has_no_text =
      change.is_folder() || (on_host ? !change.before.node.exists() : is_stand_in(stage.host_path(change)));
  const storage::Node before = has_no_text ? change.before.node : TRY(old_tree.node(old_path));
  const storage::Node& after = change.after.node;

  std::string text;
  if (before.exists() && after.exists() && before.mode != after.mode) {
    text += fmt::format("mode {:o} becomes {:o}\n", before.mode, after.mode);
  } else if (!before.exists() && after.type == storage::NodeType::file && (after.mode & 0111) != 0) {
    text += fmt::format("executable, mode {:o}\n", after.mode);
  }
  if (after.is_leaf() && after.type != storage::NodeType::file)
    text += fmt::format("a {}\n", name_of(after.type));
  if (change.is_folder()) return text;

  const std::string whereabouts =
      after.exists()
          ? fmt::format("{}, at {}", format_size(after.size), printable(join_path(new_tree.root(), new_path)))
          : format_size(before.size);
  if (std::max(before.size, after.size) > max_shown_file)
    return text + "too large to show: " + whereabouts + "\n";
  const std::string old_text = before.is_leaf() ? TRY(old_tree.read(old_path, max_shown_file)) : "";
  const std::string new_text = after.is_leaf() ? TRY(new_tree.read(new_path, max_shown_file)) : "";
  // One NUL must not get a script past review unseen.
  if (change.guard.empty() && !change.memory && (old_text.contains('\0') || new_text.contains('\0'))) {
    return text + "binary: " + whereabouts + "\n";
  }
  const std::string hunks = line_diff(old_text, new_text);
  if (hunks.empty()) return text;
  const std::string name = printable(stage.shown_path(change));
  return text + fmt::format("--- {}\n+++ {}\n{}", before.is_leaf() ? "a/" + name : "/dev/null",
                            after.exists() ? "b/" + name : "/dev/null", hunks);
}

std::vector<std::string> describe_waiting(const Stage& stage) {
  const std::vector<Change>& changes = stage.changes();
  std::vector<std::size_t> waiting;
  for (std::size_t index = 0; index < changes.size(); ++index) {
    if (changes[index].is_unapplied()) waiting.push_back(index);
  }
  if (waiting.empty()) return {};
  const auto urgency = [&](std::size_t index) {
    const Change& change = changes[index];
    return std::tuple(change.is_folder(), !is_in_conflict(change), change.guard.empty(),
                      !change.repository.empty());
  };
  std::stable_sort(waiting.begin(), waiting.end(),
                   [&](std::size_t one, std::size_t other) { return urgency(one) < urgency(other); });

  std::vector<std::string> lines = {
      fmt::format("{} {}{} for review:", counted(waiting.size(), "change"),
                  stage.header().live && !stage.header().mediated ? "set aside " : "",
                  waiting.size() == 1 ? "waits" : "wait")};
  for (std::size_t at = 0; at < std::min(waiting.size(), most_listed_at_exit); ++at) {
    const Change& change = changes[waiting[at]];
    lines.push_back("  " + change_as_line(stage, waiting[at]));
    if (is_in_conflict(change) && change.after.node.is_leaf()) {
      lines.push_back(fmt::format("    conflict: yours stays at {}; the run's is at {}",
                                  printable(stage.host_path(change)),
                                  printable(staged_file(stage, waiting[at]))));
    }
  }
  if (waiting.size() > most_listed_at_exit) {
    lines.push_back(fmt::format("  and {} more", waiting.size() - most_listed_at_exit));
  }
  if (std::string deletion = describe_deletion(stage, ChangeState::waiting); !deletion.empty())
    lines.push_back(std::move(deletion));
  add_ways_on(stage, lines);
  return lines;
}

std::vector<std::string> describe_outcome(const Review& review) {
  std::vector<std::string> lines = describe_waiting(review.stage());
  if (std::string deletion = describe_deletion(review.stage(), ChangeState::applied); !deletion.empty())
    lines.insert(lines.begin(), std::move(deletion));
  lines.insert(lines.end(), review.warnings().begin(), review.warnings().end());
  return lines;
}

std::string name_a_few(std::vector<std::string> paths) {
  constexpr std::size_t most_named = 5;
  const std::string more =
      paths.size() > most_named ? fmt::format(" and {} more", paths.size() - most_named) : "";
  paths.resize(std::min(paths.size(), most_named));
  return printable(join(paths, ", ")) + more;
}

std::string describe_interrupted(const StageHeader& header) {
  return fmt::format(
      "run {0} in {1} was interrupted before {2}; `cofferdam apply {0}` finishes it, and `cofferdam "
      "diff {0}` shows what is left",
      header.run, printable(header.roots.front()),
      header.mediated ? "its changes were listed"
      : header.live   ? "new protected paths were set aside"
                      : "all its changes were in place");
}

std::string describe_exposure(const std::string& name) {
  return fmt::format(
      "a credential was written to the memory {}: rotate it, since deleting the text is not enough",
      printable(name));
}

}  // namespace cofferdam::workspace
