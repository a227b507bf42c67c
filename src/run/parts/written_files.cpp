#include "run/parts/written_files.hpp"

#include <dirent.h>
#include <fcntl.h>

#include "base/os/files.hpp"
#include "base/text/path.hpp"

namespace cofferdam::run {

std::string_view record_kind_of(std::string_view path) {
  const std::string name = file_name(path);
  for (const std::string_view folder : {"/.claude/projects/", "/.codex/sessions/", "/.gemini/tmp/"}) {
    if (path.contains(folder)) return "transcript";
  }
  if (name.ends_with(".jsonl") || name.contains("history") || name.contains("transcript"))
    return "transcript";
  const bool log = name.ends_with(".log") || name.contains(".log.") || name == "nohup.out" ||
                   path.contains("/.claude/debug/") || path.contains("/.codex/log");
  return log ? "log" : "";
}

WrittenFileSearch::WrittenFileSearch(std::shared_ptr<const secrets::Matcher> matcher,
                                     secrets::StreamWorker& worker, Time since,
                                     std::set<std::string> passed_over)
    : matcher_(std::move(matcher)), worker_(worker), since_(since), passed_over_(std::move(passed_over)) {}

void WrittenFileSearch::search(int folder, const std::string& path, bool every_file, int depth) {
  const auto entries = list_folder(folder);
  if (!entries || depth > max_depth) {
    ++missed_;
    return;
  }
  for (const FolderEntry& entry : *entries) {
    const std::string inner = join_path(path, entry.name);
    if (passed_over_.contains(inner)) continue;
    const bool is_record = !record_kind_of(inner).empty();
    if (entry.type == DT_DIR) {
      const Result<Fd> child = open_beneath(folder, entry.name, O_PATH | O_DIRECTORY);
      if (child)
        search(child->get(), inner, every_file, depth + 1);
      else
        ++missed_;
    } else if (entry.type == DT_REG && (is_record || every_file)) {
      if (!search_file(folder, entry.name, inner) && is_record) ++missed_;
    }
  }
}

Status WrittenFileSearch::search_file(int folder, const std::string& name, const std::string& path) {
  struct stat status{};
  if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return fail_errno("cannot stat");
  // Some file systems keep whole seconds.
  if (from_millis((status.st_ctime + 2) * 1000) < since_) return {};

  const Fd file = TRY(open_beneath(folder, name, O_RDONLY | O_NONBLOCK | O_NOCTTY));
  secrets::ConfinedSearcher searcher(matcher_, worker_);
  const auto feed_all = [&]() -> Status {
    for (std::string chunk; !(chunk = TRY(read_some(file.get()))).empty();) {
      bytes_read_ += chunk.size();
      if (bytes_read_ > max_bytes) return fail("too much to read");
      TRY(searcher.feed(chunk));
    }
    return {};
  };
  Status fed = feed_all();
  for (const secrets::Match& match : searcher.found()) sightings_.push_back({path, match});
  if (!record_kind_of(path).empty()) ++records_read_;
  return fed;
}

}  // namespace cofferdam::run
