#include "image/layers/owner.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <pwd.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <array>
#include <csignal>
#include <functional>
#include <variant>
#include "base/library/library.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "base/worker/worker.hpp"
#include "sandbox/plan/mount_plan.hpp"

namespace cofferdam::image {
namespace {

struct UnpackOrder {
  static constexpr std::string_view verb = "unpack";
  using Reply = Unpacked;
  void fields(Shape& /*shape*/) {}
};

struct PackOrder {
  static constexpr std::string_view verb = "pack";
  using Reply = Done;
  void fields(Shape& /*shape*/) {}
};

struct EmptyOrder {
  static constexpr std::string_view verb = "empty";
  using Reply = Done;
  void fields(Shape& /*shape*/) {}
};

struct TakeBackOrder {
  static constexpr std::string_view verb = "take_back";
  using Reply = Done;
  Time since;
  void fields(Shape& shape) { shape.field("since", since); }
};

struct TidyOrder {
  static constexpr std::string_view verb = "tidy";
  using Reply = Done;
  std::vector<std::string> made;
  void fields(Shape& shape) { shape.field("made", made); }
};

/// Calls `visit` for the folder and all in it that has changed since then and is not wholly this process's.
/// False if some folder could not be listed.
bool visit_others_files(int parent, const std::string& name, Time since, std::size_t depth,
                        const std::function<void(int, const char*, const struct stat&)>& visit) {
  struct stat status{};
  if (fstatat(parent, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) return errno == ENOENT;
  const bool is_others = status.st_uid != geteuid() || status.st_gid != getegid();
  if (is_others && Time(std::chrono::seconds(status.st_ctime + 1)) >= since)
    visit(parent, name.c_str(), status);
  if (!S_ISDIR(status.st_mode)) return true;
  const auto folder = open_beneath(parent, name, O_PATH | O_DIRECTORY);
  const auto entries = folder ? list_folder(folder->get()) : Failure(folder.error());
  if (!entries || depth == max_layer_depth) return false;
  bool whole = true;
  for (const FolderEntry& entry : *entries)
    whole = visit_others_files(folder->get(), entry.name, since, depth + 1, visit) && whole;
  return whole;
}

Result<Unpacked> carry_out(const UnpackOrder& /*order*/, int root, std::vector<Fd>& files) {
  return unpack_layer(files.at(0).get(), root);
}

Status carry_out(const PackOrder& /*order*/, int root, std::vector<Fd>& files) {
  return pack_layer(root, files.at(0).get());
}

Status carry_out(const EmptyOrder& /*order*/, int root, std::vector<Fd>& /*files*/) {
  for (const FolderEntry& entry : TRY(list_folder(root))) TRY(remove_tree(root, entry.name));
  return {};
}

Status carry_out(const TakeBackOrder& order, int root, std::vector<Fd>& /*files*/) {
  visit_others_files(root, ".", order.since, 0, [](int folder, const char* name, const struct stat& status) {
    // The caller's other groups have no id here and show as this one. The files of the host's other users
    // cannot be taken.
    constexpr gid_t unmapped = 65534;
    if (status.st_uid == geteuid() && status.st_gid == unmapped) return;
    [[maybe_unused]] const int taken = fchownat(folder, name, geteuid(), getegid(), AT_SYMLINK_NOFOLLOW);
  });
  return {};
}

/// What a command has put something into stays.
Status carry_out(const TidyOrder& order, int root, std::vector<Fd>& /*files*/) {
  for (const std::string& path : std::vector(order.made.rbegin(), order.made.rend())) {
    const auto parent = open_beneath(root, relative_path(parent_path(path), "/"), O_PATH | O_DIRECTORY);
    if (!parent) continue;
    const int folder = parent->get();
    const std::string name = file_name(path);
    const std::string aside = name + std::string(sandbox::set_aside_suffix);
    struct stat status{};
    const bool is_there = fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;
    if (is_within(read_link(folder, name).value_or(""), sandbox::private_folder)) {
      if (renameat(folder, aside.c_str(), folder, name.c_str()) != 0) unlinkat(folder, name.c_str(), 0);
      continue;
    }
    unlinkat(folder, aside.c_str(), 0);
    if (is_there && S_ISDIR(status.st_mode)) unlinkat(folder, name.c_str(), AT_REMOVEDIR);
    if (is_there && S_ISREG(status.st_mode) && status.st_size == 0) unlinkat(folder, name.c_str(), 0);
  }
  return {};
}

Status serve_layers(const Channel& parent) {
  umask(0);
  const Fd root = TRY(open_file("/", O_PATH | O_DIRECTORY));
  return serve_requests<std::variant<UnpackOrder, PackOrder, EmptyOrder, TakeBackOrder, TidyOrder>>(
      parent, [&](const auto& order, std::vector<Fd>& files) { return carry_out(order, root.get(), files); });
}

Status prepare_layers(std::string_view verb) {
  return verb == UnpackOrder::verb || verb == PackOrder::verb ? load_libraries({Library::archive}) : Status();
}

COFFERDAM_WORKER layer_job{"cofferdam-layer", serve_layers, prepare_layers};

}  // namespace

sandbox::SubordinateIds callers_ids() {
  passwd entry{};
  passwd* found = nullptr;
  std::array<char, 4096> buffer{};
  getpwuid_r(geteuid(), &entry, buffer.data(), buffer.size(), &found);
  return sandbox::SubordinateIds::of_user(found != nullptr ? found->pw_name : std::to_string(geteuid()));
}

std::string key_of(const sandbox::IdMap& ids) {
  if (ids.has_one_user()) return "one";
  return sha256_hex(sandbox::id_map_text(ids.users) + "/" + sandbox::id_map_text(ids.groups)).substr(0, 12);
}

Result<int> Owner::user_namespace() {
  if (namespace_) return namespace_.get();
  const Pipe ready = TRY(make_pipe());
  const auto pid = static_cast<pid_t>(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0));
  if (pid < 0)
    return fail_errno("cannot create the namespace of an image's users; `cofferdam doctor` says why");
  if (pid == 0) {
    // Other threads may have held locks, so the child makes only plain system calls.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_DUMPABLE, 1);
    while (write(ready.write.get(), "", 1) == 1) pause();
    _exit(1);
  }
  const Child holder = TRY(Child::adopt(pid));
  if (!wait_readable(ready.read.get(), std::chrono::minutes(2)))
    return fail("the namespace of an image's users is not ready");
  TRY(sandbox::apply_id_map(pid, ids_));
  namespace_ = TRY(open_file(fmt::format("/proc/{}/ns/user", pid), O_RDONLY));
  return namespace_.get();
}

template <class Request>
Result<typename Request::Reply> Owner::ask(const std::string& folder, const Request& request,
                                           const std::vector<int>& files) {
  const Fd root = TRY(open_file(folder, O_PATH | O_DIRECTORY));
  const int users = TRY(user_namespace());
  const WorkerOptions options{
      .argument = std::string(Request::verb), .user_namespace = users, .owned = root.get()};
  return TRY(Worker::start(layer_job, options))->call(request, files, std::chrono::hours(2));
}

Result<Unpacked> Owner::unpack(const std::string& blob, const std::string& folder) {
  const Fd file = TRY(open_file(blob, O_RDONLY));
  TRY(make_open_folder(folder));
  return ask(folder, UnpackOrder(), {file.get()});
}

Status Owner::pack(const std::string& folder, const std::string& archive) {
  const Fd file = TRY(open_file(archive, O_WRONLY | O_CREAT | O_EXCL));
  TRY(ask(folder, PackOrder(), {file.get()}));
  return {};
}

Status Owner::remove(const std::string& folder) {
  if (remove_tree(folder)) return {};
  TRY(ask(folder, EmptyOrder()));
  return remove_tree(folder);
}

Status Owner::take_back(const std::string& folder, Time since) {
  if (ids_.has_one_user() || !is_folder(folder)) return {};
  bool is_needed = false;
  const Fd top = TRY(open_file(folder, O_PATH | O_DIRECTORY));
  const bool whole = visit_others_files(top.get(), ".", since, 0, [&](auto&&...) { is_needed = true; });
  if (is_needed || !whole) TRY(ask(folder, TakeBackOrder{since}));
  return {};
}

Status Owner::tidy(const std::string& root, const std::vector<std::string>& made) {
  if (!made.empty()) TRY(ask(root, TidyOrder{made}));
  return {};
}

Status make_open_folder(const std::string& path) {
  if (is_folder(path)) return {};
  TRY(make_folders(parent_path(path)));
  TRY(make_folders(path));
  // Another run may have made it too, and given it away already.
  if (chmod(path.c_str(), 0755) != 0 && errno != EPERM)
    return fail_errno("cannot set the mode of {}", printable(path));
  return {};
}

Result<Scratch> Scratch::make(const std::string& area) {
  TRY(make_folders(area));
  const auto lock = [](const std::string& folder) {
    Fd held(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    return held && flock(held.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(held) : Fd();
  };
  // They are removed when this function ends, and so after its turn.
  std::vector<Scratch> abandoned;
  const Fd turn = TRY(lock_file(area + "/lock"));
  for (const FolderEntry& entry : TRY(list_folder(area))) {
    const std::string other = join_path(area, entry.name);
    if (Fd held = entry.type == DT_DIR ? lock(other) : Fd()) abandoned.push_back({other, std::move(held)});
  }
  const std::string path = join_path(area, random_hex(16));
  TRY(make_folders(path));
  Fd held = lock(path);
  if (!held) return fail_errno("cannot lock {}", printable(path));
  return Scratch(path, std::move(held));
}

Scratch::~Scratch() {
  if (lock_ && !remove_tree(path_)) (void)Owner().remove(path_);
}

}  // namespace cofferdam::image
