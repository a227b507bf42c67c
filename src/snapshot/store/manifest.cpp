#include "snapshot/store/manifest.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "storage/record.hpp"

namespace cofferdam {

/// `[path, type, mode, size, nanoseconds, target]`.
template <>
struct Coder<snapshot::Entry> {
  using NodeType = storage::NodeType;
  static std::string_view name() { return "entry"; }

  static Json write(const snapshot::Entry& entry, Coding coding) {
    const storage::Node& node = entry.node;
    return Json::array({storage::encode_bytes(entry.path), encode(node.type, coding), node.mode, node.size,
                        node.modified, storage::encode_bytes(entry.target)});
  }

  static Status read(const Json& json, snapshot::Entry& entry, Coding /*coding*/) {
    const std::vector<Json>& items = json.items();
    if (items.size() != 6) return wrong_type(json, "a list of six");
    storage::Node& node = entry.node;
    entry.path = TRY(storage::decode_bytes(items[0]));
    node.type = TRY(decode<NodeType>(items[1]));
    node.mode = TRY(decode<mode_t>(items[2]));
    node.size = node.type == NodeType::file ? TRY(decode<std::uint64_t>(items[3])) : 0;
    node.modified = TRY(decode<std::int64_t>(items[4]));
    entry.target = TRY(storage::decode_bytes(items[5]));
    if (node.type != NodeType::file && node.type != NodeType::link && !node.is_folder())
      return bad_input("an entry is not a file, a link or a folder");
    return storage::is_plain_path(entry.path) ? Status() : bad_input("an entry lies outside the home");
  }
};

}  // namespace cofferdam

namespace cofferdam::snapshot {

void Manifest::fields(Shape& shape) {
  shape.field("name", name);
  shape.defaulted("memory", memory);
  shape.field("blocks", blocks);
  shape.field("entries", entries);
}

std::string Manifest::text() const {
  // There can be millions of entries, so they are written without building values. Encoded names need no
  // escapes.
  std::string text =
      fmt::format(R"({{"version":{},"name":{},"memory":{},"blocks":{},"entries":[)", snapshot_version,
                  Json(name).dump(), memory.canonical(), Json(blocks).dump());
  for (const Entry& entry : entries) {
    const storage::Node& node = entry.node;
    text += fmt::format(R"({}["{}","{}",{},{},{},"{}"])", &entry == entries.data() ? "\n" : ",\n",
                        storage::encode_bytes(entry.path),
                        storage::enum_names(node.type).at(static_cast<std::size_t>(node.type)), node.mode,
                        node.size, node.modified, storage::encode_bytes(entry.target));
  }
  return text += "]}\n";
}

Result<Manifest> Manifest::parse(std::string_view text) {
  // Each entry has a line of its own. Read one by one, they take a fraction of the memory.
  const std::vector<std::string_view> lines = split(trim(text), '\n');
  const std::string head = std::string(lines.front()) + (lines.size() > 1 ? "]}" : "");
  Manifest manifest =
      TRY(storage::decode_stored<Manifest>(TRY(storage::parse_record(head, snapshot_version))));
  for (std::size_t at = 1; at < lines.size(); ++at) {
    const std::string_view ending = at + 1 < lines.size() ? "," : "]}";
    if (!lines[at].ends_with(ending)) return bad_input("damaged: an entry is malformed");
    const Json entry = TRY(parse_json(lines[at].substr(0, lines[at].size() - ending.size())));
    manifest.entries.push_back(TRY(storage::decode_stored<Entry>(entry)));
  }
  if (!std::all_of(manifest.blocks.begin(), manifest.blocks.end(), storage::is_digest)) {
    return bad_input("damaged: a block's name is no digest");
  }
  return manifest;
}

Status replay(const Manifest& manifest, const Blocks& blocks, EntrySink& sink) {
  auto next_block = manifest.blocks.begin();
  std::string block;
  std::string_view unread;
  for (const Entry& entry : manifest.entries) {
    TRY(sink.begin(entry));
    for (std::uint64_t left = entry.node.size; left > 0;) {
      if (unread.empty()) {
        if (next_block == manifest.blocks.end()) return bad_input("its blocks end too early");
        unread = block = TRY(blocks.read(*next_block++, max_block));
      }
      const std::string_view piece = unread.substr(0, left);
      TRY(sink.write(piece));
      unread.remove_prefix(piece.size());
      left -= piece.size();
    }
  }
  if (!unread.empty() || next_block != manifest.blocks.end()) return bad_input("its blocks hold too much");
  return sink.finish();
}

}  // namespace cofferdam::snapshot
