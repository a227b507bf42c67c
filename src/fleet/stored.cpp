#include "fleet/stored.hpp"

#include "base/os/files.hpp"
#include "base/text/path.hpp"

namespace cofferdam::fleet {

Status check_stored_version(const Json& record) {
  const auto version = record["version"].to_int();
  if (!version) return fail("the record is damaged: it has no version");
  if (*version > stored_format_version) {
    return fail("the record has format {}, and this Cofferdam reads up to {}; upgrade it", *version,
                stored_format_version);
  }
  return {};
}

Result<std::optional<Json>> read_stored_json(const std::string& path) {
  const auto text = read_file(path);
  if (!text && text.error().code == ENOENT) return std::nullopt;
  if (!text) return Failure(text.error());
  auto record = parse_json(*text, {.max_depth = 128});
  if (!record) return fail("{} is damaged: {}", path, record.error().message);
  return std::move(*record);
}

Status write_stored(const std::string& path, Json record) {
  TRY(make_folders(parent_path(path)));
  return write_file(path, record.set("version", stored_format_version).dump() + "\n");
}

Result<std::vector<std::string>> list_stored(const std::string& folder) {
  constexpr std::string_view suffix = ".json";
  std::vector<std::string> names;
  if (!exists(folder)) return names;
  for (const FolderEntry& entry : TRY(list_folder(folder))) {
    if (entry.name.ends_with(suffix))
      names.push_back(entry.name.substr(0, entry.name.size() - suffix.size()));
  }
  return names;
}

}  // namespace cofferdam::fleet

namespace cofferdam {

Status Coder<fleet::StoredTime>::read(const Json& json, fleet::StoredTime& value, Coding /*coding*/) {
  const auto time = parse_time(json.text());
  if (!time) return bad_value(json, "a time is expected");
  value.time = *time;
  return {};
}

Json Coder<fleet::StoredExpiry>::write(const fleet::StoredExpiry& value, Coding /*coding*/) {
  return value.time ? encode(fleet::StoredTime{*value.time}) : Json();
}

Status Coder<fleet::StoredExpiry>::read(const Json& json, fleet::StoredExpiry& value, Coding /*coding*/) {
  value.time.reset();
  if (!json.is_null()) value.time = TRY(decode<fleet::StoredTime>(json)).time;
  return {};
}

}  // namespace cofferdam
