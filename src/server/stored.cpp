#include "server/stored.hpp"

#include "base/files.hpp"
#include "base/path.hpp"

namespace cofferdam::server {

Status check_stored_version(const Json& record) {
  const auto version = record["version"].to_int();
  if (!version) return fail("the record is damaged: it has no version");
  if (*version > stored_format_version) {
    return fail("the record has format {}, and this Cofferdam reads up to {}; upgrade it", *version,
                stored_format_version);
  }
  return {};
}

Result<std::optional<Json>> read_stored(const std::string& path) {
  const auto text = read_file(path);
  if (!text && text.error().code == ENOENT) return std::nullopt;
  if (!text) return Failure(text.error());
  auto record = parse_json(*text, {.max_depth = 128});
  if (!record) return fail("{} is damaged: {}", path, record.error().message);
  if (const Status known = check_stored_version(*record); !known) return Failure(known.error().in_file(path));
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

}  // namespace cofferdam::server
