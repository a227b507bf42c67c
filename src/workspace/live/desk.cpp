#include "workspace/live/desk.hpp"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <charconv>
#include <thread>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/plan/identity.hpp"

namespace cofferdam::workspace {
namespace {

using sandbox::protocol::answer_call;
using sandbox::protocol::pass_call;

/// A thread's id can be used again, and a call of `umask` takes effect only after we have let it pass.
constexpr Millis time_a_caller_is_known{20};
constexpr Millis pause_before_judging_again{20};
constexpr Millis pause_for_a_save{50};
constexpr int most_pauses_for_a_save = 200;

std::string_view field_of_status(std::string_view status, std::string_view name) {
  const std::size_t start = status.find(name);
  return start == std::string_view::npos
             ? ""
             : trim(status.substr(start + name.size(), status.find('\n', start + 1) - start - name.size()));
}

}  // namespace

class Desk::Turn {
 public:
  explicit Turn(Desk& desk) : lock_(desk.mutex_), file_(desk.terms_.turns.get()) { ::flock(file_, LOCK_EX); }
  Turn(const Turn&) = delete;
  ~Turn() { ::flock(file_, LOCK_UN); }

 private:
  std::lock_guard<std::mutex> lock_;
  int file_;
};

Desk::Desk(Terms terms, LiveLog log, std::future<Result<Survey>> survey)
    : terms_(std::move(terms)),
      log_(std::move(log)),
      survey_(std::move(survey)),
      keeper_(terms_.stage, terms_.header, log_, git_),
      hold_(terms_.stage, terms_.header, log_, terms_.inside, terms_.tell),
      alarm_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      commands_(std::move(terms_.command_log)) {
  // Since Linux 6.6: a caller and we then take turns on one processor, without waking another.
  constexpr unsigned long set_flags = SECCOMP_IOW(4, __u64);
  ::ioctl(listener(), set_flags, 1UL);
}

/// A run that only reads never waits for the survey.
Status Desk::wake() {
  if (survey_.valid()) {
    const Result<Survey> survey = survey_.get();
    if (!survey)
      terms_.tell("the workspace stays read-only, since it cannot be examined: " + survey.error().message);
    if (survey)
      warden_.emplace(terms_.header, terms_.stage, *survey, log_, hold_, keeper_, git_, terms_.tell);
    if (survey) edits_.emplace(terms_.header, *warden_, hold_, keeper_);
  }
  if (!edits_) return call_fails(EROFS);
  keeper_.settle_closed();
  warden_->follow_git_config();
  warden_->reconsider();
  return {};
}

std::optional<Found> Desk::find(pid_t caller, const CallersPath& path) const {
  std::optional<Found> found = look_up(terms_.inside.root.get(), caller, path);
  if (found && !terms_.alias.empty() && is_within(found->path, terms_.alias))
    found->path =
        normalise_path(join_path(terms_.header.roots.front(), relative_path(found->path, terms_.alias)));
  if (!found || std::ranges::none_of(terms_.header.roots,
                                     [&](const std::string& root) { return is_within(found->path, root); }))
    return std::nullopt;
  for (std::string at = terms_.foreign.empty() ? "" : lower(found->path); at.size() > 1;
       at = parent_path(at)) {
    if (terms_.foreign.contains(at)) return std::nullopt;
  }
  return found;
}

/// Whatever name a hidden file is reached by, what the run sees there is not what the host has.
bool Desk::is_the_hosts(const Found& found) const {
  if (found.is_covered && !hold_.touches(found.path)) return false;
  if (!found.is_named || std::ranges::count(terms_.header.roots, found.path) > 0) return true;
  const std::optional<struct stat> folder = status_of(parent_path(found.path));
  return folder && folder->st_dev == found.folders_device;
}

bool Desk::holds_a_mount(const std::string& path) const {
  const std::string folded = lower(path);
  const auto below = terms_.foreign.lower_bound(folded + "/");
  return below != terms_.foreign.end() && is_within(*below, folded);
}

const Desk::Caller& Desk::caller_of(pid_t thread) {
  if (masks_changed_.exchange(false) || callers_.size() > 1000) callers_.clear();
  Caller& caller = callers_[thread];
  if (!caller.known_until.passed()) return caller;
  const std::string status = read_file(fmt::format("/proc/{}/status", thread)).value_or("");
  const std::string_view mask = field_of_status(status, "\nUmask:");
  caller = {077, static_cast<pid_t>(parse_int(field_of_status(status, "\nTgid:")).value_or(0)),
            Deadline(time_a_caller_is_known)};
  std::from_chars(mask.data(), mask.data() + mask.size(), caller.mask, 8);
  return caller;
}

Status Desk::bind(const Caller& caller, int socket, const std::string& path) {
  const Fd process(static_cast<int>(::syscall(SYS_pidfd_open, caller.process, 0)));
  const Fd ours(static_cast<int>(::syscall(SYS_pidfd_getfd, process.get(), socket, 0)));
  if (!ours) return call_fails(errno);
  const Status bound = edits_->make_leaf(path, storage::NodeType::other, [&](const Entry& entry) {
    sockaddr_un address{.sun_family = AF_UNIX};
    entry.name.copy(address.sun_path, sizeof address.sun_path);
    const bool is_ready = ::fchmod(ours.get(), 0777 & ~caller.mask) == 0 && ::fchdir(entry.at()) == 0;
    return is_ready ? ::bind(ours.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) : -1;
  });
  return !bound && bound.error().code == EEXIST ? call_fails(EADDRINUSE) : bound;
}

Status Desk::change(pid_t caller, const Call& call, const std::string& path, const std::string& second) {
  using Kind = Call::Kind;
  const auto masked = [&] { return call.mode & 07777 & ~caller_of(caller).mask; };
  switch (call.kind) {
    case Kind::make_folder:
      return edits_->make_folder(path, masked());
    case Kind::make_node:
      if (S_ISREG(call.mode) || (call.mode & S_IFMT) == 0) {
        TRY(edits_->open(path, O_WRONLY | O_CREAT | O_EXCL, masked()));
        return {};
      }
      if (!S_ISFIFO(call.mode)) return call_fails(EPERM);
      return edits_->make_leaf(path, storage::NodeType::pipe, [&](const Entry& entry) {
        return ::mkfifoat(entry.at(), entry.text(), masked() & 0777);
      });
    case Kind::make_link:
      if (call.second.text == stand_in_target) return call_fails(EPERM);
      return edits_->make_leaf(path, storage::NodeType::link, [&](const Entry& entry) {
        return ::symlinkat(call.second.text.c_str(), entry.at(), entry.text());
      });
    case Kind::link:
      return edits_->link(path, second);
    case Kind::unlink:
      return edits_->remove(path, false);
    case Kind::remove_folder:
      return holds_a_mount(path) ? call_fails(ENOTEMPTY) : edits_->remove(path, true);
    case Kind::rename:
      // A hidden file that was carried along would be in plain sight in the next run.
      return holds_a_mount(path) || holds_a_mount(second) ? call_fails(EBUSY)
                                                          : edits_->rename(path, second, call.flags);
    case Kind::set_mode:
      return edits_->set_mode(path, call.mode);
    case Kind::set_owner: {
      const sandbox::Identity identity = sandbox::Identity::current();
      if (!hold_.node(path).exists()) return call_fails(ENOENT);
      const bool is_same = (call.numbers[0] == -1 || call.numbers[0] == identity.user) &&
                           (call.numbers[1] == -1 || call.numbers[1] == identity.group);
      return is_same ? Status() : call_fails(EPERM);
    }
    case Kind::set_times:
      return edits_->set_times(path, call.times ? call.times->data() : nullptr);
    case Kind::truncate:
      return edits_->truncate(path, call.numbers[0]);
    case Kind::access:
      return edits_->check_access(path, static_cast<int>(call.mode));
    case Kind::bind:
      return bind(caller_of(caller), call.flags, path);
    default:
      return call_fails(EOPNOTSUPP);
  }
}

Result<std::optional<Fd>> Desk::carry_out(pid_t caller, const Call& call, const Found& found,
                                          const std::string& second) {
  TRY(wake());
  if (call.kind != Call::Kind::open) {
    TRY(change(caller, call, found.path, second));
    return Fd();
  }
  // Programs fall back from both.
  if ((call.flags & O_TMPFILE) == O_TMPFILE) return call_fails(EOPNOTSUPP);
  if (call.numbers[0] != 0) return call_fails(ENOSYS);
  if ((call.flags & O_DIRECTORY) != 0 || call.path.text.ends_with('/')) return std::nullopt;
  Fd file = TRY(edits_->open(found.path, call.flags,
                             (call.flags & O_CREAT) != 0 ? call.mode & ~caller_of(caller).mask : 0));
  return file ? std::optional(std::move(file)) : std::nullopt;
}

void Desk::hand_over(std::uint64_t id, Fd file, int flags) {
  const std::shared_lock lock(handing_);
  seccomp_notif_addfd order{.id = id,
                            .flags = SECCOMP_ADDFD_FLAG_SEND,
                            .srcfd = static_cast<std::uint32_t>(file.get()),
                            .newfd_flags = static_cast<std::uint32_t>(flags & O_CLOEXEC)};
  if (::ioctl(listener(), SECCOMP_IOCTL_NOTIF_ADDFD, &order) < 0) answer_call(listener(), id, errno);
  file.reset();
}

void Desk::answer(const seccomp_notif& notice, int tries) {
  using Kind = Call::Kind;
  const auto caller = static_cast<pid_t>(notice.pid);
  if (notice.data.nr == SYS_umask) masks_changed_ = true;
  if (sandbox::protocol::CommandLog::is_start(notice)) {
    const std::scoped_lock lock(noting_, handing_);
    commands_.note(notice);
  }
  const std::optional<Call> call = Call::read(notice);
  std::optional<Found> found = call ? find(caller, call->path) : std::nullopt;
  const bool has_two = found && (call->kind == Kind::link || call->kind == Kind::rename);
  const std::optional<Found> second = has_two ? find(caller, call->second) : found;
  if (found && !found->is_named && call->kind != Kind::access && call->kind != Kind::set_times &&
      call->kind != Kind::set_mode && call->kind != Kind::set_owner && call->kind != Kind::set_attribute &&
      call->kind != Kind::open)
    found.reset();
  // If the kernel were left to say so, the folder could be there by then, and the answer would be EROFS.
  if (found && second && (found->lacks_folder || second->lacks_folder))
    return answer_call(listener(), notice.id, ENOENT);
  // npm asks for the folder of each file twice.
  if (found && found->is_folder && call->kind == Kind::make_folder && !hold_.has_had_removals())
    return answer_call(listener(), notice.id, EEXIST);
  Result<std::optional<Fd>> done;
  if (found && second && (!has_two || second->is_named) &&
      ::ioctl(listener(), SECCOMP_IOCTL_NOTIF_ID_VALID, &notice.id) == 0) {
    const Turn turn(*this);
    if (is_the_hosts(*found) && (!has_two || is_the_hosts(*second)))
      done = carry_out(caller, *call, *found, second->path);
    const bool is_due =
        keeper_.has_writers() && (is_resting_ || next_look_.remaining() > pause_before_judging_again);
    if (is_due || (is_resting_ && warden_ && warden_->is_waiting())) {
      is_resting_ = false;
      next_look_ = Deadline(Millis(0));
      ::eventfd_write(alarm_.get(), 1);
    }
  }
  if (!done) {
    const Error& error = done.error();
    if (error.code == ERESTART) {
      std::this_thread::sleep_for(pause_for_a_save);
      return tries < most_pauses_for_a_save ? answer(notice, tries + 1)
                                            : answer_call(listener(), notice.id, EBUSY);
    }
    if (error.message.contains("`undo`"))
      terms_.tell(
          fmt::format("a write to the workspace was refused, and nothing is lost: {}", error.message));
    return answer_call(listener(), notice.id, error.code != 0 ? error.code : EIO);
  }
  if (*done && **done) return hand_over(notice.id, std::move(**done), call->flags);
  if (*done) return answer_call(listener(), notice.id, 0);
  // By the time that the kernel looks, the descriptor could be one of ours, on the host's own mount.
  if (Call::sets_id_bits(notice.data)) return answer_call(listener(), notice.id, EPERM);
  pass_call(listener(), notice.id);
}

void Desk::serve() {
  for (;;) {
    seccomp_notif notice{};
    if (::ioctl(listener(), SECCOMP_IOCTL_NOTIF_RECV, &notice) == 0) {
      answer(notice);
    } else if (pollfd end{listener(), 0, 0}; ::poll(&end, 1, 0) > 0) {
      return;
    }
  }
}

void Desk::watch_files() {
  for (std::optional<Millis> patience;;) {
    pollfd watched[] = {{alarm_.get(), POLLIN, 0}, {keeper_.closings(), POLLIN, 0}};
    ::poll(watched, 2, patience ? static_cast<int>(patience->count()) : -1);
    eventfd_t ignored = 0;
    ::eventfd_read(alarm_.get(), &ignored);
    const Turn turn(*this);
    keeper_.settle();
    if (warden_) warden_->reconsider();
    patience = keeper_.patience();
    if (warden_ && warden_->is_waiting())
      patience = std::min(patience.value_or(Millis::max()), pause_before_judging_again);
    is_resting_ = !patience;
    next_look_ = Deadline(patience.value_or(Millis(0)));
  }
}

void Desk::close() {
  mutex_.lock();
  ::flock(terms_.turns.get(), LOCK_EX);
  keeper_.settle(true);
  if (warden_) warden_->reconsider();
  remove_stand_ins(log_);
}

}  // namespace cofferdam::workspace
