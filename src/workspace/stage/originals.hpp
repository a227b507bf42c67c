// What a workspace's files held when the run began. An overlay does not keep that, and a merge needs it. Git
// has the files that were clean, so only their sizes and times are noted; the newest files, which are the
// ones that it may lack, are read whole.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "storage/tree.hpp"
#include "workspace/survey/survey.hpp"

namespace cofferdam::workspace {

/// Paths are relative to the workspace. Only a file that has not changed since `started` is noted.
class Originals {
 public:
  /// Notes `files`, and reads a few. Quick enough for a start.
  static Originals glance(const std::string& root, std::int64_t started, std::vector<SeenFile> files);
  /// Walks the workspace, and reads more. Once `cancelled` is set it returns what it has.
  static Originals search(const std::string& root, std::int64_t started, const std::atomic<bool>& cancelled);

  void add(Originals other);
  /// Whether every file that was noted was read, too.
  [[nodiscard]] bool has_every_text() const { return texts_.size() == stamps_.size(); }
  /// Null if it is not known.
  [[nodiscard]] const storage::Node* node(const std::string& path) const;
  [[nodiscard]] const std::string* text(const std::string& path) const;

 private:
  void note(const SeenFile& file, std::int64_t started);
  void read_newest(storage::Tree& tree, std::vector<SeenFile> files, std::size_t most_files,
                   std::size_t most_bytes);

  std::unordered_map<std::uint64_t, storage::Node> stamps_;
  std::map<std::string, std::string> texts_;
};

}  // namespace cofferdam::workspace
