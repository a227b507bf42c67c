// Searching what a run wrote for the values of its secrets.
#pragma once

#include <cstdint>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "secrets/match/stream_worker.hpp"

namespace cofferdam::run {

/// Whether a file is an agent's transcript ("transcript") or a log ("log"), by its path. Empty for neither.
std::string_view record_kind_of(std::string_view path);

/// Follows no symlink, and reads a bounded amount: the agent made these trees.
class WrittenFileSearch {
 public:
  static constexpr std::uint64_t max_bytes = std::uint64_t{1} << 30;
  static constexpr int max_depth = 128;

  struct Sighting {
    std::string path;  ///< Inside.
    secrets::Match match;
  };

  /// Only files that changed at `since` or later are read. `passed_over` are paths inside.
  WrittenFileSearch(std::shared_ptr<const secrets::Matcher> matcher, secrets::StreamWorker& worker,
                    Time since, std::set<std::string> passed_over);

  /// `folder` shows inside at `path`. Unless `every_file`, only transcripts and logs are read.
  void search(int folder, const std::string& path, bool every_file, int depth = 0);

  [[nodiscard]] const std::vector<Sighting>& sightings() const { return sightings_; }
  [[nodiscard]] std::size_t records_read() const { return records_read_; }
  /// Transcripts, logs and folders that could not be read to their end.
  [[nodiscard]] std::size_t missed() const { return missed_; }

 private:
  Status search_file(int folder, const std::string& name, const std::string& path);

  std::shared_ptr<const secrets::Matcher> matcher_;
  secrets::StreamWorker& worker_;
  Time since_;
  std::set<std::string> passed_over_;
  std::vector<Sighting> sightings_;
  std::uint64_t bytes_read_ = 0;
  std::size_t records_read_ = 0;
  std::size_t missed_ = 0;
};

}  // namespace cofferdam::run
