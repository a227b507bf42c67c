#include "sandbox/gvisor/backend.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <atomic>
#include <csignal>
#include <cstring>
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/text.hpp"
#include "sandbox/native/backend.hpp"
#include "sandbox/plan/id_map.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "sandbox/protocol/messages.hpp"
#include "sandbox/protocol/old_gvisor.hpp"
#include "sandbox/protocol/sockets.hpp"

// cmake/Guest.cmake puts the library between these.
extern "C" const char cofferdam_preload_start[];
extern "C" const char cofferdam_preload_end[];

namespace cofferdam::sandbox {
namespace {

constexpr const char* guest_under_gvisor = "/run/.cofferdam/init";

/// The guest starts with these, and gives up what commands may not have.
constexpr std::array<const char*, 13> guests_capabilities = {
    "CAP_CHOWN",  "CAP_DAC_OVERRIDE", "CAP_FOWNER",  "CAP_FSETID",           "CAP_KILL",
    "CAP_SETGID", "CAP_SETUID",       "CAP_SETPCAP", "CAP_NET_BIND_SERVICE", "CAP_SYS_CHROOT",
    "CAP_MKNOD",  "CAP_AUDIT_WRITE",  "CAP_SETFCAP"};

Json runtime_config(const Spec& spec) {
  const Json all = std::vector<std::string>(guests_capabilities.begin(), guests_capabilities.end());
  Json namespaces = Json::array();
  for (const char* type : {"pid", "ipc", "uts", "mount"}) namespaces.push(Json::object({{"type", type}}));
  // Or gVisor would put a /tmp of its own there, which the host cannot look into.
  const Json scratch = Json::object({{"destination", "/tmp"},
                                     {"type", "bind"},
                                     {"source", "/root/tmp"},
                                     {"options", Json::array({"rbind"})}});
  return Json::object({{"ociVersion", "1.0.0"},
                       {"hostname", spec.hostname},
                       {"root", Json::object({{"path", "/root"}})},
                       {"process", Json::object({{"user", Json::object({{"uid", 0}, {"gid", 0}})},
                                                 {"args", Json::array({guest_under_gvisor})},
                                                 {"cwd", "/"},
                                                 {"env", Json::array({"HOME=/"})},
                                                 {"noNewPrivileges", true},
                                                 {"capabilities", Json::object({{"bounding", all},
                                                                                {"effective", all},
                                                                                {"permitted", all},
                                                                                {"inheritable", all}})}})},
                       {"mounts", spec.image ? Json::array() : Json::array({scratch})},
                       {"linux", Json::object({{"namespaces", namespaces}})}});
}

Status check_fits_gvisor(const Spec& spec) {
  if (spec.limits.processes)
    return bad_input(
        "gVisor cannot limit `processes`; take that out of [limits], or use the native back end");
  if (spec.image && spec.image->setuid)
    return bad_input("gVisor honours no setuid bit, so `sudo` in [sandbox] cannot work; run as root inside");
  return {};
}

/// An older runsc refuses a flag that it does not know, and asking it would take longer than the search.
Result<bool> knows_flag(const std::string& runsc, std::string_view flag) {
  const Fd program = TRY(open_file(runsc, O_RDONLY));
  const auto size = static_cast<std::size_t>(lseek(program.get(), 0, SEEK_END));
  void* bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, program.get(), 0);
  if (bytes == MAP_FAILED) return fail_errno("cannot read {}", printable(runsc));
  const std::string tag = fmt::format("flag:\"{}\"", flag);  // Of its field in runsc's config.
  const bool knows = memmem(bytes, size, tag.data(), tag.size()) != nullptr;
  munmap(bytes, size);
  return knows;
}

class GvisorEnclosure final : public Enclosure {
 public:
  GvisorEnclosure(std::unique_ptr<Enclosure> native, std::string runsc)
      : native_(std::move(native)), runsc_(std::move(runsc)) {}

  Result<Fd> open_socket(const protocol::OpenSocket& kind) override {
    if (!is_sealed_) return native_->open_socket(kind);
    // A child that shares our descriptors enters the network, and puts the socket in the place of this one.
    Fd place = TRY(open_file("/dev/null", O_RDONLY));
    const auto child = static_cast<pid_t>(syscall(SYS_clone, CLONE_FILES | SIGCHLD, 0, 0, 0, 0));
    if (child == 0) {
      if (setns(native_->ended(), CLONE_NEWUSER | CLONE_NEWNET) != 0) _exit(errno);
      const int made = socket(kind.domain, kind.type | SOCK_CLOEXEC, kind.protocol);
      _exit(made >= 0 && dup3(made, place.get(), O_CLOEXEC) >= 0 && close(made) == 0 ? 0 : errno);
    }
    if (child < 0) return fail_errno("cannot open a socket in the sandbox");
    const ExitStatus status = TRY(Child::adopt(child)).wait();
    errno = status.code;
    if (!status.ok()) return fail_errno("cannot open a socket in the sandbox");
    protocol::let_bind_freely(place.get(), kind.domain);
    return place;
  }

  void begin_seal() override { native_->begin_seal(); }

  Result<Sealed> seal() override {
    Sealed sealed = TRY(native_->seal());
    is_sealed_ = true;
    sealed.applied.kernel = runsc_;
    return sealed;
  }

  Status add_files(const std::vector<File>& files) override { return native_->add_files(files); }
  void kill() override { native_->kill(); }
  [[nodiscard]] pid_t pid() const override { return native_->pid(); }
  [[nodiscard]] int ended() const override { return native_->ended(); }
  Result<std::uint64_t> disk_used() override { return native_->disk_used(); }
  [[nodiscard]] std::string limit_met() const override { return native_->limit_met(); }

 private:
  std::unique_ptr<Enclosure> native_;
  std::string runsc_;
  std::atomic<bool> is_sealed_ = false;
};

}  // namespace

Result<std::unique_ptr<Enclosure>> GvisorBackend::launch(const Spec& spec) const {
  if (!runsc_)
    return bad_input("the back end `gvisor` needs the program `runsc`; install the package of that name");
  TRY(check_fits_gvisor(spec));
  Spec whole = spec;
  whole.files.push_back({guest_under_gvisor, std::string(guest_program()), 0555});
  whole.files.push_back(
      {protocol::preload_library, {&cofferdam_preload_start[0], &cofferdam_preload_end[0]}, 0555});
  // With files shared, no write waits in gVisor's cache, where a kill would lose it.
  whole.launcher = Launcher{TRY(real_path(*runsc_)),
                            {"runsc", "--root=/state", "--network=host", "--ignore-cgroups",
                             "--file-access=shared", "--overlay2=none", "run", "--bundle=/", "run"},
                            {{"/config.json", runtime_config(spec).dump()}}};
  // With it, files would be renamed and removed from a namespace in which our mounts hold nothing in place.
  std::vector<std::string>& words = whole.launcher->words;
  if (TRY(knows_flag(whole.launcher->program, "directfs")))
    words.insert(words.begin() + 1, "--directfs=false");
  std::unique_ptr<Enclosure> native = TRY(NativeBackend().launch(whole));
  return std::make_unique<GvisorEnclosure>(std::move(native), whole.launcher->program);
}

}  // namespace cofferdam::sandbox
