// A scan has two passes. The first lists the tree and settles what the cache knows; the second reads the
// rest, and by then knows the total for the progress bar.
#include "secrets/scan/scan.hpp"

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

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "secrets/detect/rules.hpp"
#include "secrets/detect/table.hpp"
#include "secrets/scan/cache.hpp"
#include "secrets/scan/git_objects.hpp"

namespace cofferdam::secrets {
namespace {

/// A FIFO or a terminal that takes a file's place must neither block us nor become ours.
constexpr int scan_open_flags = O_RDONLY | O_NONBLOCK | O_NOCTTY;
/// A cache is written again once this much is read, or one file in `min_fresh_share`.
constexpr std::int64_t min_fresh_bytes = std::int64_t{256} << 10;
constexpr std::size_t min_fresh_share = 1000;

/// What one thread has gathered.
struct ScanShare {
  ScanResult result;
  std::vector<std::string> folders;  ///< Yet to list.
  std::vector<std::string> unread;
  std::vector<const FileRecord*> reused;
  std::vector<FileRecord> read;
  Status outcome;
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
  std::size_t tables = 0;
  for (const EmbeddedFile& file : assets().files) tables ^= std::hash<std::string_view>()(file.content);
  Sha256 digest;
  for (const std::string_view value : options.known) digest.update(sha256(value));
  return fmt::format("{}-{:x}-{}-{}", rules::revision, tables, options.max_file_size,
                     to_hex(digest.finish()).substr(0, 16));
}

std::uint64_t hash_of_path(std::string_view folder, std::string_view name) {
  return std::hash<std::string_view>()(folder) * 31 + std::hash<std::string_view>()(name);
}

SearchFiles search_request(const ScanOptions& options) {
  return {.known = {options.known.begin(), options.known.end()}, .max_size = options.max_file_size};
}

/// Opens a file for a worker, and adds it to the request.
Result<struct stat> add_to_search(Result<Fd> opened, const std::string& real, SearchFiles& request,
                                  std::vector<Fd>& files) {
  if (!opened) return Failure(std::move(opened).error());
  struct stat status{};
  if (fstat(opened->get(), &status) != 0 || !S_ISREG(status.st_mode)) return fail("no longer a file");
  const bool is_history =
      !request.known.empty() && is_git_object_folder(std::string_view(real).substr(0, real.rfind('/')));
  request.files.push_back({.form = is_history ? FileForm::history : FileForm::plain,
                           .role = role_of(real),
                           .size = static_cast<std::uint64_t>(status.st_size)});
  files.push_back(std::move(*opened));
  return status;
}

/// Our own lack, which says nothing of the file, and must not pass for a file that cannot be read.
bool is_lack_of_resources(const Error& error) {
  return error.code == EMFILE || error.code == ENFILE || error.code == ENOMEM;
}

class TreeScan {
 public:
  /// `real` is a folder, which `root` holds open; or it is one file, and `root` holds its folder.
  TreeScan(std::string shown, const std::string& real, bool is_one_file, Fd root, const ScanOptions& options)
      : shown_(std::move(shown)),
        real_(is_one_file ? parent_path(real) : real),
        one_file_(is_one_file ? file_name(real) : ""),
        root_(std::move(root)),
        options_(options),
        excluded_(options.exclude.begin(), options.exclude.end()),
        shares_(std::clamp(std::thread::hardware_concurrency(), 1U, 8U)) {}

  Result<ScanResult> run() {
    load_cache();
    list_tree();
    read_files();
    for (const ScanShare& share : shares_) TRY(Status(share.outcome));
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
    if (!one_file_.empty()) {
      if (!reuse(root_.get(), "", one_file_, shares_[0])) shares_[0].unread.push_back(one_file_);
      return;
    }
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
    const auto next_excluded = excluded_.lower_bound(join_path(folder, ""));
    const bool has_excluded = next_excluded != excluded_.end() && next_excluded->starts_with(folder);
    for (const FolderEntry& entry : *entries) {
      if (has_excluded && excluded_.contains(join_path(folder, entry.name))) continue;
      if (entry.type == DT_DIR)
        share.folders.push_back(join_path(folder, entry.name));
      else if (entry.type != DT_REG)
        continue;
      else if (compressed && (options_.known.empty() || !holds_objects(entry.name)))
        ++share.result.skipped.opaque;
      else if (!reuse(fd->get(), folder, entry.name, share))
        share.unread.push_back(join_path(folder, entry.name));
    }
  }

  bool reuse(int fd, const std::string& folder, const std::string& name, ScanShare& share) const {
    struct stat status{};
    if (cache_.size() == 0 || fstatat(fd, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return false;
    const FileRecord* record = cache_.find(FileKey::of(status, hash_of_path(folder, name)));
    if (record == nullptr) return false;
    share.reused.push_back(record);
    ++share.result.cached;
    count(*record, record->findings.empty() ? "" : join_path(folder, name), share);
    return true;
  }

  void read_files() {
    const std::vector<std::string> paths = collect(&ScanShare::unread);
    std::vector<ScanWorker> workers(shares_.size());
    for (ScanWorker& worker : workers)
      worker.confined = options_.worker == nullptr || options_.worker->confined;
    const std::size_t batches = (paths.size() + ScanWorker::max_files - 1) / ScanWorker::max_files;
    share_out(batches, 4, shares_.size(), [&](std::size_t batch, std::size_t thread) {
      ScanShare& share = shares_[thread];
      ScanWorker& worker = thread == 0 && options_.worker != nullptr ? *options_.worker : workers[thread];
      if (share.outcome) share.outcome = read(paths, batch * ScanWorker::max_files, worker, share);
    });
  }

  Status read(const std::vector<std::string>& paths, std::size_t first, ScanWorker& worker,
              ScanShare& share) {
    SearchFiles request = search_request(options_);
    std::vector<Fd> files;
    std::vector<std::pair<const std::string*, FileKey>> asked;
    for (std::size_t index = first; index < std::min(paths.size(), first + ScanWorker::max_files); ++index) {
      const std::string& path = paths[index];
      if (&share == shares_.data() && options_.progress) options_.progress(index, paths.size());
      const auto status = add_to_search(open_deep(root_.get(), path, scan_open_flags), join_path(real_, path),
                                        request, files);
      if (status)
        asked.emplace_back(&path, FileKey::of(*status, hash_of_path(parent_path(path), file_name(path))));
      if (!status) count_unreadable(status.error(), path, share);
    }
    std::vector<SearchedFile> answers = TRY(worker.search(request, files));
    for (std::size_t index = 0; index < asked.size(); ++index) {
      FileRecord record{asked[index].second, answers[index].content, {}};
      for (Detection& found : answers[index].found) record.findings.push_back(std::move(found.finding));
      count(record, *asked[index].first, share);
      if (record.content != FileContent::unreadable && record.key.is_settled(started_))
        share.read.push_back(std::move(record));
    }
    return {};
  }

  void count(const FileRecord& record, const std::string& path, ScanShare& share) const {
    ScanResult& result = share.result;
    result.files += record.content == FileContent::searched ? 1 : 0;
    result.skipped.opaque += record.content == FileContent::opaque ? 1 : 0;
    result.skipped.too_large += record.content == FileContent::too_large ? 1 : 0;
    result.skipped.unreadable += record.content == FileContent::unreadable ? 1 : 0;
    for (const Finding& finding : record.findings)
      result.findings.emplace_back(finding).path = one_file_.empty() ? join_path(shown_, path) : shown_;
  }

  void count_unreadable(const Error& error, const std::string& path, ScanShare& share) const {
    if (is_lack_of_resources(error)) share.outcome = Failure(error);
    if (error.code != ENOENT) ++share.result.skipped.unreadable;
    note_if_locked(error, normalise_path(join_path(real_, path)), share.result);
  }

  /// A search for known values has a cache of its own, so that it and a plain scan do not evict each other.
  [[nodiscard]] std::string cache_path() const {
    return join_path(options_.cache_folder,
                     sha256_hex(one_file_.empty() ? real_ : join_path(real_, one_file_)).substr(0, 32) +
                         (options_.known.empty() ? "" : "+"));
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
    const bool worthwhile =
        (records.size() - reused) * min_fresh_share > reused || bytes_read >= min_fresh_bytes;
    if (options_.cache_folder.empty() || !worthwhile) return;
    // Without a cache the next scan is slower, and no less right.
    std::ignore =
        store_scan_cache(cache_path(), ScanCache::serialise(std::move(records), cache_terms(options_)));
  }

  std::string shown_;
  std::string real_;
  std::string one_file_;
  Fd root_;
  const ScanOptions& options_;
  std::set<std::string> excluded_;
  Time started_ = now();
  ScanCache cache_;
  std::atomic<std::size_t> listed_ = 0;
  std::vector<ScanShare> shares_;
};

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
  const std::optional<struct stat> status = status_of(*real);
  const bool is_one_file = status && S_ISREG(status->st_mode);
  if (!is_one_file && !is_folder(*real)) return ScanResult{.skipped = {.unreadable = 1}};
  Fd folder = TRY(open_file(is_one_file ? parent_path(*real) : *real, O_PATH | O_DIRECTORY));
  ScanResult result = TRY(TreeScan(root, *real, is_one_file, std::move(folder), options).run());
  std::ranges::stable_sort(result.findings, {},
                           [](const Finding& finding) { return std::tie(finding.path, finding.line); });
  return result;
}

Result<std::vector<Detection>> detect_in_files(const std::vector<std::string>& paths,
                                               const ScanOptions& options) {
  ScanWorker own;
  std::vector<Detection> all;
  for (std::size_t next = 0; next < paths.size();) {
    SearchFiles request = search_request(options);
    request.values = true;
    std::vector<Fd> files;
    std::vector<const std::string*> asked;
    for (; next < paths.size() && files.size() < ScanWorker::max_files; ++next) {
      const std::string real = real_path(paths[next]).value_or("");
      const auto status = add_to_search(open_file(real, scan_open_flags | O_NOFOLLOW), real, request, files);
      if (status) asked.push_back(&paths[next]);
      if (!status && is_lack_of_resources(status.error())) return Failure(status.error());
    }
    std::vector<SearchedFile> answers =
        TRY((options.worker != nullptr ? *options.worker : own).search(request, files));
    for (std::size_t index = 0; index < asked.size(); ++index) {
      for (Detection& found : answers[index].found)
        all.emplace_back(std::move(found)).finding.path = *asked[index];
    }
  }
  return all;
}

}  // namespace cofferdam::secrets
