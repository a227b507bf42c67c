#include "memory/memory.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "storage/record.hpp"

namespace cofferdam::memory {
namespace {

constexpr int labels_version = 1;
constexpr std::array<std::string_view, 3> memory_kind_names = {"workspace", "home", "tool"};
constexpr std::array<std::string_view, 3> label_state_names = {"withheld", "visible", "dropped"};
constexpr std::array all_memory_kinds = {MemoryKind::workspace, MemoryKind::home, MemoryKind::tool};

/// The first sources are kept, since they say where the content came from originally.
Label carry_over(const Label& former, Label label) {
  std::vector<std::string> sources = former.sources;
  for (const std::string& source : label.sources) {
    if (sources.size() < MemoryLabels::max_sources &&
        std::count(sources.begin(), sources.end(), source) == 0) {
      sources.push_back(source);
    }
  }
  label.sources = std::move(sources);
  // What a tainted run overwrote is no reviewed version if it was itself unreviewed.
  if (former.state == LabelState::visible) {
    label.reviewed = former.reviewed;
    label.reviewed_link = former.reviewed_link;
  }
  return label;
}

}  // namespace

std::string_view name_of(MemoryKind kind) {
  return memory_kind_names.at(static_cast<std::size_t>(kind));
}

std::string_view name_of(LabelState state) {
  return label_state_names.at(static_cast<std::size_t>(state));
}

std::string Label::id() const {
  return sha256_hex(fmt::format("{}:{}:{}{}", name_of(kind), scope.size(), scope, item)).substr(0, 16);
}

Json Label::to_json() const {
  return Json::object({{"store", name_of(kind)},
                       {"scope", storage::encode_bytes(scope)},
                       {"item", storage::encode_bytes(item)},
                       {"sources", sources},
                       {"run", run},
                       {"time", format_time(time)},
                       {"state", name_of(state)},
                       {"written", written},
                       {"reviewed", reviewed},
                       {"written_link", written_link},
                       {"reviewed_link", reviewed_link},
                       {"scope_identity", scope_identity},
                       {"item_identity", item_identity}});
}

Result<Label> Label::from_json(const Json& json) {
  Label label{.kind = TRY(storage::decode_name<MemoryKind>(json["store"], memory_kind_names))};
  label.scope = TRY(storage::decode_bytes(json["scope"]));
  label.item = TRY(storage::decode_bytes(json["item"]));
  label.sources = json["sources"].texts();
  label.run = json["run"].text();
  label.time = parse_time(json["time"].text()).value_or(Time());
  label.state = TRY(storage::decode_name<LabelState>(json["state"], label_state_names));
  label.written = json["written"].text();
  label.reviewed = json["reviewed"].text();
  label.written_link = json["written_link"].is_true();
  label.reviewed_link = json["reviewed_link"].is_true();
  label.scope_identity = json["scope_identity"].text();
  label.item_identity = json["item_identity"].text();
  for (const std::string& key : {label.written, label.reviewed}) {
    if (!key.empty() && !storage::is_digest(key))
      return bad_input("a memory label names a text that cannot exist");
  }
  if (label.kind != MemoryKind::tool && !storage::is_plain_path(label.item)) {
    return bad_input("a memory label names a path outside its folder");
  }
  return label;
}

Result<std::vector<Label>> MemoryLabels::list(MemoryKind kind) const {
  const std::string path = fmt::format("{}/{}.json", folder_, name_of(kind));
  const Json record = TRY(storage::read_record(path, labels_version));
  std::vector<Label> labels;
  for (const Json& item : record["labels"].items()) {
    Result<Label> label = Label::from_json(item);
    if (!label) return Failure(label.error().in_file(path));
    labels.push_back(std::move(*label));
  }
  return labels;
}

Result<std::vector<Label>> MemoryLabels::list(MemoryKind kind, std::string_view scope) const {
  std::vector<Label> labels = TRY(list(kind));
  std::erase_if(labels, [&](const Label& label) { return label.scope != scope; });
  return labels;
}

Result<std::vector<Label>> MemoryLabels::list_all() const {
  std::vector<Label> all;
  for (const MemoryKind kind : all_memory_kinds) {
    for (Label& label : TRY(list(kind))) all.push_back(std::move(label));
  }
  return all;
}

Status MemoryLabels::put(const std::vector<Label>& labels) const {
  if (labels.empty()) return {};
  TRY(make_folders(folder_));
  const Fd lock = TRY(lock_file(folder_ + "/lock"));
  std::vector<Label> replaced;
  for (const MemoryKind kind : all_memory_kinds) {
    if (std::none_of(labels.begin(), labels.end(), [&](const Label& one) { return one.kind == kind; }))
      continue;
    std::vector<Label> stored = TRY(list(kind));
    std::map<std::string, std::size_t> positions;
    for (std::size_t at = 0; at < stored.size(); ++at) positions[stored[at].id()] = at;
    for (const Label& label : labels) {
      if (label.kind != kind) continue;
      const auto [position, is_new] = positions.try_emplace(label.id(), stored.size());
      if (is_new) {
        stored.push_back(label);
      } else {
        replaced.push_back(stored[position->second]);
        stored[position->second] = carry_over(replaced.back(), label);
      }
    }
    TRY(store(kind, stored));
  }
  return forget_texts(replaced);
}

Status MemoryLabels::remove(const std::vector<Label>& labels) const {
  if (labels.empty() || !exists(folder_)) return {};
  const Fd lock = TRY(lock_file(folder_ + "/lock"));
  std::set<std::string> ids;
  for (const Label& label : labels) ids.insert(label.id());
  for (const MemoryKind kind : all_memory_kinds) {
    std::vector<Label> stored = TRY(list(kind));
    if (std::erase_if(stored, [&](const Label& label) { return ids.contains(label.id()); }) > 0) {
      TRY(store(kind, stored));
    }
  }
  return forget_texts(labels);
}

Result<std::string> MemoryLabels::keep_text(std::string_view text) const {
  text = text.substr(0, max_text);
  std::string key = sha256_hex(text);
  const std::string path = fmt::format("{}/texts/{}", folder_, key);
  if (exists(path)) return key;
  TRY(make_folders(parent_path(path)));
  TRY(write_file(path, text));
  return key;
}

Result<std::string> MemoryLabels::text(const std::string& key) const {
  if (key.empty()) return std::string();
  return read_file(fmt::format("{}/texts/{}", folder_, key), max_text);
}

Status MemoryLabels::store(MemoryKind kind, const std::vector<Label>& labels) const {
  Json items = Json::array();
  for (const Label& label : labels) items.push(label.to_json());
  return storage::write_record(fmt::format("{}/{}.json", folder_, name_of(kind)), labels_version,
                               Json::object({{"labels", std::move(items)}}));
}

Status MemoryLabels::forget_texts(const std::vector<Label>& former) const {
  if (former.empty()) return {};
  std::set<std::string> unused;
  for (const Label& label : former) unused.insert({label.written, label.reviewed});
  unused.erase("");
  for (const Label& label : TRY(list_all())) {
    unused.erase(label.written);
    unused.erase(label.reviewed);
  }
  for (const std::string& key : unused) ::unlink(fmt::format("{}/texts/{}", folder_, key).c_str());
  return {};
}

}  // namespace cofferdam::memory
