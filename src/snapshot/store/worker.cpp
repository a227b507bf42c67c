#include "snapshot/store/worker.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/library/library.hpp"
#include "base/text/text.hpp"
#include "base/worker/worker.hpp"
#include "memory/memory.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::snapshot {
namespace {

constexpr int content_pipe_size = 1 << 20;

/// Comes with the archive, and a pipe for the files' content.
struct UnpackArchive {
  static constexpr std::string_view verb = "import";
  std::uint64_t max_size = 0;
  std::uint64_t max_entries = 0;

  void fields(Shape& shape) {
    shape.field("max_size", max_size);
    shape.field("max_entries", max_entries);
  }
};

/// Comes with the pipe, or with the archive to write.
struct ReplaySnapshot {
  static constexpr std::string_view verb = "replay";
  std::string store;
  std::string manifest;
  bool as_archive = false;

  void fields(Shape& shape) {
    shape.field("store", store);
    shape.field("manifest", manifest);
    shape.field("as_archive", as_archive);
  }
};

/// A file's content follows in the pipe.
struct NextEntry {
  static constexpr std::string_view verb = "entry";
  Entry entry;

  void fields(Shape& shape) {
    shape.field("path", entry.path);
    shape.field("type", entry.node.type);
    shape.field("mode", entry.node.mode);
    shape.field("size", entry.node.size);
    shape.field("modified", entry.node.modified);
    shape.sparse("target", entry.target);
  }
};

struct LastEntryDone {
  static constexpr std::string_view verb = "done";
  ArchiveHeader header;

  void fields(Shape& shape) { header.fields(shape); }
};

using UnpackStep = std::variant<NextEntry, LastEntryDone>;

/// In the worker.
class ParentSink final : public EntrySink {
 public:
  ParentSink(const Channel& parent, int pipe) : parent_(parent), pipe_(pipe) {}

  Status begin(const Entry& entry) override {
    TRY(finish());
    left_ = entry.node.size;
    return answer(parent_, Result<UnpackStep>(NextEntry{entry}));
  }
  Status write(std::string_view bytes) override {
    if (bytes.size() > left_) return bad_input("an entry has more content than it states");
    left_ -= bytes.size();
    return write_all(pipe_, bytes);
  }
  Status finish() override { return left_ == 0 ? Status() : bad_input("an entry is cut short"); }

 private:
  const Channel& parent_;
  int pipe_;
  std::uint64_t left_ = 0;
};

Result<ArchiveHeader> replay_in_worker(const Channel& parent, const ReplaySnapshot& request, int output) {
  const Blocks blocks(request.store);
  const Manifest manifest = TRY(Manifest::parse(TRY(blocks.read(request.manifest, max_manifest))));
  ParentSink sink(parent, output);
  TRY(request.as_archive ? write_archive(request.manifest, manifest, blocks, output)
                         : replay(manifest, blocks, sink));
  return ArchiveHeader{request.manifest, manifest.name, manifest.memory};
}

/// One request. After an error the pipe closes, and then the parent reads the error.
Status serve_snapshot(const Channel& parent) {
  auto request = TRY(take<std::variant<UnpackArchive, ReplaySnapshot>>(parent));
  const std::vector<Fd>& files = request.descriptors;
  ArchiveHeader header = TRY(std::visit(
      Overloaded{[&](const UnpackArchive& limits) {
                   ParentSink sink(parent, files.at(1).get());
                   return read_archive(files.at(0).get(), limits.max_size, sink, limits.max_entries);
                 },
                 [&](const ReplaySnapshot& snapshot) {
                   return replay_in_worker(parent, snapshot, files.at(0).get());
                 }},
      request.body));
  return answer(parent, Result<UnpackStep>(LastEntryDone{std::move(header)}));
}

constexpr std::string_view with_archives = "archives";

Status prepare_snapshot(std::string_view argument) {
  return argument == with_archives ? load_libraries({Library::zstd, Library::archive})
                                   : load_libraries({Library::zstd});
}

COFFERDAM_WORKER snapshot_job{"cofferdam-snap", serve_snapshot, prepare_snapshot};

/// A worker with its one request.
class SnapshotJob {
 public:
  /// Adds the pipe to `descriptors`.
  template <class Request>
  static Result<SnapshotJob> start(const WorkerOptions& options, const Request& request,
                                   std::vector<int> descriptors) {
    Pipe pipe = TRY(make_pipe());
    ::fcntl(pipe.write.get(), F_SETPIPE_SZ, content_pipe_size);
    SnapshotJob job(TRY(Worker::start(snapshot_job, options)), std::move(pipe.read));
    descriptors.push_back(pipe.write.get());
    // One that has ended already may have said why.
    const Status sent = post(job.worker_->channel(), request, descriptors);
    if (!sent && sent.error().code != EPIPE && sent.error().code != ECONNRESET) return Failure(sent.error());
    return job;
  }

  Result<UnpackStep> next() {
    Result<Received<UnpackStep>> step = take_answer<UnpackStep>(worker_->channel());
    if (step) return std::move(step->body);
    Error error = std::move(step).error();
    if (error.code == EPIPE || error.code == ECONNRESET || error.code == EBADMSG)
      return worker_->give_up(error);
    error.message = printable(error.message, 1000);
    return Failure(std::move(error));
  }

  Result<ArchiveHeader> unpack(EntrySink& sink, std::uint64_t max_size, std::size_t max_entries) {
    std::string buffer(content_pipe_size, '\0');
    for (;;) {
      UnpackStep step = TRY(next());
      if (auto* done = std::get_if<LastEntryDone>(&step)) {
        TRY(sink.finish());
        return std::move(done->header);
      }
      const Entry& entry = std::get<NextEntry>(step).entry;
      if (max_entries-- == 0 || entry.node.size > max_size) return worker_->give_up({"it went past a limit"});
      max_size -= entry.node.size;
      TRY(sink.begin(entry));
      for (std::uint64_t left = entry.node.size; left > 0;) {
        const ssize_t size =
            ::read(content_.get(), buffer.data(), std::min<std::uint64_t>(left, buffer.size()));
        if (size < 0 && errno == EINTR) continue;
        if (size <= 0) {
          TRY(next());
          return worker_->give_up({"it held back a file's content"});
        }
        TRY(sink.write({buffer.data(), static_cast<std::size_t>(size)}));
        left -= static_cast<std::uint64_t>(size);
      }
    }
  }

 private:
  SnapshotJob(std::unique_ptr<Worker> worker, Fd content)
      : worker_(std::move(worker)), content_(std::move(content)) {}

  std::unique_ptr<Worker> worker_;
  Fd content_;
};

}  // namespace

Result<ArchiveHeader> unpack_archive(int input, std::uint64_t max_size, EntrySink& sink,
                                     std::size_t max_entries) {
  SnapshotJob job = TRY(SnapshotJob::start({.argument = std::string(with_archives)},
                                           UnpackArchive{max_size, max_entries}, {input}));
  ArchiveHeader header = TRY(job.unpack(sink, max_size, max_entries));
  TRY(storage::SandboxName::parse(header.name));
  for (const Json& label : header.memory.items()) {
    if (TRY(memory::Label::from_json(label)).kind != memory::MemoryKind::home)
      return bad_input("it labels something outside the home");
  }
  return header;
}

Result<Json> unpack_snapshot(const Blocks& blocks, const std::string& manifest, EntrySink& sink) {
  SnapshotJob job = TRY(SnapshotJob::start({.grants = {{blocks.published(), Access::read}}},
                                           ReplaySnapshot{blocks.store(), manifest}, {}));
  return TRY(job.unpack(sink, UINT64_MAX, max_snapshot_entries)).memory;
}

Status pack_snapshot(const Blocks& blocks, const std::string& manifest, int output) {
  const WorkerOptions options{.grants = {{blocks.published(), Access::read}},
                              .argument = std::string(with_archives)};
  SnapshotJob job =
      TRY(SnapshotJob::start(options, ReplaySnapshot{blocks.store(), manifest, true}, {output}));
  return std::holds_alternative<LastEntryDone>(TRY(job.next())) ? Status()
                                                                : fail("the archive was not written");
}

}  // namespace cofferdam::snapshot
