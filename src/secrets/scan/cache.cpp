// The file is one line of JSON, which holds the version and the findings, and then a fixed-size row for each
// file in host byte order. Rows are binary because there may be millions.
#include "secrets/scan/cache.hpp"

#include <algorithm>
#include <cstring>

#include "base/json/record.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"

namespace cofferdam::secrets {
namespace {

struct CacheRow {
  FileKey key;
  std::uint32_t content;
  std::uint32_t findings;  ///< How many of the header's findings, in order, are this file's.
};
static_assert(std::has_unique_object_representations_v<CacheRow>);

struct CacheHeader {
  int version = ScanCache::format_version;
  std::string terms;
  std::size_t files = 0;
  std::vector<Finding> findings;

  void fields(Shape& shape) {
    shape.field("version", version);
    shape.field("terms", terms);
    shape.field("files", files);
    shape.field("findings", findings);
  }
};

}  // namespace

FileKey FileKey::of(const struct stat& status, std::uint64_t path_hash) {
  return {status.st_dev, status.st_ino, status.st_size,
          status.st_ctim.tv_sec * 1'000'000'000 + status.st_ctim.tv_nsec, path_hash};
}

bool FileKey::is_settled(Time time) const {
  const bool whole_seconds = ctime_ns % 1'000'000'000 == 0;
  return ctime_ns / 1'000'000 + (whole_seconds ? 2000 : 20) < to_millis(time);
}

ScanCache ScanCache::parse(std::string_view bytes, std::string_view terms) {
  const std::size_t header_end = bytes.find('\n');
  if (header_end == std::string_view::npos) return {};
  auto header = decode<CacheHeader>(parse_json(bytes.substr(0, header_end)).value_or(Json()));
  const std::string_view rows = bytes.substr(header_end + 1);
  const std::size_t count = rows.size() / sizeof(CacheRow);
  if (!header || header->version != format_version || header->terms != terms || header->files != count)
    return {};

  ScanCache cache;
  cache.records_.reserve(count);
  std::vector<Finding>& findings = header->findings;
  std::size_t taken = 0;
  for (std::size_t index = 0; index < count; ++index) {
    CacheRow row{};
    std::memcpy(&row, rows.data() + index * sizeof row, sizeof row);
    if (row.findings > findings.size() - taken || row.content >= enum_names(FileContent{}).size()) return {};
    FileRecord& record = cache.records_.emplace_back();
    record.key = row.key;
    record.content = static_cast<FileContent>(row.content);
    for (std::uint32_t n = 0; n < row.findings; ++n) record.findings.push_back(std::move(findings[taken++]));
  }
  return taken == findings.size() ? std::move(cache) : ScanCache();
}

std::string ScanCache::serialise(std::vector<const FileRecord*> records, std::string_view terms) {
  std::ranges::sort(records, {}, &FileRecord::key);
  CacheHeader header{.terms = std::string(terms), .files = records.size()};
  std::string rows;
  rows.reserve(records.size() * sizeof(CacheRow));
  for (const FileRecord* record : records) {
    const CacheRow row{record->key, static_cast<std::uint32_t>(record->content),
                       static_cast<std::uint32_t>(record->findings.size())};
    rows.append(reinterpret_cast<const char*>(&row), sizeof row);
    header.findings.insert(header.findings.end(), record->findings.begin(), record->findings.end());
  }
  return encode(header).dump() + "\n" + rows;
}

const FileRecord* ScanCache::find(const FileKey& key) const {
  const auto found = std::ranges::lower_bound(records_, key, {}, &FileRecord::key);
  return found != records_.end() && found->key == key ? &*found : nullptr;
}

Status store_scan_cache(const std::string& path, std::string_view bytes) {
  const std::string folder = parent_path(path);
  TRY(make_folders(folder));
  // A batch makes thousands of small ones, so few of those look for the old.
  constexpr std::size_t small = 4096;
  if ((bytes.size() > small || file_name(path).starts_with("00")) && !exists(path)) {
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
