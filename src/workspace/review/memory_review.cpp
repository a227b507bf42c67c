#include "workspace/review/memory_review.hpp"

#include <algorithm>
#include <set>

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "ledger/events/secret.hpp"
#include "ledger/events/workspace.hpp"
#include "ledger/store/ledger.hpp"
#include "memory/texts.hpp"
#include "snapshot/home.hpp"
#include "workspace/review/describe.hpp"
#include "workspace/review/line_diff.hpp"
#include "workspace/review/review.hpp"
#include "workspace/stage/labels.hpp"

namespace cofferdam::workspace {
namespace {

/// The folder of a labelled file. A home is locked meanwhile.
struct LabelledFolder {
  std::optional<snapshot::KeptHome> home;
  storage::Tree tree;

  static Result<LabelledFolder> open(const storage::Account& account, const memory::Label& label) {
    if (label.kind != memory::MemoryKind::home)
      return LabelledFolder{std::nullopt, TRY(storage::Tree::open(label.scope))};
    snapshot::KeptHome home = TRY(snapshot::KeptHome::open(
        account, TRY(storage::SandboxName::parse(label.scope)), snapshot::KeptHome::IfMissing::fail));
    storage::Tree tree = TRY(storage::Tree::open(home.path()));
    return LabelledFolder{std::move(home), std::move(tree)};
  }

  /// The key that the store would give the file as it is now.
  Result<std::string> key_of(const std::string& path) {
    return TRY(tree.node(path)).is_leaf() ? tree.digest(path) : std::string();
  }
};

Result<Review> open_review_of(const storage::Account& account, const MemoryEntry& entry) {
  return Review(TRY(Stage::open(account.state, entry.label.run)),
                storage::ledger_recorder(account.state, entry.label.run));
}

}  // namespace

std::string MemoryEntry::name() const {
  if (label.kind == memory::MemoryKind::workspace) return join_path(label.scope, label.item);
  return label.scope + (label.kind == memory::MemoryKind::home ? ":~/" : ":") + label.item;
}

Json MemoryEntry::to_json() const {
  return Json::object({{"id", id},
                       {"store", name_of(label.kind)},
                       {"name", printable(name())},
                       {"trust", "untrusted"},
                       {"state", name_of(label.state)},
                       {"sources", label.sources},
                       {"run", label.run},
                       {"time", format_time(label.time)}});
}

Json Exposure::to_json() const {
  return Json::object({{"name", name},
                       {"exposed", true},
                       {"secret", secret},
                       {"fingerprint", fingerprint},
                       {"run", run},
                       {"advice", "rotate it, since deleting the text is not enough"}});
}

Result<std::vector<MemoryEntry>> MemoryReview::staged_entries() const {
  std::vector<MemoryEntry> entries;
  for (const Shelf shelf : {Shelf::active, Shelf::waiting}) {
    for (const std::string& run : Stage::list(account_.state, shelf)) {
      Result<Stage> opened = Stage::open(account_.state, run);
      if (!opened || opened->header().owner != account_.owner || opened->header().taint.empty()) continue;
      Review review(std::move(*opened), storage::ledger_recorder(account_.state, run));
      if (!review.load()) continue;
      const Stage& stage = review.stage();
      for (std::size_t index = 0; index < stage.changes().size(); ++index) {
        const Change& change = stage.changes()[index];
        if (!change.is_unapplied() || !needs_label(stage, change)) continue;
        const memory::Label label = staged_label(stage, change);
        entries.push_back({sha256_hex(label.id() + run).substr(0, label.id().size()), label, index});
      }
    }
  }
  return entries;
}

Result<std::vector<MemoryEntry>> MemoryReview::list() const {
  // Opening a home labels what a killed run left in it.
  for (const FolderEntry& entry :
       list_folder(account_.folder("sandboxes")).value_or(std::vector<FolderEntry>())) {
    const Result<storage::SandboxName> name = storage::SandboxName::parse(entry.name);
    if (name && exists(parent_path(snapshot::KeptHome::path_of(account_, *name)) + "/watch.json")) {
      std::ignore = snapshot::KeptHome::open(account_, *name, snapshot::KeptHome::IfMissing::fail);
    }
  }
  TRY(follow_renames(store_, directory_));
  std::vector<MemoryEntry> entries = TRY(staged_entries());
  for (const memory::Label& label : TRY(store_.list_all())) entries.push_back({label.id(), label});
  std::stable_sort(entries.begin(), entries.end(), [](const MemoryEntry& one, const MemoryEntry& other) {
    return one.label.time < other.label.time;
  });
  return entries;
}

Result<std::vector<Exposure>> MemoryReview::exposures() const {
  std::vector<Exposure> found;
  std::set<std::pair<std::string, std::string>> seen;
  for (const ledger::Event& event : TRY(TRY(ledger::Ledger::open(account_.state))
                                            .read({.kind = std::string(events::SecretStored::kind)}))) {
    const auto stored = event.as<events::SecretStored>();
    if (stored && stored->store == "memory" && seen.emplace(stored->name, stored->fingerprint).second)
      found.push_back({stored->name, stored->secret, stored->fingerprint, event.run});
  }
  return found;
}

Result<MemoryEntry> MemoryReview::find(const std::string& reference) const {
  constexpr std::size_t shortest_prefix = 4;
  const std::string as_path = normalise_path(join_path(directory_, reference));
  std::vector<MemoryEntry> matches = TRY(list());
  std::erase_if(matches, [&](const MemoryEntry& entry) {
    return !(reference.size() >= shortest_prefix && entry.id.starts_with(reference)) &&
           entry.name() != reference && entry.name() != as_path;
  });
  if (matches.size() == 1) return matches.front();
  return bad_input("`{}` names {} memory; `cofferdam memory list` gives the ids", printable(reference),
                   matches.empty() ? "no untrusted" : "more than one piece of");
}

Result<std::string> MemoryReview::patch(const MemoryEntry& entry) const {
  if (entry.change) return change_as_patch(TRY(Stage::open(account_.state, entry.label.run)), *entry.change);
  const memory::Label& label = entry.label;
  std::string text = TRY(store_.text(label.written));
  if (label.kind != memory::MemoryKind::tool && label.state == memory::LabelState::visible) {
    // Trust would cover the file as it is now, with any later edits.
    Result<LabelledFolder> folder = LabelledFolder::open(account_, label);
    if (folder && TRY(folder->tree.node(label.item)).is_leaf()) {
      text = TRY(folder->tree.read(label.item, memory::MemoryLabels::max_text));
    }
  }
  return (label.written_link ? "a link\n" : "") + line_diff(TRY(store_.text(label.reviewed)), text);
}

template <class Kind>
Status MemoryReview::record(const MemoryEntry& entry) const {
  return storage::ledger_recorder(account_.state, entry.label.run)(
      Kind{{std::string(name_of(entry.label.kind)), printable(entry.name())}});
}

Status MemoryReview::trust(const MemoryEntry& entry) const {
  const memory::Label& label = entry.label;
  if (entry.change) {
    Review review = TRY(open_review_of(account_, entry));
    TRY(review.apply({entry.name()}));
    const Change& change = review.stage().changes().at(*entry.change);
    if (change.state != ChangeState::applied) {
      return refuse("{} was not applied: {}; see `cofferdam diff {}`", printable(entry.name()),
                    change.reason(), label.run);
    }
  } else if (label.kind == memory::MemoryKind::home && label.state == memory::LabelState::withheld) {
    LabelledFolder folder = TRY(LabelledFolder::open(account_, label));
    const std::string present = TRY(folder.key_of(label.item));
    if (present != label.reviewed && present != label.written) {
      return refuse(
          "{} has changed since this was written; copy what you want from `cofferdam memory show {}`, then "
          "drop it",
          printable(entry.name()), entry.id);
    }
    TRY(memory::place_memory_text(store_, folder.tree, label.item, label.written, label.written_link));
  }
  TRY(record<events::MemoryTrusted>(entry));
  // The stored label, not the entry's, knows which texts were kept for it.
  std::vector<memory::Label> stored = TRY(store_.list(label.kind, label.scope));
  std::erase_if(stored, [&](const memory::Label& other) { return other.item != label.item; });
  return store_.remove(stored);
}

Result<std::optional<std::string>> MemoryReview::drop(const MemoryEntry& entry) const {
  memory::Label label = entry.label;
  std::optional<std::string> copy;
  if (entry.change) {
    TRY(TRY(open_review_of(account_, entry)).discard({entry.name()}));
  } else if (label.kind == memory::MemoryKind::tool) {
    label.state = memory::LabelState::dropped;
    TRY(store_.put({label}));
  } else {
    const bool is_gone = label.kind == memory::MemoryKind::workspace && !exists(label.scope);
    if (label.state == memory::LabelState::visible && !is_gone) {
      LabelledFolder folder = TRY(LabelledFolder::open(account_, label));
      if (TRY(folder.tree.node(label.item)).is_folder()) {
        return refuse("{} is a folder now; move it away and try again", printable(entry.name()));
      }
      const std::string present = TRY(folder.key_of(label.item));
      if (!present.empty() && present != label.written && present != label.reviewed) {
        copy = fmt::format("{}/dropped-{}", account_.folder("memory"), present.substr(0, 16));
        TRY(write_file(*copy, TRY(folder.tree.read(label.item, memory::MemoryLabels::max_text))));
      }
      TRY(memory::place_memory_text(store_, folder.tree, label.item, label.reviewed, label.reviewed_link));
    }
    TRY(store_.remove({label}));
  }
  TRY(record<events::MemoryDropped>(entry));
  return copy;
}

}  // namespace cofferdam::workspace
