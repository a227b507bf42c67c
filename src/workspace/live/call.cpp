#include "workspace/live/call.hpp"

#include <linux/openat2.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <cstring>
#include <functional>

namespace cofferdam::workspace {
namespace {

using sandbox::protocol::read_callers_bytes;
using CallKind = Call::Kind;

constexpr int sys_fchmodat2 = 452;

class CallReader {
 public:
  explicit CallReader(const seccomp_notif& notice)
      : caller_(static_cast<pid_t>(notice.pid)), data_(notice.data) {}

  std::optional<Call> read() {
    std::optional<Call> call = read_at();
    if (!call) call = read_plain();
    return is_whole_ ? call : std::nullopt;
  }

 private:
  [[nodiscard]] int number(int at) const { return static_cast<int>(data_.args[at]); }
  [[nodiscard]] mode_t mode(int at) const { return static_cast<mode_t>(data_.args[at]); }
  [[nodiscard]] bool follows(int flags_at) const { return (number(flags_at) & AT_SYMLINK_NOFOLLOW) == 0; }

  std::string text(int at, bool may_be_empty = false) {
    const std::optional<std::string> read = sandbox::protocol::read_callers_text(caller_, data_.args[at]);
    is_whole_ = is_whole_ && read && (may_be_empty || !read->empty());
    return read.value_or("");
  }
  CallersPath path(int at, bool follow = false) { return {AT_FDCWD, text(at), follow}; }
  /// A descriptor, and the path in the next argument.
  CallersPath path_at(int at, bool follow = false, int flags = 0) {
    return {number(at), text(at + 1, (flags & AT_EMPTY_PATH) != 0), follow};
  }

  template <class T>
  T copy(int at) {
    T value{};
    is_whole_ = is_whole_ && read_callers_bytes(caller_, data_.args[at], &value, sizeof value);
    return value;
  }

  static std::optional<Call> opening(CallersPath path, int flags, mode_t mode, std::uint64_t rules = 0) {
    if ((flags & O_PATH) != 0 || (flags & (O_ACCMODE | O_CREAT | O_TRUNC)) == 0) return std::nullopt;
    path.follows = (flags & O_NOFOLLOW) == 0 && (flags & (O_CREAT | O_EXCL)) != (O_CREAT | O_EXCL);
    return Call{.kind = CallKind::open,
                .path = std::move(path),
                .flags = flags,
                .mode = mode,
                .numbers = {static_cast<std::int64_t>(rules)}};
  }

  /// The times are two of `T`, or absent for now.
  template <class T, class Convert>
  Call timing(CallersPath path, int at, Convert convert) {
    Call call{CallKind::set_times, std::move(path)};
    if (data_.args[at] == 0) return call;
    const auto given = copy<std::array<T, 2>>(at);
    call.times = std::array<timespec, 2>{convert(given[0]), convert(given[1])};
    return call;
  }

  std::optional<Call> binding() {
    sockaddr_un address{};
    const auto size = static_cast<std::size_t>(number(2));
    if (size > sizeof address || !read_callers_bytes(caller_, data_.args[1], &address, size) ||
        address.sun_family != AF_UNIX || address.sun_path[0] == '\0')
      return std::nullopt;
    return Call{.kind = CallKind::bind,
                .path = {.text = {address.sun_path, ::strnlen(address.sun_path, sizeof address.sun_path)}},
                .flags = number(0)};
  }

  std::optional<Call> read_at() {
    switch (data_.nr) {
      case SYS_openat:
        return opening(path_at(0), number(2), mode(3));
      case SYS_openat2: {
        const auto how = copy<open_how>(2);
        return opening(path_at(0), static_cast<int>(how.flags), static_cast<mode_t>(how.mode), how.resolve);
      }
      case SYS_mkdirat:
        return Call{.kind = CallKind::make_folder, .path = path_at(0), .mode = mode(2)};
      case SYS_mknodat:
        return Call{.kind = CallKind::make_node, .path = path_at(0), .mode = mode(2)};
      case SYS_symlinkat:
        return Call{CallKind::make_link, path_at(1), path(0)};
      case SYS_linkat:
        return Call{CallKind::link, path_at(0, (number(4) & AT_SYMLINK_FOLLOW) != 0), path_at(2)};
      case SYS_unlinkat:
        return Call{(number(2) & AT_REMOVEDIR) != 0 ? CallKind::remove_folder : CallKind::unlink, path_at(0)};
      case SYS_renameat:
        return Call{CallKind::rename, path_at(0), path_at(2)};
      case SYS_renameat2:
        return Call{CallKind::rename, path_at(0), path_at(2), number(4)};
      case SYS_fchmod:
        return Call{.kind = CallKind::set_mode, .path = {number(0)}, .mode = mode(1)};
      case SYS_fchmodat:
        return Call{.kind = CallKind::set_mode, .path = path_at(0, true), .mode = mode(2)};
      case sys_fchmodat2:
        return Call{.kind = CallKind::set_mode, .path = path_at(0, follows(3), number(3)), .mode = mode(2)};
      case SYS_fchown:
        return Call{.kind = CallKind::set_owner, .path = {number(0)}, .numbers = {number(1), number(2)}};
      case SYS_fchownat:
        return Call{.kind = CallKind::set_owner,
                    .path = path_at(0, follows(4), number(4)),
                    .numbers = {number(2), number(3)}};
      case SYS_utimensat:
        return timing<timespec>(
            data_.args[1] == 0 ? CallersPath{number(0)} : path_at(0, follows(3), number(3)), 2,
            std::identity());
      case SYS_truncate:
        return Call{.kind = CallKind::truncate,
                    .path = path(0, true),
                    .numbers = {static_cast<std::int64_t>(data_.args[1])}};
      case SYS_setxattr:
      case SYS_removexattr:
        return Call{CallKind::set_attribute, path(0, true)};
      case SYS_lsetxattr:
      case SYS_lremovexattr:
        return Call{CallKind::set_attribute, path(0)};
      case SYS_faccessat:
        return Call{.kind = CallKind::access, .path = path_at(0, true), .mode = mode(2)};
      case SYS_faccessat2:
        return Call{.kind = CallKind::access, .path = path_at(0, follows(3), number(3)), .mode = mode(2)};
      case SYS_bind:
        return binding();
      default:
        return std::nullopt;
    }
  }

  /// The older calls, which arm64 does not have.
  std::optional<Call> read_plain() {
#ifdef SYS_open
    const auto from_micros = [](timeval time) {
      return timespec{time.tv_sec, time.tv_usec % 1'000'000 * 1000};
    };
    switch (data_.nr) {
      case SYS_open:
        return opening(path(0), number(1), mode(2));
      case SYS_creat:
        return opening(path(0), O_WRONLY | O_CREAT | O_TRUNC, mode(1));
      case SYS_mkdir:
        return Call{.kind = CallKind::make_folder, .path = path(0), .mode = mode(1)};
      case SYS_mknod:
        return Call{.kind = CallKind::make_node, .path = path(0), .mode = mode(1)};
      case SYS_symlink:
        return Call{CallKind::make_link, path(1), path(0)};
      case SYS_link:
        return Call{CallKind::link, path(0), path(1)};
      case SYS_unlink:
        return Call{CallKind::unlink, path(0)};
      case SYS_rmdir:
        return Call{CallKind::remove_folder, path(0)};
      case SYS_rename:
        return Call{CallKind::rename, path(0), path(1)};
      case SYS_chmod:
        return Call{.kind = CallKind::set_mode, .path = path(0, true), .mode = mode(1)};
      case SYS_chown:
      case SYS_lchown:
        return Call{.kind = CallKind::set_owner,
                    .path = path(0, data_.nr == SYS_chown),
                    .numbers = {number(1), number(2)}};
      case SYS_utime:
        return timing<time_t>(path(0, true), 1, [](time_t time) { return timespec{time, 0}; });
      case SYS_utimes:
        return timing<timeval>(path(0, true), 1, from_micros);
      case SYS_futimesat:
        return timing<timeval>(data_.args[1] == 0 ? CallersPath{number(0)} : path_at(0, true), 2,
                               from_micros);
      case SYS_access:
        return Call{.kind = CallKind::access, .path = path(0, true), .mode = mode(1)};
      default:
        break;
    }
#endif
    return std::nullopt;
  }

  pid_t caller_;
  const seccomp_data& data_;
  bool is_whole_ = true;
};

}  // namespace

std::optional<Call> Call::read(const seccomp_notif& notice) {
  return CallReader(notice).read();
}

bool Call::sets_id_bits(const seccomp_data& call) {
  bool is_second = call.nr == SYS_fchmod;
#ifdef SYS_chmod
  is_second = is_second || call.nr == SYS_chmod;
#endif
  return (is_second || call.nr == SYS_fchmodat || call.nr == sys_fchmodat2) &&
         (call.args[is_second ? 1 : 2] & (S_ISUID | S_ISGID)) != 0;
}

}  // namespace cofferdam::workspace
