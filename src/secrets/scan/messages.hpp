// What the scan's worker is asked, and what it answers. Files travel as descriptors, and it learns no host
// path.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "secrets/detect/detect.hpp"

namespace cofferdam::secrets {

enum class FileForm : std::uint8_t {
  plain,
  piece,       ///< Of a file. It is searched whatever it starts with.
  history,     ///< A loose object or a pack, which is searched for the known values alone.
  loose_blob,  ///< One of git's, whose content is searched.
};
constexpr auto enum_names(FileForm /*form*/) {
  return std::to_array<std::string_view>({"plain", "piece", "history", "loose_blob"});
}

enum class FileContent : std::uint8_t { searched, opaque, too_large, unreadable };
constexpr auto enum_names(FileContent /*content*/) {
  return std::to_array<std::string_view>({"searched", "opaque", "too_large", "unreadable"});
}

struct FileToSearch {
  FileForm form = FileForm::plain;
  FileRole role = FileRole::ordinary;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;

  void fields(Shape& shape);
};

struct SearchedFile {
  FileContent content = FileContent::searched;
  std::vector<Detection> found;  ///< With no path.

  void fields(Shape& shape);
};

struct SearchedFiles {
  std::vector<SearchedFile> files;  ///< In the order of the request.

  void fields(Shape& shape);
};

/// Comes with a descriptor for each file, or with one for all.
struct SearchFiles {
  static constexpr std::string_view verb = "search";
  using Reply = SearchedFiles;
  std::vector<FileToSearch> files;
  std::vector<std::string> known;
  std::uint64_t max_size = UINT64_MAX;
  bool values = false;  ///< Otherwise the answer holds none.

  void fields(Shape& shape);
};

struct BlobIds {
  std::vector<std::string> ids;  ///< In hex, one for each path; empty for one that git does not track.
  std::string shared;            ///< In hex, if the index is split.

  void fields(Shape& shape);
};

/// Comes with git's index, and perhaps the shared index that an earlier answer named.
struct LookUpPaths {
  static constexpr std::string_view verb = "look_up";
  using Reply = BlobIds;
  std::vector<std::string> paths;

  void fields(Shape& shape);
};

struct BlobToSearch {
  std::string id;  ///< In hex.
  FileRole role = FileRole::ordinary;

  void fields(Shape& shape);
};

/// Comes with a pack's index and the pack. A blob that is not in it is `unreadable`.
struct SearchPack {
  static constexpr std::string_view verb = "search_pack";
  using Reply = SearchedFiles;
  std::vector<BlobToSearch> blobs;
  std::uint64_t max_size = 0;

  void fields(Shape& shape);
};

}  // namespace cofferdam::secrets
