// A scan has two passes. The first lists the tree and settles what the cache knows; the second reads the
// rest, and by then knows the total for the progress bar.
#include "secrets/scan.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <climits>
#include <set>
#include <thread>
#include <tuple>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "secrets/git_objects.hpp"
#include "secrets/scan_cache.hpp"
#include "secrets/scan_file.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::secrets {
namespace {

/// A FIFO or a terminal that takes a file's place must neither block us nor become ours.
constexpr int scan_open_flags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
/// Reading less than this takes less time than keeping a cache.
constexpr std::int64_t min_cached_bytes = std::int64_t{256} << 10;
constexpr std::size_t min_cached_files = 64;
/// How many times the largest file a pack may expand to.
constexpr std::uint64_t max_git_expansion = 16;

/// What one thread has gathered.
struct ScanShare {
  ScanResult result;
  std::vector<std::string> folders;  ///< Yet to list.
  std::vector<std::string> unread;
  std::vector<const FileRecord*> reused;
  std::vector<FileRecord> read;
};

/// Calls `work(index, thread)` for each index below `count`. The caller is thread 0, and works alone unless
/// there are `grain` items for another.
void share_out(std::size_t count, std::size_t grain, std::size_t threads,
               const std::function<void(std::size_t, std::size_t)>& work) {
  std::atomic<std::size_t> next = 0;
  const auto take = [&](std::size_t thread) {
    for (std::size_t index = next++; index < count; index = next++) work(index, thread);
  };
  std::vector<std::jthread> helpers;
  for (std::size_t thread = 1; thread < std::min(threads, count / grain); ++thread) {
    helpers.emplace_back(take, thread);
  }
  take(0);
}

/// As `open_beneath`, for a path of any length.
Result<Fd> open_deep(int root, const std::string& path, int flags) {
  if (path.size() < PATH_MAX) return open_beneath(root, path, flags);
  const std::size_t cut = path.rfind('/', PATH_MAX - 1);
  const Fd middle = TRY(open_beneath(root, path.substr(0, cut), O_PATH | O_DIRECTORY));
  return open_deep(middle.get(), path.substr(cut + 1), flags);
}

bool is_kernel_folder(int folder) {
  struct statfs system{};
  return fstatfs(folder, &system) == 0 && (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC);
}

/// Notes the file, or the folder that shuts it away, if this user owns that and so could open it with a
/// chmod.
void note_if_locked(const Error& error, std::string path, ScanResult& result) {
  if (error.code != EACCES) return;
  std::optional<struct stat> status;
  while (!(status = status_of(path)) && path != "/") path = parent_path(path);
  if (status && status->st_uid == geteuid()) result.locked.push_back(std::move(path));
}

std::string cache_terms(const ScanOptions& options) {
  Sha256 digest;
  for (const std::string_view value : options.known) digest.update(sha256(value));
  return fmt::format("{}-{}", rules::revision, to_hex(digest.finish()).substr(0, 16));
}

class TreeScan {
 public:
  TreeScan(std::string shown, std::string real, Fd root, const ScanOptions& options)
      : shown_(std::move(shown)),
        real_(std::move(real)),
        root_(std::move(root)),
        options_(options),
        excluded_(options.exclude.begin(), options.exclude.end()),
        shares_(std::clamp(std::thread::hardware_concurrency(), 1U, 8U)) {}

  ScanResult run() {
    load_cache();
    list_tree();
    read_files();
    save_cache();
    ScanResult result;
    for (ScanShare& share : shares_) result.add(std::move(share.result));
    return result;
  }

 private:
  std::vector<std::string> collect(std::vector<std::string> ScanShare::* list) {
    std::vector<std::string> all;
    for (ScanShare& share : shares_) {
      std::ranges::move(share.*list, std::back_inserter(all));
      (share.*list).clear();
    }
    return all;
  }

  void list_tree() {
    for (std::vector<std::string> level = {""}; !level.empty(); level = collect(&ScanShare::folders)) {
      share_out(level.size(), 8, shares_.size(), [&](std::size_t index, std::size_t thread) {
        list(level[index], shares_[thread]);
        if (thread == 0 && options_.progress) options_.progress(listed_, 0);
      });
    }
  }

  void list(const std::string& folder, ScanShare& share) {
    const Result<Fd> fd = open_deep(root_.get(), folder, O_PATH | O_DIRECTORY);
    if (!fd) return count_unreadable(fd.error(), folder, share);
    if (is_kernel_folder(fd->get())) return;
    const auto entries = list_folder(fd->get());
    if (!entries) return count_unreadable(entries.error(), folder, share);

    listed_ += entries->size();
    const bool compressed = is_git_object_folder(join_path(real_, folder));
    const auto holds_objects = [&](const std::string& name) {
      return name.ends_with(".pack") || name.find_first_not_of("0123456789abcdef") == std::string::npos;
    };
    for (const FolderEntry& entry : *entries) {
      std::string path = join_path(folder, entry.name);
      if (excluded_.contains(path)) continue;
      if (entry.type == DT_DIR)
        share.folders.push_back(std::move(path));
      else if (entry.type != DT_REG)
        continue;
      else if (compressed && (options_.known.empty() || !holds_objects(entry.name)))
        ++share.result.skipped.opaque;
      else if (!reuse(fd->get(), entry.name, path, share))
        share.unread.push_back(std::move(path));
    }
  }

  /// Git's objects are searched in another way, so a result for one is not taken for any other place.
  [[nodiscard]] FileKey key_of(const struct stat& status, const std::string& real) const {
    FileKey key = FileKey::of(status, rules::role_of(real));
    if (is_git_object(real)) key.role = UINT64_MAX;
    return key;
  }

  [[nodiscard]] bool is_git_object(const std::string& real) const {
    return !options_.known.empty() && is_git_object_folder(std::string_view(real).substr(0, real.rfind('/')));
  }

  bool reuse(int folder, const std::string& name, const std::string& path, ScanShare& share) const {
    struct stat status{};
    if (cache_.size() == 0 || fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return false;
    const FileRecord* record = cache_.find(key_of(status, join_path(real_, path)));
    if (record == nullptr) return false;
    share.reused.push_back(record);
    ++share.result.cached;
    count(*record, path, share);
    return true;
  }

  void read_files() {
    const std::vector<std::string> paths = collect(&ScanShare::unread);
    std::vector<FileSearch> searches(shares_.size(), FileSearch(options_.known));
    share_out(paths.size(), 32, shares_.size(), [&](std::size_t index, std::size_t thread) {
      if (thread == 0 && options_.progress) options_.progress(index, paths.size());
      const Status done = read(paths[index], searches[thread], shares_[thread]);
      if (!done) count_unreadable(done.error(), paths[index], shares_[thread]);
    });
  }

  Status read(const std::string& path, FileSearch& search, ScanShare& share) const {
    const Fd fd = TRY(open_deep(root_.get(), path, scan_open_flags));
    struct stat status{};
    if (fstat(fd.get(), &status) != 0 || !S_ISREG(status.st_mode)) return fail("no longer a file");
    const std::string real = join_path(real_, path);
    const auto size = static_cast<std::uint64_t>(status.st_size);
    const bool too_large = size > options_.max_file_size;
    FileRecord record{key_of(status, real), FileContent::opaque, {}};
    if (is_git_object(real)) {
      const GitSearch done = too_large ? GitSearch{.whole = false}
                                       : search_git_objects(TRY(read_all(fd.get(), size)), options_.known,
                                                            max_git_expansion * options_.max_file_size);
      for (const std::string_view value : done.found)
        record.findings.push_back({"", 1, std::string(known_value_kind), fingerprint(value), {}});
      if (!done.whole && done.found.empty()) {
        ++share.result.skipped.too_large;
        return {};
      }
    } else if (auto detections =  // Of a large file only the start is read, to tell a program from text.
               TRY(search.search(fd.get(), too_large ? std::min<std::size_t>(size, 1024) : size, real))) {
      if (too_large) {
        ++share.result.skipped.too_large;
        return {};
      }
      record.content = FileContent::searched;
      for (Detection& detection : *detections) record.findings.push_back(std::move(detection.finding));
    }
    count(record, path, share);
    if (record.key.is_settled(started_)) share.read.push_back(std::move(record));
    return {};
  }

  void count(const FileRecord& record, const std::string& path, ScanShare& share) const {
    ++(record.content == FileContent::opaque ? share.result.skipped.opaque : share.result.files);
    for (const Finding& finding : record.findings) {
      share.result.findings.emplace_back(finding).path = join_path(shown_, path);
    }
  }

  void count_unreadable(const Error& error, const std::string& path, ScanShare& share) const {
    if (error.code != ENOENT) ++share.result.skipped.unreadable;
    note_if_locked(error, normalise_path(join_path(real_, path)), share.result);
  }

  /// A search for known values has a cache of its own, so that it and a plain scan do not evict each other.
  [[nodiscard]] std::string cache_path() const {
    return join_path(options_.cache_folder,
                     sha256_hex(real_).substr(0, 32) + (options_.known.empty() ? "" : "+"));
  }

  void load_cache() {
    if (options_.cache_folder.empty() || options_.refresh_cache) return;
    if (const auto bytes = read_file(cache_path(), std::size_t{1} << 30)) {
      cache_ = ScanCache::parse(*bytes, cache_terms(options_));
    }
  }

  void save_cache() const {
    std::vector<const FileRecord*> records;
    for (const ScanShare& share : shares_)
      records.insert(records.end(), share.reused.begin(), share.reused.end());
    const std::size_t reused = records.size();
    std::int64_t bytes_read = 0;
    for (const ScanShare& share : shares_) {
      for (const FileRecord& record : share.read) {
        records.push_back(&record);
        bytes_read += record.key.size;
      }
    }
    const bool worthwhile = records.size() - reused >= min_cached_files || bytes_read >= min_cached_bytes;
    if (options_.cache_folder.empty() || !worthwhile) return;
    // Without a cache the next scan is slower, and no less right.
    std::ignore =
        store_scan_cache(cache_path(), ScanCache::serialise(std::move(records), cache_terms(options_)));
  }

  std::string shown_;
  std::string real_;
  Fd root_;
  const ScanOptions& options_;
  std::set<std::string> excluded_;
  Time started_ = now();
  ScanCache cache_;
  std::atomic<std::size_t> listed_ = 0;
  std::vector<ScanShare> shares_;
};

/// Nothing if the file is opaque. One that is too large is bad input.
Result<std::optional<std::vector<Detection>>> search_path(const std::string& path,
                                                          const ScanOptions& options) {
  const std::string real = TRY(real_path(path));
  const auto status = status_of(real);
  if (!status || !S_ISREG(status->st_mode)) return fail("{} is not a regular file", printable(path));
  const auto size = static_cast<std::uint64_t>(status->st_size);
  const bool too_large = size > options.max_file_size;
  const Fd fd = TRY(open_file(real, scan_open_flags));
  auto detections = TRY(FileSearch(options.known).search(fd.get(), too_large ? 1024 : size, real));
  if (!detections) return std::nullopt;
  if (too_large)
    return bad_input("{} is larger than {}", printable(path), format_size(options.max_file_size));
  for (Detection& detection : *detections) detection.finding.path = path;
  return detections;
}

ScanResult scan_one_file(const std::string& path, const ScanOptions& options) {
  ScanResult result;
  auto detections = search_path(path, options);
  if (!detections) {
    ++(detections.error().fault == Fault::bad_input ? result.skipped.too_large : result.skipped.unreadable);
    note_if_locked(detections.error(), real_path(path).value_or("/"), result);
  } else if (!*detections) {
    ++result.skipped.opaque;
  } else {
    ++result.files;
    for (Detection& detection : **detections) result.findings.push_back(std::move(detection.finding));
  }
  return result;
}

}  // namespace

std::string Skipped::describe() const {
  std::vector<std::string> causes;
  if (opaque > 0) causes.push_back(fmt::format("{} compiled or compressed", opaque));
  if (too_large > 0) causes.push_back(fmt::format("{} too large", too_large));
  if (unreadable > 0) causes.push_back(fmt::format("{} unreadable", unreadable));
  const std::string text = counted(total(), "file") + " skipped";
  return causes.empty() ? text : fmt::format("{} ({})", text, join(causes, ", "));
}

void ScanResult::add(ScanResult other) {
  std::ranges::move(other.findings, std::back_inserter(findings));
  std::ranges::move(other.locked, std::back_inserter(locked));
  files += other.files;
  cached += other.cached;
  skipped.opaque += other.skipped.opaque;
  skipped.too_large += other.skipped.too_large;
  skipped.unreadable += other.skipped.unreadable;
}

Result<ScanResult> scan(const std::string& root, const ScanOptions& options) {
  const Result<std::string> real = real_path(root);
  if (!real) return Failure(Error{real.error().message, Fault::bad_input, real.error().code});
  ScanResult result = is_folder(*real)
                          ? TreeScan(root, *real, TRY(open_file(*real, O_PATH | O_DIRECTORY)), options).run()
                          : scan_one_file(root, options);
  std::ranges::stable_sort(result.findings, {},
                           [](const Finding& finding) { return std::tie(finding.path, finding.line); });
  return result;
}

Result<std::vector<Detection>> detect_in_file(const std::string& path, const ScanOptions& options) {
  return TRY(search_path(path, options)).value_or(std::vector<Detection>());
}

}  // namespace cofferdam::secrets
