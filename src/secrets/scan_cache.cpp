// The file is one line of JSON, which holds the version and the findings, and then a fixed-size row for each
// file in host byte order. Rows are binary because there may be millions.
#include "secrets/scan_cache.hpp"

#include <algorithm>
#include <cstring>

#include "base/files.hpp"
#include "base/path.hpp"

namespace cofferdam::secrets {
namespace {

struct CacheRow {
  FileKey key;
  std::uint32_t opaque;
  std::uint32_t findings;  ///< How many of the header's findings, in order, are this file's.
};
static_assert(std::has_unique_object_representations_v<CacheRow>);

Finding cached_finding(const Json& json) {
  return {"", static_cast<std::size_t>(json["line"].to_int().value_or(0)), json["kind"].text(),
          json["fingerprint"].text(), parse_time(json["expires"].text())};
}

}  // namespace

FileKey FileKey::of(const struct stat& status, rules::FileRole role) {
  return {status.st_dev, status.st_ino, status.st_size,
          status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec, static_cast<std::uint64_t>(role)};
}

bool FileKey::is_settled(Time time) const {
  const bool whole_seconds = ctime_ns % 1'000'000'000 == 0;
  return ctime_ns / 1'000'000 + (whole_seconds ? 2000 : 20) < to_millis(time);
}

ScanCache ScanCache::parse(std::string_view bytes, std::string_view terms) {
  const std::size_t header_end = bytes.find('\n');
  if (header_end == std::string_view::npos) return {};
  const Json header = parse_json(bytes.substr(0, header_end)).value_or(Json());
  const std::string_view rows = bytes.substr(header_end + 1);
  const std::size_t count = rows.size() / sizeof(CacheRow);
  if (header["version"] != Json(format_version) || header["terms"].text() != terms ||
      header["files"] != Json(count)) {
    return {};
  }

  ScanCache cache;
  cache.records_.reserve(count);
  const std::vector<Json>& findings = header["findings"].items();
  std::size_t taken = 0;
  for (std::size_t index = 0; index < count; ++index) {
    CacheRow row{};
    std::memcpy(&row, rows.data() + index * sizeof row, sizeof row);
    if (row.findings > findings.size() - taken) return {};
    FileRecord& record = cache.records_.emplace_back();
    record.key = row.key;
    record.content = row.opaque != 0 ? FileContent::opaque : FileContent::searched;
    for (std::uint32_t n = 0; n < row.findings; ++n)
      record.findings.push_back(cached_finding(findings[taken++]));
  }
  return taken == findings.size() ? std::move(cache) : ScanCache();
}

std::string ScanCache::serialise(std::vector<const FileRecord*> records, std::string_view terms) {
  std::ranges::sort(records, {}, &FileRecord::key);
  Json findings = Json::array();
  std::string rows;
  rows.reserve(records.size() * sizeof(CacheRow));
  for (const FileRecord* record : records) {
    const CacheRow row{record->key, record->content == FileContent::opaque ? 1U : 0U,
                       static_cast<std::uint32_t>(record->findings.size())};
    rows.append(reinterpret_cast<const char*>(&row), sizeof row);
    for (const Finding& finding : record->findings) {
      Json json = finding.to_json();
      json.erase("path");
      findings.push(std::move(json));
    }
  }
  const Json header = Json::object(
      {{"version", format_version}, {"terms", terms}, {"files", records.size()}, {"findings", findings}});
  return header.dump() + "\n" + rows;
}

const FileRecord* ScanCache::find(const FileKey& key) const {
  const auto found = std::ranges::lower_bound(records_, key, {}, &FileRecord::key);
  return found != records_.end() && found->key == key ? &*found : nullptr;
}

Status store_scan_cache(const std::string& path, std::string_view bytes) {
  const std::string folder = parent_path(path);
  TRY(make_folders(folder));
  if (!exists(path)) {
    const Time oldest = now() - std::chrono::days(30);
    for (const FolderEntry& entry : TRY(list_folder(folder))) {
      const std::string other = join_path(folder, entry.name);
      const auto status = status_of(other);
      if (status && from_millis(status->st_mtime * 1000) < oldest) TRY(remove_tree(other));
    }
  }
  return write_file(path, bytes, 0600, Durability::cached);
}

}  // namespace cofferdam::secrets
