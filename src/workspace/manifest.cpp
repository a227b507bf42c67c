#include "workspace/manifest.hpp"

#include <algorithm>
#include <array>

#include "workspace/record.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::array<std::string_view, 3> entry_type_names = {"file", "link", "folder"};
constexpr std::array entry_types = {NodeType::file, NodeType::link, NodeType::folder};

Result<Entry> entry_from_json(const Json& json) {
  const std::vector<Json>& items = json.items();
  if (items.size() != 6 || items[3].to_int().value_or(-1) < 0)
    return bad_input("damaged: an entry is malformed");
  Entry entry{.path = TRY(decode_bytes(items[0]))};
  entry.node.type = entry_types.at(TRY(decode_position(items[1], entry_type_names)));
  entry.node.mode = static_cast<mode_t>(items[2].to_int().value_or(0));
  entry.node.size = entry.node.type == NodeType::file ? static_cast<std::uint64_t>(*items[3].to_int()) : 0;
  entry.node.modified = items[4].to_int().value_or(0);
  entry.target = TRY(decode_bytes(items[5]));
  if (!is_plain_path(entry.path)) return bad_input("damaged: an entry lies outside the home");
  return entry;
}

}  // namespace

std::string Manifest::text() const {
  // There can be millions of entries, so they are written without building values. Encoded names need no
  // escapes.
  std::string text =
      fmt::format(R"({{"version":{},"name":{},"memory":{},"blocks":{},"entries":[)", snapshot_version,
                  Json(name).dump(), memory.canonical(), Json(blocks).dump());
  for (const Entry& entry : entries) {
    const Node& node = entry.node;
    const auto type = std::find(entry_types.begin(), entry_types.end(), node.type) - entry_types.begin();
    text += fmt::format(R"({}["{}","{}",{},{},{},"{}"])", &entry == entries.data() ? "\n" : ",\n",
                        encode_bytes(entry.path), entry_type_names.at(type), node.mode, node.size,
                        node.modified, encode_bytes(entry.target));
  }
  return text += "]}\n";
}

Result<Manifest> Manifest::parse(std::string_view text) {
  const Json json = TRY(parse_record(text, snapshot_version));
  Manifest manifest{.name = json["name"].text(), .memory = json["memory"], .blocks = json["blocks"].texts()};
  if (!std::all_of(manifest.blocks.begin(), manifest.blocks.end(), is_digest)) {
    return bad_input("damaged: a block's name is no digest");
  }
  for (const Json& item : json["entries"].items()) manifest.entries.push_back(TRY(entry_from_json(item)));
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

}  // namespace cofferdam::workspace
