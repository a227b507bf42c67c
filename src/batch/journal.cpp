#include "batch/journal.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "fleet/stored.hpp"

namespace cofferdam::batch {
namespace {

struct JournalEntry {
  int version = fleet::stored_format_version;
  std::string job;
  JobResult result;

  void fields(Shape& shape) {
    shape.field("version", version);
    shape.field("job", job);
    shape.field("result", result);
  }
};

std::string digest_of_job(const Job& job) {
  return sha256_hex(job.written.canonical()).substr(0, 32);
}

}  // namespace

Result<BatchJournal> BatchJournal::open(const std::string& folder) {
  TRY(make_folders(folder));
  BatchJournal journal;
  auto lock = lock_file(join_path(folder, "journal.lock"), LockWait::give_up);
  if (!lock && lock.error().fault == Fault::refused) {
    return refuse(
        "this batch is running already; wait for it, or give this one another folder with --output");
  }
  journal.lock_ = TRY(std::move(lock));
  const std::string path = join_path(folder, "journal.jsonl");
  journal.file_ = TRY(open_file(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW));

  std::string text = TRY(read_all(journal.file_.get(), std::size_t{4} << 30));
  text.erase(text.rfind('\n') + 1);
  for (const std::string_view line : split(text, '\n')) {
    if (line.empty()) continue;
    const auto written = parse_json(line);
    if (!written) return fail("{} is damaged; remove it to run every job again", path);
    auto entry = fleet::decode_stored<JournalEntry>(*written);
    if (!entry) return Failure(entry.error().in_file(path));
    journal.results_[entry->job] = std::move(entry->result);
  }
  if (ftruncate(journal.file_.get(), static_cast<off_t>(text.size())) != 0)
    return fail_errno("cannot write {}", path);
  return journal;
}

std::optional<JobResult> BatchJournal::find(const Job& job) const {
  const auto found = results_.find(digest_of_job(job));
  if (found == results_.end() || !found->second.started) return std::nullopt;
  return found->second;
}

Status BatchJournal::add(const Job& job, const JobResult& result) {
  const off_t end = lseek(file_.get(), 0, SEEK_END);
  const Status written =
      write_all(file_.get(), encode(JournalEntry{.job = digest_of_job(job), .result = result}).dump() + "\n");
  if (written) return {};
  // A later line must not be joined to a part of this one.
  if (ftruncate(file_.get(), end) != 0) file_.reset();
  return Failure(written.error().within("cannot record a job's result"));
}

Status BatchJournal::clear() {
  results_.clear();
  if (ftruncate(file_.get(), 0) != 0) return fail_errno("cannot clear the batch's journal");
  return {};
}

}  // namespace cofferdam::batch
