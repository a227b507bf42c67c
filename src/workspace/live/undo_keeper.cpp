#include "workspace/live/undo_keeper.hpp"

#include <sys/inotify.h>
#include <unistd.h>
#include <thread>
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "workspace/live/entry.hpp"
#include "workspace/stage/collect.hpp"

namespace cofferdam::workspace {
namespace {

/// The run's version of a text is copied each time that it is closed, and a log is closed often.
constexpr std::size_t max_live_base = std::size_t{1} << 20;
/// Among more, as in an install, a closing is not worth a wake-up of its own.
constexpr std::size_t most_writers_watched = 8;
constexpr Millis longest_look_away{250};
constexpr std::int64_t nanoseconds_for_a_save = 1'000'000'000;

bool is_index_of_git(const std::string& path) {
  return path.ends_with("/index") && exists(parent_path(path) + "/HEAD");
}

}  // namespace

UndoKeeper::UndoKeeper(std::string stage, const StageHeader& header, LiveLog& log, GitReader& git)
    : stage_(std::move(stage)),
      scratch_(header.scratch),
      started_(header.started),
      log_(log),
      git_(git),
      closings_(::inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) {}

Status UndoKeeper::keep(const std::string& path, const std::string& at, bool by_copy) {
  if (!exists(parent_path(at))) TRY(make_folders(parent_path(at)));
  const Entry entry = TRY(Entry::reach(path));
  ::unlink(at.c_str());
  if (!by_copy && ::linkat(entry.at(), entry.text(), AT_FDCWD, at.c_str(), 0) == 0) return {};
  const Status copied = copy_entry(path, at);
  return copied ? copied : Failure(copied.error().within("cannot keep what `undo` needs"));
}

bool UndoKeeper::is_as_left(const Touched& touched, const storage::Node& present) {
  const storage::Node& left = touched.after.node;
  if (present.same_version(left) && (!present.is_leaf() || present.inode == left.inode)) return true;
  if (present.type != storage::NodeType::file || left.type != storage::NodeType::file) return false;
  if (!is_index_of_git(touched.path)) {
    return !touched.after.digest.empty() && present.mode == left.mode &&
           sha256_hex(read_file(touched.path, max_live_base).value_or("")) == touched.after.digest;
  }
  // An editor's `git status` rewrites the index and changes nothing.
  const auto digest = [&](const std::string& path) {
    const Result<Fd> file = open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    return file ? git_.index_digest(file->get()).value_or(path) : path;
  };
  return digest(touched.path) == digest(base(touched.slot));
}

/// The user has edited what the run had edited. Makes `before` hold that edit too, if the two can be told
/// apart.
Result<bool> UndoKeeper::take_edit_along(Touched& touched, const storage::Node& present) {
  if (touched.after.digest.empty() || present.type != storage::NodeType::file) return false;
  const Result<std::string> runs = read_file(base(touched.slot), max_merged_file);
  const Result<std::string> users = read_file(touched.path, max_merged_file);
  const Result<std::string> original = read_file(replaced(touched.slot), max_merged_file);
  if (!runs || !users || !original) return false;
  const std::optional<std::string> merged = merger_.merge(*runs, *users, *original).value_or(std::nullopt);
  if (!merged) return false;
  const std::string kept = replaced(++slots_);
  TRY(write_file(kept, *merged, 0600, Durability::cached));
  TRY(outcome_of(
      ::chmod(kept.c_str(),
              (present.mode == touched.after.node.mode ? touched.before.node.mode : present.mode) & 0777)));
  touched.slot = slots_;
  touched.before = {node_at(kept)};
  return true;
}

Status UndoKeeper::check_at_rest(const std::string& path, const storage::Node& present) {
  const std::int64_t time = start_of_run();
  const std::int64_t since = std::max(started_, time - nanoseconds_for_a_save);
  // Git's other files are not protected, and runs that share a repository take quick turns at them.
  if (!present.is_leaf() || present.changed <= since ||
      (path.contains("/.git/") && !file_name(path).contains("config") && !path.contains("/hooks/")))
    return {};
  if (const Touched* own = log_.find(path); own != nullptr) {
    const auto open = being_written_.find(path);
    if ((open != being_written_.end() ? open->second : own->after.node.inode) == present.inode) return {};
  }
  struct statx status{};
  const bool has_birth = ::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BTIME, &status) == 0 &&
                         (status.stx_mask & STATX_BTIME) != 0;
  const std::int64_t born =
      has_birth ? status.stx_btime.tv_sec * 1'000'000'000 + status.stx_btime.tv_nsec : present.changed;
  return born > since && born <= time ? call_fails(ERESTART) : Status();
}

Status UndoKeeper::touch(const std::string& path, bool in_place) {
  storage::Node present = node_at(path);
  if (present.type == storage::NodeType::other) present = {};
  TRY(check_at_rest(path, present));
  if (const auto open = being_written_.find(path); open != being_written_.end()) {
    const auto writer = writers_.find(open->second);
    if (present.inode != open->second || has_writer(writer->second.file.get()) == false) close(writer);
    being_written_.erase(path);
  }
  const Touched* known = log_.find(path);
  Touched touched = known != nullptr ? *known : Touched{.path = path};
  if (known == nullptr ||
      (touched.settled && !is_as_left(touched, present) && !TRY(take_edit_along(touched, present)))) {
    touched.partial = touched.partial || (touched.after.node.is_leaf() && present.is_leaf());
    touched.slot = ++slots_;
    touched.before = {present};
    if (present.is_leaf()) TRY(keep(path, replaced(touched.slot), in_place && present.links == 1));
  }
  touched.after = {};
  touched.settled = false;
  log_.note(std::move(touched));
  return {};
}

void UndoKeeper::note_left(const std::string& path, const storage::Node& node, const std::string& content) {
  Touched touched = *log_.find(path);
  const storage::Node& before = touched.before.node;
  const bool is_back =
      node.same_version(before) &&
      (!node.is_leaf() ||
       (node.inode == before.inode &&
        (node.changed == before.changed || node.inode == node_at(replaced(touched.slot)).inode)));
  if (is_back) {
    const std::string needless = before.is_leaf() ? replaced(touched.slot) : "";
    log_.note(Touched{.path = path, .settled = true});
    if (!needless.empty() && log_.flush()) ::unlink(needless.c_str());
    return;
  }
  touched.after = {node};
  touched.settled = true;
  // Without the run's own version a later edit by the user is only left alone, and not merged.
  if (node.type == storage::NodeType::file && is_index_of_git(path)) {
    std::ignore = keep(path, base(touched.slot), false);
  } else if (before.type == storage::NodeType::file && node.type == storage::NodeType::file &&
             node.size <= max_live_base && !path.contains("/.git/")) {
    const Result<std::string> text = read_file(content, max_live_base);
    if (text && !text->contains('\0') && make_folders(parent_path(base(0))) &&
        write_file(base(touched.slot), *text, 0600, Durability::cached))
      touched.after.digest = sha256_hex(*text);
  }
  log_.note(std::move(touched));
}

void UndoKeeper::leave(const std::string& path) {
  const Touched* touched = log_.find(path);
  if (touched == nullptr || touched->settled) return;
  storage::Node node = node_at(path);
  if (node.type == storage::NodeType::other) node = {};
  if (node.is_leaf() && node.links > 1) names_[node.inode].insert(path);
  const auto writer = node.type == storage::NodeType::file ? writers_.find(node.inode) : writers_.end();
  if (writer == writers_.end()) return note_left(path, node, path);
  writer->second.paths.insert(path);
  being_written_[path] = node.inode;
}

Status UndoKeeper::carry_out(const std::vector<std::string>& paths, const Status& ready,
                             const std::function<Status()>& step) {
  Status done = ready ? log_.flush() : ready;
  if (done) done = step();
  for (const std::string& path : paths) leave(path);
  std::ignore = log_.flush();
  return done;
}

Status UndoKeeper::change(const std::vector<std::string>& paths, const std::function<Status()>& step) {
  for (std::size_t at = 0; at < paths.size(); ++at) {
    if (const Status kept = touch(paths[at], false); !kept)
      return carry_out({paths.begin(), paths.begin() + static_cast<std::ptrdiff_t>(at)}, kept, step);
  }
  return carry_out(paths, {}, step);
}

Status UndoKeeper::rewrite(const std::string& path, const std::function<Status()>& step,
                           const std::string& also) {
  const storage::Node node = node_at(path);
  std::vector<std::string> paths = {path};
  bool is_shared = node.is_leaf() && node.links > 1;
  if (const auto known = names_.find(node.inode); is_shared && known != names_.end()) {
    std::erase_if(known->second, [&](const std::string& name) {
      return node_at(name).inode != node.inode || log_.find(name) == nullptr;
    });
    is_shared = known->second.size() != node.links || !known->second.contains(path);
    if (!is_shared) paths.assign(known->second.begin(), known->second.end());
  }
  Status ready;
  std::vector<std::string> touched;
  if (!also.empty()) paths.push_back(also);
  for (const std::string& one : paths) {
    if (ready = touch(one, true); !ready) break;
    touched.push_back(one);
  }
  return carry_out(touched, ready, [&]() -> Status {
    if (is_shared) TRY(put_copy(path, path));
    return step();
  });
}

Status UndoKeeper::put_copy(const std::string& source, const std::string& path) {
  const Entry target = TRY(Entry::reach(path));
  const std::string draft = stage_ + "/draft";
  TRY(copy_entry(source, draft));
  if (::renameat(AT_FDCWD, draft.c_str(), target.at(), target.text()) == 0) return {};
  const int error = errno;
  ::unlink(draft.c_str());
  if (error != EXDEV) return call_fails(error);
  const std::string beside = join_path(parent_path(path), scratch_);
  return change({beside}, [&]() -> Status {
    TRY(copy_entry(source, beside));
    const Status moved = outcome_of(::renameat(target.at(), scratch_.c_str(), target.at(), target.text()));
    if (!moved) ::unlinkat(target.at(), scratch_.c_str(), 0);
    return moved;
  });
}

Status UndoKeeper::publish(const std::string& source, const std::string& path) {
  return change({path}, [&] { return put_copy(source, path); });
}

void UndoKeeper::note_writer(int file) {
  struct stat status{};
  if (::fstat(file, &status) != 0 || writers_.contains(status.st_ino)) return;
  const std::string path = descriptor_path(file);
  Writer& writer = writers_[status.st_ino];
  writer.file.reset(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  // One that cannot be read cannot be asked about its writers either, and waits for the end.
  if (!writer.file) writer.file.reset(::open(path.c_str(), O_PATH | O_CLOEXEC));
  if (writers_.size() <= most_writers_watched)
    writer.watch = ::inotify_add_watch(closings_.get(), path.c_str(), IN_CLOSE_WRITE);
}

UndoKeeper::Writers::iterator UndoKeeper::close(Writers::iterator writer) {
  struct stat status{};
  const bool is_known = ::fstat(writer->second.file.get(), &status) == 0;
  for (const std::string& path : writer->second.paths) {
    const auto open = being_written_.find(path);
    if (open == being_written_.end() || open->second != writer->first) continue;
    being_written_.erase(open);
    note_left(path, is_known ? storage::Node::from(status) : node_at(path),
              descriptor_path(writer->second.file.get()));
  }
  if (writer->second.watch >= 0) ::inotify_rm_watch(closings_.get(), writer->second.watch);
  return writers_.erase(writer);
}

void UndoKeeper::settle(bool all) {
  std::array<char, 4096> events{};
  const bool was_told = ::read(closings_.get(), events.data(), events.size()) > 0;
  for (auto next = writers_.begin(); next != writers_.end();) {
    Writer& writer = next->second;
    const bool may_be_closed = was_told && writer.watch >= 0;
    if (!all && !may_be_closed && !writer.next.passed()) {
      ++next;
      continue;
    }
    std::optional<bool> is_open = all ? false : has_writer(writer.file.get());
    // The kernel tells of a closing a moment before it is complete.
    for (int tries = 0; may_be_closed && is_open == true && tries < 3; ++tries) {
      std::this_thread::yield();
      is_open = has_writer(writer.file.get());
    }
    // Where the file system cannot tell, a file that nobody has written to for a while counts as closed.
    struct stat status{};
    if (is_open ? !*is_open
                : ::fstat(writer.file.get(), &status) != 0 ||
                      from_millis(status.st_ctime * 1000) + std::chrono::seconds(5) < now()) {
      next = close(next);
      continue;
    }
    writer.wait = may_be_closed ? Millis(1) : std::min(2 * writer.wait, longest_look_away);
    writer.next = Deadline(writer.wait);
    ++next;
  }
  std::ignore = log_.flush();
  if (!writers_.empty()) log_.beat();
}

void UndoKeeper::settle_closed() {
  if (!writers_.empty() && writers_.size() <= most_writers_watched && wait_readable(closings(), Millis(0)))
    settle();
}

std::optional<Millis> UndoKeeper::patience() const {
  if (writers_.empty()) return std::nullopt;
  Millis least = longest_look_away;
  for (const auto& [inode, writer] : writers_)
    least = std::min(least, std::max(writer.next.remaining() + Millis(1), writer.wait / 2));
  return least;
}

}  // namespace cofferdam::workspace
