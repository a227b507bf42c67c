#include "workspace/describe.hpp"

#include <algorithm>
#include <set>

#include "base/path.hpp"
#include "base/text.hpp"
#include "workspace/line_diff.hpp"
#include "workspace/workspace_memory.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::size_t max_shown_file = std::size_t{8} << 20;
constexpr std::size_t most_listed_at_exit = 12;

std::string staged_file(const Stage& stage, std::size_t index) {
  return join_path(stage.folder(), stage.staged_slot(index));
}

bool is_in_conflict(const Change& change) {
  return change.conflict || change.obstacle.starts_with("you changed") ||
         change.obstacle.starts_with("something");
}

}  // namespace

Json change_as_json(const Stage& stage, std::size_t index) {
  const Change& change = stage.changes().at(index);
  const Node& node = change.after.node.exists() ? change.after.node : change.before.node;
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
  Tree host = TRY(Tree::open(stage.header().roots.at(change.root)));
  Tree store = TRY(Tree::open(stage.folder()));
  Tree& old_tree = on_host ? store : host;
  Tree& new_tree = on_host ? host : store;
  const std::string old_path = on_host ? Stage::replaced_slot(index) : change.path;
  const std::string new_path = on_host ? change.path : stage.staged_slot(index);
  const Node before = change.is_folder() ? change.before.node : TRY(old_tree.node(old_path));
  const Node& after = change.after.node;

  std::string text;
  if (before.exists() && after.exists() && before.mode != after.mode) {
    text += fmt::format("mode {:o} becomes {:o}\n", before.mode, after.mode);
  } else if (!before.exists() && after.type == NodeType::file && (after.mode & 0111) != 0) {
    text += fmt::format("executable, mode {:o}\n", after.mode);
  }
  if (after.is_leaf() && after.type != NodeType::file) text += fmt::format("a {}\n", name_of(after.type));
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

  std::vector<std::string> lines = {fmt::format("{} {}{} for review:", counted(waiting.size(), "change"),
                                                stage.header().live ? "set aside " : "",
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
  lines.push_back(fmt::format("see `cofferdam diff {}`, then `cofferdam apply` or `cofferdam discard`",
                              stage.header().run));
  return lines;
}

std::string describe_interrupted(const StageHeader& header) {
  return fmt::format(
      "run {0} in {1} was interrupted before {2}; `cofferdam apply {0}` finishes it, and `cofferdam "
      "diff {0}` shows what is left",
      header.run, printable(header.roots.front()),
      header.live ? "new protected paths were set aside" : "all its changes were in place");
}

std::string describe_exposure(const std::string& name) {
  return fmt::format(
      "a credential was written to the memory {}: rotate it, since deleting the text is not enough",
      printable(name));
}

}  // namespace cofferdam::workspace
