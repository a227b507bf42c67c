#include "sandbox/sandbox.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <mutex>
#include <set>

#include <linux/capability.h>
#include <linux/magic.h>
#include <sys/statfs.h>
#include <termios.h>
#include <future>
#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "net/sockets.hpp"
#include "sandbox/plan/id_map.hpp"
#include "sandbox/plan/identity.hpp"
#include "sandbox/protocol/command_log.hpp"
#include "sandbox/protocol/messages.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr Millis guest_patience(120'000);
/// For the rest of a message that has begun to arrive.
constexpr Millis message_patience(10'000);
constexpr std::size_t max_guest_message = std::size_t{1} << 20;
constexpr std::size_t max_guest_text = 1000;

void send_signal(const Channel& command, const protocol::Signal& order) {
  // It may have ended already; and a guest that does not read must not hold us up.
  pollfd writable{command.fd(), POLLOUT, 0};
  if (poll(&writable, 1, 0) == 1) (void)post(command, order);
}

bool has_socket_option(int socket, int option, int wanted) {
  int value = -1;
  socklen_t size = sizeof value;
  return getsockopt(socket, SOL_SOCKET, option, &value, &size) == 0 && value == wanted;
}

/// The guest's own terminal does the editing and the echo, so the host's only passes bytes.
std::optional<protocol::RelayedTerminal> hand_terminal_over(const Command& command) {
  termios modes{};
  winsize size{};
  if (tcgetattr(command.terminal, &modes) != 0 || ioctl(command.terminal, TIOCGWINSZ, &size) != 0)
    return std::nullopt;
  protocol::RelayedTerminal relayed{size.ws_row, size.ws_col, {}, (modes.c_oflag & OPOST) != 0};
  for (int stream = 0; stream < 3; ++stream) {
    if (command.stdio.at(stream) == command.terminal) relayed.streams.push_back(stream);
  }
  cfmakeraw(&modes);
  tcsetattr(command.terminal, TCSANOW, &modes);
  return relayed;
}

/// A pipe has no name by which others could reach it.
void open_pipe_to_all(int fd) {
  struct statfs system{};
  if (fstatfs(fd, &system) == 0 && system.f_type == PIPEFS_MAGIC) fchmod(fd, 0666);
}

bool is_terminal_master(int fd) {
  struct stat status{};
  return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) && status.st_rdev == makedev(5, 2);
}

}  // namespace

struct Sandbox::State {
  std::unique_ptr<Enclosure> enclosure;
  BreachHandler on_breach;
  protocol::Greet terms;
  Limits limits;
  Sealed sealed;
  Fd listener;
  Fd command_log;
  std::atomic<bool> commands_started = false;
  std::future<void> dropping;
  std::mutex asking;
  std::mutex holding;
  std::set<Hold> holds;
  std::mutex listing;
  std::vector<std::weak_ptr<const Channel>> commands;

  Failure breach(const Error& cause) const {
    enclosure->kill();
    const Failure failure =
        fail("the sandbox's guest misbehaved: {}", printable(cause.message, max_guest_text));
    if (on_breach) on_breach(failure.error());
    return failure;
  }

  template <class Request>
  Result<Received<typename Request::Reply>> ask(const Request& request, const std::vector<int>& given = {},
                                                const std::function<void()>& meanwhile = nullptr) {
    std::unique_lock lock(asking);
    if (!sealed.root) return fail("the sandbox is not sealed yet");
    if (const Status sent = post(sealed.guest, request, given); !sent)
      return sent.error().code == EPIPE ? fail("the sandbox has ended") : Failure(sent.error());
    if (meanwhile) meanwhile();
    auto message = sealed.guest.receive(guest_patience);
    lock.unlock();
    if (!message)
      return message.error().code == EPIPE ? fail("the sandbox has ended") : breach(message.error());
    auto reply = decode_message<typename Request::Reply>(Channel::open_reply(std::move(*message)));
    if (reply) return reply;
    if (reply.error().code == EBADMSG) return breach(reply.error());
    return Failure(
        Error{printable(reply.error().message, max_guest_text), reply.error().fault, reply.error().code});
  }

  template <class Request>
  Result<Fd> ask_for(const Request& request, const std::function<bool(int)>& fits) {
    std::vector<Fd> descriptors = TRY(ask(request)).descriptors;
    if (descriptors.size() == 1 && fits(descriptors[0].get())) return std::move(descriptors[0]);
    return breach(Error{fmt::format("it answered \"{}\" with the wrong descriptors", Request::verb)});
  }

  template <class Request>
  Result<Process> follow(const Request& request, std::vector<int> given) {
    commands_started = true;
    auto [ours, theirs] = TRY(Channel::make_pair());
    ours.limit_messages(max_guest_message);
    given.insert(given.begin(), theirs.fd());
    TRY(ask(request, given));
    auto channel = std::make_shared<const Channel>(std::move(ours));
    const std::lock_guard lock(listing);
    std::erase_if(commands, [](const auto& command) { return command.expired(); });
    commands.push_back(channel);
    return Process(std::move(channel), [this](const Error& cause) { (void)breach(cause); });
  }

  Status hold(Hold why, bool held) {
    const std::lock_guard lock(holding);
    if (held) {
      holds.insert(why);
    } else {
      holds.erase(why);
    }
    TRY(ask(protocol::Freeze{!holds.empty()}));
    return {};
  }
};

std::optional<ExitStatus> Process::next() {
  using Next = std::optional<ExitStatus>;
  wait_readable(fd(), std::nullopt);
  const auto progress = take<protocol::Progress>(*channel_, message_patience);
  if (!progress) {
    if (progress.error().code != EPIPE) on_breach_(progress.error());
    return ExitStatus{.signal = SIGKILL};
  }
  return std::visit(Overloaded{[](const protocol::Stopped&) { return Next(); },
                               [&](const protocol::Failed& failed) {
                                 failure_ = {printable(failed.message, max_guest_text), Fault::refused,
                                             failed.code};
                                 return Next();
                               },
                               [](const protocol::Exited& end) { return Next({end.code, end.signal}); }},
                    progress->body);
}

ExitStatus Process::wait() {
  while (true) {
    if (const auto status = next()) return *status;
  }
}

void Process::signal(int number) const {
  signal(protocol::Signal{static_cast<std::uint8_t>(number)});
}

void Process::signal(const protocol::Signal& order) const {
  send_signal(*channel_, order);
}

Sandbox::Sandbox(std::unique_ptr<State> state) : state_(std::move(state)) {}
Sandbox::Sandbox(Sandbox&&) noexcept = default;
Sandbox::~Sandbox() = default;

Result<Sandbox> Sandbox::launch(const Backend& backend, const Spec& spec, BreachHandler on_breach) {
  auto state = std::make_unique<State>();
  state->enclosure = TRY(backend.launch(spec));
  state->on_breach = std::move(on_breach);
  state->limits = spec.limits;
  const auto has = [&](MountKind kind) { return std::ranges::count(spec.mounts, kind, &Mount::kind) > 0; };
  state->terms = {.directory = spec.directory,
                  .variables = assignments(spec.variables),
                  .mend_renames = has(MountKind::staged) && !has(MountKind::mediated),
                  .report_writes = has(MountKind::mediated)};
  if (has(MountKind::staged) || has(MountKind::mediated))
    state->command_log = TRY(protocol::make_command_log());
  if (backend.has_own_kernel()) {
    const Identity identity = spec.image ? Identity() : Identity::current();
    const std::uint64_t kept = !spec.layers.drop_capabilities ? ~0U
                               : spec.image                   ? capabilities_inside & ~(1U << CAP_NET_RAW)
                                                              : 0;
    state->terms.confinement = {identity.user, identity.group, kept, spec.layers.seccomp};
    state->terms.mend_renames = false;
    state->command_log.reset();
  }
  if (spec.image) {
    state->terms.user = spec.image->user;
    const auto home = spec.variables.find("HOME");
    state->terms.home_is_fixed = home != spec.variables.end() && home->second != spec.home;
  }
  return Sandbox(std::move(state));
}

Result<Fd> Sandbox::open_socket(int domain, int type, int protocol) {
  const protocol::OpenSocket kind{domain, type, protocol};
  if (const std::lock_guard lock(state_->asking); !state_->sealed.root || state_->terms.confinement)
    return state_->enclosure->open_socket(kind);
  return state_->ask_for(kind, [&](int fd) {
    return has_socket_option(fd, SO_DOMAIN, domain) &&
           has_socket_option(fd, SO_TYPE, type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC));
  });
}

Status Sandbox::add_files(const std::vector<File>& files) {
  const std::lock_guard lock(state_->asking);
  if (state_->sealed.root) return fail("the sandbox is sealed already");
  return state_->enclosure->add_files(files);
}

void Sandbox::begin_seal() {
  const std::lock_guard lock(state_->asking);
  if (!state_->sealed.root) state_->enclosure->begin_seal();
}

Result<Applied> Sandbox::seal() {
  {
    const std::lock_guard lock(state_->asking);
    if (state_->sealed.root) return fail("the sandbox is sealed already");
    state_->sealed = TRY(state_->enclosure->seal());
    state_->sealed.guest.limit_messages(max_guest_message);
  }
  protocol::Greet& terms = state_->terms;
  if (applied().memory_by == "rlimit") terms.memory_rlimit = state_->limits.memory;
  if (applied().processes_by == "rlimit") terms.process_rlimit = state_->limits.processes;
  auto answered =
      state_->ask(terms, terms.mend_renames ? std::vector{state_->command_log.get()} : std::vector<int>());
  if (!answered && state_->sealed.errors) {
    const std::string said = read_file(descriptor_path(state_->sealed.errors.get())).value_or("");
    if (!said.empty()) answered.error().message += ": " + printable(trim(said), max_guest_text);
  }
  auto greeted = TRY(std::move(answered));
  if (!greeted.descriptors.empty()) state_->listener = std::move(greeted.descriptors[0]);
  if (const int version = greeted.body.version; version != protocol::version)
    return state_->breach(Error{fmt::format("it speaks version {} of the protocol", version)});
  return applied();
}

Result<protocol::Observations> Sandbox::probe(const protocol::Probe& probe,
                                              const std::function<void()>& meanwhile) {
  if (state_->commands_started) return refuse("a command has started, so the guest's word proves nothing");
  auto seen = state_->ask(probe, {}, meanwhile);
  if (!seen) return Failure(seen.error().within("the probe inside gave no answer"));
  return std::move(seen->body);
}

Result<Fd> Sandbox::connect(const protocol::Connect& order) {
  if (state_->terms.confinement) {
    const auto address = net::SocketAddress::numeric(order.address, order.port);
    if (!address) return fail("{} is no address", order.address);
    return net::connect_with(TRY(open_socket(address->family(), SOCK_STREAM | SOCK_NONBLOCK, 0)), *address,
                             order.timeout);
  }
  return state_->ask_for(order, [](int fd) { return has_socket_option(fd, SO_PROTOCOL, IPPROTO_TCP); });
}

Result<Terminal> Sandbox::open_terminal() {
  Terminal terminal{TRY(state_->terms.confinement
                            ? open_beneath(root(), "dev/pts/ptmx", O_RDWR | O_NOCTTY)
                            : state_->ask_for(protocol::OpenTerminal(), is_terminal_master))};
  if (unlockpt(terminal.master.get()) == 0)
    terminal.slave.reset(ioctl(terminal.master.get(), TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (!terminal.slave) return fail_errno("cannot open a terminal in the sandbox");
  return terminal;
}

Result<Process> Sandbox::start(const Command& command) {
  // The sandbox's own, whose mount is read-only: through the host's, root could change the device's mode.
  const Fd null = TRY(open_beneath(root(), "dev/null", O_RDWR));
  std::vector<int> descriptors;
  descriptors.reserve(command.stdio.size());
  for (const int stream : command.stdio) descriptors.push_back(stream < 0 ? null.get() : stream);
  // For an image's other users to reopen them. The guest does that, but not from under a second kernel.
  if (state_->terms.confinement && !state_->terms.user.empty())
    std::ranges::for_each(descriptors, open_pipe_to_all);
  if (command.terminal >= 0) descriptors.push_back(command.terminal);
  return state_->follow(
      protocol::Start{command.words, assignments(command.variables), command.directory, command.user,
                      state_->terms.confinement ? hand_terminal_over(command) : std::nullopt},
      std::move(descriptors));
}

Result<Process> Sandbox::transfer(const protocol::Transfer& order, int content) {
  return state_->follow(order, {content});
}

Result<Mediation> Sandbox::take_mediation() {
  if (!state_->listener) return fail("the guest gave no listener");
  return Mediation{std::move(state_->listener), TRY(duplicate(root())),
                   TRY(duplicate(state_->sealed.mounts.get())), TRY(duplicate(state_->command_log.get()))};
}

std::optional<protocol::CommandsSeen> Sandbox::commands_seen() const {
  if (!state_->command_log) return std::nullopt;
  return protocol::read_command_log(state_->command_log.get());
}

bool Sandbox::signal_commands(int number) {
  const std::lock_guard lock(state_->listing);
  bool any = false;
  for (const auto& command : state_->commands) {
    const auto channel = command.lock();
    if (channel) send_signal(*channel, {static_cast<std::uint8_t>(number)});
    any = any || channel;
  }
  return any;
}

bool Sandbox::is_frozen() const {
  const std::lock_guard lock(state_->holding);
  return !state_->holds.empty();
}

Status Sandbox::freeze(Hold why) {
  return state_->hold(why, true);
}

Status Sandbox::thaw(Hold why) {
  return state_->hold(why, false);
}

void Sandbox::end() {
  state_->enclosure->kill();
  wait_readable(pidfd(), std::nullopt);
}

void Sandbox::drop_mounts() {
  // With no thread to be had, they go with the sandbox.
  state_->dropping = std::async(std::launch::async | std::launch::deferred,
                                [mounts = std::move(state_->sealed.mounts)]() mutable { mounts.reset(); });
}

pid_t Sandbox::pid() const {
  return state_->enclosure->pid();
}

int Sandbox::pidfd() const {
  return state_->enclosure->ended();
}

int Sandbox::root() const {
  return state_->sealed.root.get();
}

Result<std::uint64_t> Sandbox::disk_used() {
  return state_->enclosure->disk_used();
}

std::string Sandbox::limit_met() const {
  return state_->enclosure->limit_met();
}

const Applied& Sandbox::applied() const {
  return state_->sealed.applied;
}

}  // namespace cofferdam::sandbox
