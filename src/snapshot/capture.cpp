#include "snapshot/capture.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <thread>

#include "base/os/environment.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "secrets/scan/worker.hpp"
#include "storage/record.hpp"

namespace cofferdam::snapshot {
namespace {

constexpr std::size_t usual_block = std::size_t{1} << 20;
/// Read past the end of a piece, so that a credential is found where a large file is cut.
constexpr std::size_t scan_overlap = std::size_t{16} << 10;

struct Piece {
  const Entry* entry;
  std::uint64_t offset;
  std::size_t size;
};

struct PlannedBlock {
  std::vector<Piece> pieces;
  std::size_t size = 0;
  std::string key;
  CapturedBlock result;
};

struct CachedBlock {
  std::string key;
  std::string stamp;
  CapturedBlock block;

  void fields(Shape& shape) {
    shape.field("key", key);
    shape.field("digest", block.digest);
    shape.field("stamp", stamp);
    shape.field("secrets", block.secrets);
  }
};

/// blocks.json.
struct BlockCache {
  std::string program;
  std::vector<CachedBlock> blocks;

  void fields(Shape& shape) {
    shape.field("program", program);
    shape.field("blocks", blocks);
  }
};

Result<std::vector<Entry>> list_entries(storage::Tree& home, std::size_t max_entries) {
  std::vector<Entry> entries;
  std::map<std::uint64_t, std::uint64_t> names_of_inode;
  TRY(home.walk("", [&](const std::string& path, unsigned char /*type*/) -> Result<bool> {
    Entry entry{path, TRY(home.node(path))};
    storage::Node& node = entry.node;
    if (node.type != storage::NodeType::file && node.type != storage::NodeType::link && !node.is_folder())
      return false;
    if (entries.size() == max_entries) return refuse("it holds more than {} files", max_entries);
    if (node.type == storage::NodeType::link) entry.target = TRY(home.read(path, 0));
    if (node.type != storage::NodeType::file) node.size = 0;
    if (node.type == storage::NodeType::file && node.links > 1) ++names_of_inode[node.inode];
    node.mode &= 0777;
    entries.push_back(std::move(entry));
    return true;
  }));
  for (const Entry& entry : entries) {
    if (entry.node.type == storage::NodeType::file && entry.node.links > 1 &&
        entry.node.links > names_of_inode[entry.node.inode]) {
      return refuse("~/{} is a hard link to a file outside the home; replace it with a copy",
                    printable(entry.path));
    }
  }
  return entries;
}

/// Whether a block ends after this file. It depends on nothing but the file, so that a change to one file
/// moves no boundary far from it. The hash is FNV-1a, and part of the format.
bool ends_a_block(const Entry& entry) {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : entry.path) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return (hash >> 24) % usual_block < entry.node.size;
}

std::vector<PlannedBlock> plan_blocks(const std::vector<Entry>& entries) {
  std::vector<PlannedBlock> plan;
  bool is_open = false;
  for (const Entry& entry : entries) {
    for (std::uint64_t offset = 0; offset < entry.node.size; offset += max_block) {
      const std::size_t size = std::min<std::uint64_t>(max_block, entry.node.size - offset);
      if (!is_open || size >= usual_block || plan.back().size + size > max_block) plan.emplace_back();
      plan.back().pieces.push_back({&entry, offset, size});
      plan.back().size += size;
      is_open = !ends_a_block(entry);
    }
  }
  for (PlannedBlock& block : plan) {
    Sha256 key;
    for (const auto& [entry, offset, size] : block.pieces) {
      const storage::Node& node = entry->node;
      const std::array<std::uint64_t, 6> numbers = {entry->path.size(),
                                                    offset,
                                                    node.size,
                                                    node.inode,
                                                    static_cast<std::uint64_t>(node.modified),
                                                    static_cast<std::uint64_t>(node.changed)};
      key.update({reinterpret_cast<const char*>(numbers.data()), sizeof numbers}).update(entry->path);
    }
    block.key = to_hex(key.finish());
  }
  return plan;
}

/// One thread's share of the work.
class BlockMaker {
 public:
  BlockMaker(storage::Tree home, const Blocks& blocks)
      : home_(std::move(home)), blocks_(blocks), buffer_(max_block + scan_overlap, '\0') {}

  Status make(PlannedBlock& block) {
    std::size_t filled = 0;
    std::vector<secrets::FileToSearch> searches;
    searched_.clear();
    for (const auto& [entry, offset, size] : block.pieces) {
      const std::size_t wanted = std::min<std::uint64_t>(size + scan_overlap, entry->node.size - offset);
      const Fd file = TRY(home_.open_regular(entry->path));
      if (::pread(file.get(), &buffer_[filled], wanted, static_cast<off_t>(offset)) !=
          static_cast<ssize_t>(wanted)) {
        return fail("~/{} changed or could not be read while it was saved", printable(entry->path));
      }
      searches.push_back({secrets::FileForm::piece, secrets::role_of(entry->path), searched_.size(), wanted});
      searched_.append(buffer_, filled, wanted);
      filled += size;
    }
    const std::vector<secrets::SearchedFile> answers = TRY(worker_.search(searched_, std::move(searches)));
    for (std::size_t at = 0; at < answers.size(); ++at) {
      for (const secrets::Detection& found : answers[at].found)
        block.result.secrets.push_back(
            {block.pieces[at].entry->path, found.finding.kind, found.finding.fingerprint});
    }
    block.result.digest = TRY(blocks_.add({buffer_.data(), filled}, compressor_));
    return {};
  }

 private:
  storage::Tree home_;
  const Blocks& blocks_;
  Compressor compressor_;
  std::string buffer_;
  std::string searched_;  ///< The same pieces, each with its overlap.
  secrets::ScanWorker worker_;
};

Status make_blocks(const std::string& folder, const Blocks& blocks, const std::vector<PlannedBlock*>& jobs,
                   unsigned threads, const SnapshotOptions& options) {
  std::size_t total = 0;
  for (const PlannedBlock* job : jobs) total += job->size;
  std::atomic<std::size_t> next = 0;
  std::mutex mutex;
  std::size_t done = 0;
  Status outcome;
  const auto take_jobs = [&]() -> Status {
    BlockMaker maker(TRY(storage::Tree::open(folder)), blocks);
    for (std::size_t job = next++; job < jobs.size(); job = next++) {
      TRY(maker.make(*jobs[job]));
      const std::scoped_lock lock(mutex);
      if (options.progress) options.progress(done += jobs[job]->size, total);
    }
    return {};
  };
  const auto work = [&] {
    Status status = take_jobs();
    if (status) return;
    next = jobs.size();
    const std::scoped_lock lock(mutex);
    outcome = std::move(status);
  };
  std::vector<std::jthread> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(threads, jobs.size())) helpers.emplace_back(work);
  if (!jobs.empty()) work();
  helpers.clear();
  return outcome;
}

unsigned threads_for(const std::vector<Entry>& entries, const SnapshotOptions& options) {
  // Threads would take back from each other the permissions that they lend to something closed.
  const auto is_closed = [](const Entry& entry) {
    const mode_t needed = entry.node.is_folder() ? S_IRUSR | S_IXUSR : S_IRUSR;
    return (entry.node.mode & needed) != needed;
  };
  if (std::any_of(entries.begin(), entries.end(), is_closed)) return 1;
  return options.threads != 0 ? options.threads : std::clamp(std::thread::hardware_concurrency(), 1U, 16U);
}

}  // namespace

Result<Capture> capture_home(const std::string& folder, const Blocks& blocks, const KnownBlocks& known,
                             const SnapshotOptions& options) {
  Capture capture;
  {
    storage::Tree home = TRY(storage::Tree::open(folder));
    capture.entries = TRY(list_entries(home, options.max_entries));
  }
  std::vector<PlannedBlock> plan = plan_blocks(capture.entries);
  std::vector<PlannedBlock*> jobs;
  for (PlannedBlock& block : plan) {
    const auto found = known.find(block.key);
    if (found == known.end()) jobs.push_back(&block);
    if (found != known.end()) block.result = found->second;
  }
  TRY(make_blocks(folder, blocks, jobs, threads_for(capture.entries, options), options));

  std::set<std::pair<std::string, std::string>> seen;
  for (PlannedBlock& block : plan) {
    capture.blocks.push_back(block.result.digest);
    for (const StoredSecret& secret : block.result.secrets) {
      if (seen.emplace(secret.path, secret.fingerprint).second) capture.secrets.push_back(secret);
    }
    capture.known[block.key] = std::move(block.result);
  }
  return capture;
}

KnownBlocks load_known_blocks(const std::string& path, const Blocks& blocks) {
  std::optional<BlockCache> cache =
      storage::read_stored<BlockCache>(path, snapshot_version).value_or(std::nullopt);
  KnownBlocks known;
  // Another release may recognise more credentials.
  if (!cache || cache->program != version()) return known;
  for (CachedBlock& cached : cache->blocks) {
    if (storage::is_digest(cached.block.digest) && blocks.stamp(cached.block.digest) == cached.stamp)
      known[cached.key] = std::move(cached.block);
  }
  return known;
}

Status save_known_blocks(const std::string& path, const KnownBlocks& known, const Blocks& blocks) {
  BlockCache cache{std::string(version())};
  for (const auto& [key, block] : known) cache.blocks.push_back({key, blocks.stamp(block.digest), block});
  return storage::write_record(path, snapshot_version, encode(cache), Durability::cached);
}

}  // namespace cofferdam::snapshot
