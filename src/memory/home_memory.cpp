#include "memory/home_memory.hpp"

#include <dirent.h>

#include <array>
#include <set>

#include <algorithm>
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "ledger/events/workspace.hpp"
#include "memory/texts.hpp"
#include "storage/patterns.hpp"
#include "storage/record.hpp"

namespace cofferdam::memory {
namespace {

constexpr auto agent_home_memory = std::to_array<std::string_view>(
    {".claude/projects/*/memory", ".codex/AGENTS.md", ".codex/AGENTS.override.md", ".codex/memories",
     ".codex/skills", ".gemini/GEMINI.md", ".config/opencode/AGENTS.md"});
/// Agents look for these in every folder above the one that they work in.
constexpr auto agent_folder_memory = std::to_array<std::string_view>(
    {"CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "GEMINI.md", ".claude/CLAUDE.md", ".claude/rules",
     ".claude/agent-memory", ".claude/agents", ".claude/commands", ".claude/skills"});

/// A symlink on the way to a memory file counts as one, since it decides what is read there. So does whatever
/// stands where the folder of a `former` one was.
Result<std::set<std::string>> find_memory_files(storage::Tree& home, const std::vector<std::string>& texts,
                                                const std::map<std::string, MemoryFile>& former) {
  storage::Patterns patterns;
  for (const std::string& text : texts) patterns.add(text);
  std::set<std::string> found;
  TRY(home.walk("", [&](const std::string& path, unsigned char type) -> Result<bool> {
    const storage::Patterns::Cursor cursor = patterns.follow(path);
    if (type == DT_DIR) return cursor.matched || cursor.leads_on();
    const auto below = former.lower_bound(path + "/");
    const bool is_in_the_way = below != former.end() && is_within(below->first, path);
    if (cursor.matched || (type == DT_LNK && cursor.leads_on()) || is_in_the_way) found.insert(path);
    return false;
  }));
  return found;
}

Result<MemoryFile> read_memory_file(storage::Tree& home, const std::string& path) {
  Result<std::string> text = home.read(path, MemoryLabels::max_text);
  if (!text)
    return Failure(text.error().within("the memory file " + printable(join_path(home.root(), path))));
  return MemoryFile{std::move(*text), TRY(home.node(path)).type == storage::NodeType::link};
}

Status put_back_reviewed(const MemoryLabels& store, storage::Tree& home, const std::string& name,
                         const std::vector<Label>& labelled) {
  // The store's labels are used, since they remember the last reviewed version across runs.
  std::map<std::string, Label> stored;
  for (Label& label : TRY(store.list(MemoryKind::home, name))) stored[label.item] = std::move(label);
  for (const Label& ours : labelled) {
    const Label& label = stored[ours.item];
    TRY(place_memory_text(store, home, ours.item, label.reviewed, label.reviewed_link));
  }
  return {};
}

}  // namespace

Result<HomeWatch> HomeWatch::start(const std::string& folder, const MemoryOptions& options,
                                   const std::string& home_inside, const std::string& directory) {
  HomeWatch watch{.mode = options.mode};
  for (const std::string_view pattern : agent_home_memory) watch.patterns.emplace_back(pattern);
  for (const std::string& pattern : options.files) {
    if (pattern.starts_with("~/**/")) watch.patterns.push_back("*/" + pattern.substr(2));
    if (pattern.starts_with("~/")) watch.patterns.push_back("./" + pattern.substr(2));
  }
  std::string above = is_within(directory, home_inside) ? relative_path(directory, home_inside) : "";
  do {
    above = parent_path(above);
    for (const std::string_view name : agent_folder_memory) {
      watch.patterns.push_back(storage::literal_pattern(join_path(above, name)));
    }
  } while (!above.empty());

  storage::Tree home = TRY(storage::Tree::open(folder));
  for (bool grew = true; std::exchange(grew, false);) {
    for (const std::string& path : TRY(find_memory_files(home, watch.patterns, {}))) {
      if (watch.before.contains(path)) continue;
      const MemoryFile& file = watch.before[path] = TRY(read_memory_file(home, path));
      if (!file.is_link) continue;
      const std::string target =
          normalise_path(join_path(parent_path(join_path(home_inside, path)), file.text));
      if (!is_within(target, home_inside)) continue;
      watch.patterns.push_back(storage::literal_pattern(relative_path(target, home_inside)));
      grew = true;
    }
  }
  return watch;
}

void HomeWatch::absorb(const HomeWatch& later) {
  storage::Patterns watched;
  for (const std::string& pattern : patterns) watched.add(pattern);
  for (const auto& [path, file] : later.before) {
    const storage::Patterns::Cursor cursor = watched.follow(path);
    if (!cursor.matched && !cursor.leads_on()) before.try_emplace(path, file);
  }
  for (const std::string& pattern : later.patterns) {
    if (std::ranges::count(patterns, pattern) == 0) patterns.push_back(pattern);
  }
  if (later.mode == MemoryMode::review) mode = MemoryMode::review;
}

Json HomeWatch::to_json() const {
  Json files = Json::array();
  for (const auto& [path, file] : before) {
    files.push(Json::object(
        {{"path", storage::encode_bytes(path)}, {"text", to_base64(file.text)}, {"link", file.is_link}}));
  }
  return Json::object({{"run", run},
                       {"withhold", mode == MemoryMode::review},
                       {"patterns", storage::encode_each(patterns)},
                       {"taint", taint},
                       {"before", std::move(files)}});
}

Result<HomeWatch> HomeWatch::from_json(const Json& json) {
  HomeWatch watch{json["run"].text(), json["withhold"].is_true() ? MemoryMode::review : MemoryMode::taint};
  watch.patterns = TRY(storage::decode_each(json["patterns"]));
  watch.taint = json["taint"].texts();
  for (const Json& file : json["before"].items()) {
    std::optional<std::string> text = from_base64(file["text"].text());
    if (!text) return bad_input("damaged: a memory file's copy cannot be decoded");
    watch.before[TRY(storage::decode_bytes(file["path"]))] = {std::move(*text), file["link"].is_true()};
  }
  return watch;
}

Result<HomeOutcome> settle_home_memory(const HomeWatch& watch, const std::string& folder,
                                       const std::string& name, const MemoryLabels& store,
                                       const storage::Recorder& record, const secrets::Matcher* known) {
  storage::Tree home = TRY(storage::Tree::open(folder));
  const bool withhold = watch.mode == MemoryMode::review;
  const std::set<std::string> present = TRY(find_memory_files(home, watch.patterns, watch.before));
  std::set<std::string> paths = present;
  for (const auto& [path, file] : watch.before) {
    if (withhold) paths.insert(path);
  }

  HomeOutcome outcome;
  for (const std::string& path : paths) {
    const auto former = watch.before.find(path);
    const bool existed = former != watch.before.end();
    // One that is too large to read cannot be what was there before.
    const Result<MemoryFile> file = present.contains(path) ? read_memory_file(home, path) : MemoryFile();
    if (existed && present.contains(path) && file == former->second) continue;
    const std::string shown = fmt::format("{}:~/{}", name, path);
    if (file && TRY(storage::record_exposures(record, shown, file->text, known)) > 0)
      outcome.exposed.push_back(shown);
    if (watch.taint.empty()) continue;

    Label label{.kind = MemoryKind::home,
                .scope = name,
                .item = path,
                .sources = watch.taint,
                .run = watch.run,
                .state = withhold ? LabelState::withheld : LabelState::visible,
                .written_link = file && file->is_link,
                .reviewed_link = existed && former->second.is_link};
    label.written = TRY(keep_memory_text(store, home, path));
    if (existed) label.reviewed = TRY(store.keep_text(former->second.text));
    outcome.labelled.push_back(std::move(label));
    TRY(record(events::MemoryLabelled{.store = "home", .name = printable(shown), .sources = watch.taint}));
  }
  TRY(store.put(outcome.labelled));
  if (withhold && !outcome.labelled.empty()) TRY(put_back_reviewed(store, home, name, outcome.labelled));
  return outcome;
}

Result<Json> pack_home_labels(const MemoryLabels& store, const std::string& name) {
  Json packed = Json::array();
  for (const Label& label : TRY(store.list(MemoryKind::home, name))) {
    Json item = label.to_json();
    item.set("written_text", to_base64(TRY(store.text(label.written))));
    item.set("reviewed_text", to_base64(TRY(store.text(label.reviewed))));
    packed.push(std::move(item));
  }
  return packed;
}

Result<std::vector<Label>> unpack_home_labels(const MemoryLabels& store, const std::string& name,
                                              const Json& packed) {
  std::vector<Label> labels;
  for (const Json& item : packed.items()) {
    Label label = TRY(Label::from_json(item));
    label.kind = MemoryKind::home;
    label.scope = name;
    for (const auto& [key, field] :
         {std::pair(&label.written, "written_text"), {&label.reviewed, "reviewed_text"}}) {
      if (!key->empty()) *key = TRY(store.keep_text(from_base64(item[field].text()).value_or("")));
    }
    labels.push_back(std::move(label));
  }
  return labels;
}

}  // namespace cofferdam::memory
