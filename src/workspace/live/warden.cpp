#include "workspace/live/warden.hpp"

#include <ranges>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/live/entry.hpp"
#include "workspace/live/planted.hpp"

namespace cofferdam::workspace {
namespace {

using storage::NodeType;

constexpr std::size_t most_undecided = 64;

bool can_make_a_repository(const std::string& path) {
  constexpr std::array<std::string_view, 5> names = {".git", "head", "objects", "refs", "commondir"};
  return std::ranges::count(names, lower(file_name(path))) > 0;
}

}  // namespace

Warden::Warden(const StageHeader& header, std::string stage, const Survey& survey, LiveLog& log, Hold& hold,
               UndoKeeper& keeper, GitReader& git, std::function<void(std::string)> tell)
    : stage_(std::move(stage)),
      log_(log),
      hold_(hold),
      keeper_(keeper),
      git_(git),
      tell_(std::move(tell)),
      protection_(header.roots, live_options(header.protection)) {
  const std::string& top = header.roots.front();
  git_config_ = common_git_folder(host_, git_folder_of(host_, top).value_or(top + "/.git")) + "/config";
  git_config_changed_ = node_at(git_config_).changed;
  protection_.extend(survey, host_, git_);
}

void Warden::follow_git_config() {
  const std::int64_t changed = node_at(git_config_).changed;
  if (std::exchange(git_config_changed_, changed) != changed) protection_.extend({}, host_, git_);
}

Judge Warden::judge_with(const View& after) {
  Judge judge(protection_, host_, after, git_);
  judge.overlook_old_files();
  return judge;
}

Warden::Standing Warden::judge_by(Judge& judge, const std::string& path, NodeType to) {
  const NodeType from = host_.type(path);
  const bool is_of_folder = to == NodeType::folder || (to == NodeType::none && from == NodeType::folder);
  const bool by_content = judge.reads_content(path);
  if (by_content && !is_of_folder) return {true, true};
  const Judgement judgement = judge.judge(path, from, to);
  // If a config could not be read, what it names is not known.
  return {!judgement.guard.empty() || !git_.status(), by_content, judgement.part};
}

Warden::Standing Warden::judge(const std::string& path, NodeType to) {
  // Most paths could mean nothing to git, whichever folder above them is one of its own.
  constexpr std::array<std::string_view, 7> of_git = {"/.git",    "/hooks",        "/config",   "/commondir",
                                                      "/objects", "/rebase-merge", "/sequencer"};
  const std::string folded = lower(path);
  if (to != NodeType::link &&
      std::ranges::none_of(of_git, [&](std::string_view name) { return folded.contains(name); }) &&
      host_.type(path) != NodeType::link && git_.status() && protection_.judge(path, false).guard.empty())
    return {};
  View after;
  after.replace(path, to);
  Judge judge = judge_with(after);
  return judge_by(judge, path, to);
}

bool Warden::lets_move(const std::vector<std::pair<std::string, NodeType>>& tree, const std::string& from,
                       const std::string& to) {
  View after;
  after.replace(to, tree.front().second);
  Judge judge = judge_with(after);
  return std::ranges::none_of(tree, [&](const auto& entry) {
    const auto& [path, type] = entry;
    // A repository's hooks are found anew where it arrives.
    const std::string name = lower(file_name(path));
    return (path != from && (name == ".git" || name == "head")) ||
           judge_by(judge, path, NodeType::none).held ||
           judge_by(judge, to + path.substr(from.size()), type).held;
  });
}

Status Warden::withdraw(const std::string& path) {
  const Touched* touched = log_.find(path);
  if (touched == nullptr || touched->before.node.exists()) {
    tell_(fmt::format("the run may not make a git repository that would obey {}, which was there before",
                      printable(path)));
    return call_fails(EACCES);
  }
  TRY(hold_.put(path, [&](const std::string& slot) { return copy_entry(path, slot); }));
  TRY(keeper_.change({path}, [&] { return remove_entry(path, false); }));
  hold_.rebase(path);
  hold_.show(path);
  if (undecided_.size() < most_undecided) undecided_.insert(path);
  return {};
}

Status Warden::prepare_for(const std::string& path, NodeType to, const std::string& source) {
  if (!can_make_a_repository(path)) return {};
  is_stirred_ = true;
  const std::string folder = parent_path(path);
  View after;
  after.replace(path, to, source);
  const bool wakes = !is_git_folder(host_, folder) && is_git_folder(after, folder);
  if (!wakes && !equal_ignoring_case(file_name(path), ".git")) return {};
  if (wakes) {
    Judge judge = judge_with(after);
    for (const auto& [inner, type] : TRY(entries_from(folder))) {
      if (type == NodeType::folder || inner == path || hold_.has(inner)) continue;
      const bool is_obeyed = type == NodeType::link ||
                             git_part(relative_path(inner, folder)) == GitPart::hook ||
                             git_part(relative_path(inner, folder)) == GitPart::alternates;
      if (is_obeyed || judge.reads_content(inner)) TRY(withdraw(inner));
    }
  }
  // Only once all is withdrawn, or a second try would find nothing new.
  Protection extended = protection_;
  extended.extend({.repositories = {folder}}, after, git_);
  const std::vector<std::string> known = protection_.named_paths();
  for (const std::string& named : extended.named_paths()) {
    if (std::ranges::binary_search(known, named)) continue;
    for (const auto& [inner, type] : TRY(entries_from(named))) {
      if (type != NodeType::folder && log_.find(inner) != nullptr) TRY(withdraw(inner));
    }
  }
  protection_ = std::move(extended);
  return {};
}

/// A new remote need not wait because a risky key was set before it.
Status Warden::release_harmless_part(const std::string& path, const std::string& copy) {
  const std::optional<std::string> text = git_.harmless_changes(
      host_.read(path, max_git_config).value_or(""), host_.read(copy, max_git_config).value_or(""));
  if (!text) return {};
  TRY(write_file(copy, *text, node_at(copy).mode & 0666, Durability::cached));
  TRY(keeper_.publish(copy, path));
  hold_.rebase(path);
  return log_.flush();
}

Result<bool> Warden::release(const std::string& path) {
  const storage::Node held = hold_.node(path);
  if (held.type != NodeType::file || held.size > max_git_config || hold_.has_host_changed(path)) return false;
  if (has_writer(TRY(open_file(hold_.location(path), O_RDONLY)).get()).value_or(false)) {
    is_stirred_ = true;
    return false;
  }
  // What is judged is what is published: a copy, to which the run has no descriptor.
  const std::string copy = stage_ + "/judged";
  TRY(copy_entry(hold_.location(path), copy));
  View after;
  after.replace(path, held.type, copy);
  // Git writes a new submodule's `.git` twice. It is judged as new both times.
  const Touched* touched = log_.find(path);
  const bool is_new = file_name(path) == ".git" && touched != nullptr && !touched->before.node.exists();
  const bool is_same =
      node_at(path).mode == held.mode && host_.read(path, max_git_config) == host_.read(copy, max_git_config);
  const std::string guard =
      is_same ? ""
              : judge_with(after).judge(path, is_new ? NodeType::none : host_.type(path), held.type).guard;
  TRY(git_.status());
  if (guard.starts_with("git config: ")) TRY(release_harmless_part(path, copy));
  if (!guard.empty()) return false;
  TRY(prepare_for(path, held.type, copy));
  TRY(keeper_.publish(copy, path));
  return true;
}

Result<bool> Warden::release_removal(const std::string& path) {
  const auto tree = TRY(entries_from(path));
  View after;
  for (const auto& [inner, type] : tree) after.replace(inner, NodeType::none);
  Judge judge = judge_with(after);
  for (const auto& [inner, type] : tree) {
    if (!judge.judge(inner, type, NodeType::none).guard.empty() || hold_.has_host_changed(inner))
      return false;
  }
  TRY(git_.status());
  for (const auto& entry : std::views::reverse(tree))
    TRY(keeper_.change({entry.first},
                       [&] { return remove_entry(entry.first, entry.second == NodeType::folder); }));
  return true;
}

void Warden::consider(const std::string& path) {
  const bool is_gone = hold_.is_gone(path);
  const bool by_content = hold_.has(path) && judge(path, NodeType::file).by_content;
  // What cannot be released stays held, and is judged again when the run has ended.
  if ((is_gone && release_removal(path).value_or(false)) || (by_content && release(path).value_or(false))) {
    std::ignore = hold_.forget(path);
    undecided_.erase(path);
    is_stirred_ = true;
    return;
  }
  if (!by_content) undecided_.erase(path);
  if (by_content && undecided_.size() < most_undecided) undecided_.insert(path);
  hold_.show(path);
}

void Warden::reconsider() {
  for (std::size_t before = SIZE_MAX; is_waiting() && undecided_.size() < before;) {
    before = undecided_.size();
    is_stirred_ = false;
    for (const std::string& path : std::vector(undecided_.begin(), undecided_.end())) consider(path);
  }
}

}  // namespace cofferdam::workspace
