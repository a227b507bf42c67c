#include "base/worker/worker.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <span>

#include "base/library/library.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "base/worker/confinement.hpp"

// The linker defines these for a section, if the program has it.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
[[gnu::weak, gnu::visibility("hidden")]] extern const cofferdam::WorkerJob __start_cofferdam_workers[];
[[gnu::weak, gnu::visibility("hidden")]] extern const cofferdam::WorkerJob __stop_cofferdam_workers[];
}
// NOLINTEND(readability-identifier-naming)

namespace cofferdam {
namespace {

// A worker's command line is: PROGRAM --worker NAME CALLS ARGUMENT.
constexpr const char* worker_flag = "--worker";
constexpr int worker_words = 5;
constexpr int worker_channel_fd = 3;
constexpr int worker_ruleset_fd = 4;
constexpr int worker_namespace_fd = 5;
constexpr int worker_root_fd = 6;
constexpr std::size_t longest_worker_error = 4096;

/// The loader's index, and the folders of the libraries that we run on ourselves.
Calls calls_for(const WorkerOptions& options) {
  if (options.unconfined) return Calls::any;
  if (options.owned >= 0) return Calls::owning;
  if (options.network) return Calls::dialling;
  if (std::ranges::count(options.grants, Access::write, &Grant::access) > 0) return Calls::writing;
  return options.libraries || !options.grants.empty() ? Calls::reading : Calls::working;
}

Result<Fd> ruleset_for(const WorkerOptions& options) {
  const int abi = landlock_abi();
  if (options.unconfined || (abi == 0 && calls_for(options) == Calls::working)) return Fd();
  if (options.owned >= 0) return make_landlock_ruleset({{descriptor_path(options.owned), Access::own}}, abi);
  std::vector<Grant> grants = options.grants;
  if (options.libraries || options.network) {
    for (std::string& path : library_paths()) grants.push_back({std::move(path), Access::read});
  }
  if (options.network) {
    for (const char* name : {"resolv.conf", "hosts", "host.conf", "nsswitch.conf", "gai.conf"})
      grants.push_back({join_path("/etc", name), Access::read});
  }
  return make_landlock_ruleset(grants, abi);
}

/// When the first end of this pipe closes, the kernel kills `worker`. Only we hold the ends, so the worker
/// cannot undo it; and unlike the parent-death signal it does not fire when the starting thread ends.
Result<Pipe> make_lifeline(pid_t worker) {
  Pipe lifeline = TRY(make_pipe());
  for (const int end : {lifeline.read.get(), lifeline.write.get()}) {
    if (fcntl(end, F_SETOWN, worker) != 0 || fcntl(end, F_SETSIG, SIGKILL) != 0 ||
        fcntl(end, F_SETFL, O_ASYNC) != 0) {
      return fail_errno("cannot tie its life to ours");
    }
  }
  return lifeline;
}

Result<std::unique_ptr<Worker>> start_worker(const WorkerJob& job, const WorkerOptions& options) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  const Fd ruleset = TRY(ruleset_for(options));
  ProcessOptions process{.command = {own_program, worker_flag, job.name,
                                     std::to_string(static_cast<int>(calls_for(options))), options.argument},
                         .directory = "/",
                         .descriptors = {-1, -1, -1, theirs.fd()},
                         .own_group = false};
  if (ruleset) process.descriptors.push_back(ruleset.get());
  if (options.owned >= 0)
    process.descriptors.insert(process.descriptors.end(), {options.user_namespace, options.owned});
  Child child = TRY(Child::start(process));
  Pipe lifeline = options.unconfined ? Pipe() : TRY(make_lifeline(child.pid()));
  return std::make_unique<Worker>(job.name, std::move(child), std::move(ours), std::move(lifeline));
}

/// Its ids stay the caller's, so that what it makes on its own account is the caller's.
Status enter_owned_folder() {
  const Fd users(worker_namespace_fd);
  const Fd folder(worker_root_fd);
  if (setns(users.get(), CLONE_NEWUSER) != 0 || fchdir(folder.get()) != 0 || chroot(".") != 0)
    return fail_errno("cannot shut the worker into its folder");
  return {};
}

Status work_on(std::string_view name, std::string_view calls, std::string_view argument,
               const Channel& parent) {
  Fd ruleset(fcntl(worker_ruleset_fd, F_GETFD) >= 0 ? worker_ruleset_fd : -1);
  const std::span<const WorkerJob> jobs(__start_cofferdam_workers, __stop_cofferdam_workers);
  const auto job = std::ranges::find_if(jobs, [&](const WorkerJob& one) { return one.name == name; });
  if (job == jobs.end()) return fail("this program has no worker {}", printable(name, 80));
  // In a session of its own it gets none of the terminal's signals.
  setsid();
  prctl(PR_SET_NAME, job->name);
  (void)std::signal(SIGPIPE, SIG_IGN);
  (void)std::signal(SIGXFSZ, SIG_IGN);
  if (job->prepare != nullptr) TRY(job->prepare(argument));
  const auto allowed = static_cast<Calls>(parse_int(calls).value_or(0));
  if (allowed == Calls::owning) TRY(enter_owned_folder());
  if (const Status confined = confine(allowed, ruleset.get()); !confined)
    return Failure(confined.error().within(fmt::format("cannot confine {}", name)));
  ruleset.reset();
  return job->serve(parent);
}

}  // namespace

Worker::Worker(const char* name, Child child, Channel channel, Pipe lifeline)
    : name_(name), child_(std::move(child)), channel_(std::move(channel)), lifeline_(std::move(lifeline)) {}

Result<std::unique_ptr<Worker>> Worker::start(const WorkerJob& job, const WorkerOptions& options) {
  auto worker = start_worker(job, options);
  if (!worker) return Failure(worker.error().within(fmt::format("cannot start the worker {}", job.name)));
  return worker;
}

Result<Json> Worker::exchange(const Json& request, const std::vector<int>& descriptors,
                              std::optional<Millis> timeout) {
  if (is_lost()) return give_up({});
  // One that has ended may have said why.
  const Status sent = channel_.send(request, descriptors);
  if (!sent && sent.error().code != EPIPE && sent.error().code != ECONNRESET) return Failure(sent.error());
  auto reply = channel_.receive_reply(timeout);
  if (reply) return std::move(reply->body);
  Error error = std::move(reply).error();
  error.message = printable_lines(std::string_view(error.message).substr(0, longest_worker_error));
  if (error.code == EPIPE || error.code == ETIMEDOUT || error.code == EBADMSG) return give_up(error);
  return Failure(std::move(error));
}

Failure Worker::give_up(const Error& cause) {
  const std::lock_guard lock(mutex_);
  if (!loss_) {
    // A process that is on its way out keeps its own status.
    child_.signal(SIGKILL);
    const ExitStatus status = child_.wait();
    loss_ = Error{cause.code == EPIPE ? fmt::format("the worker {} {}", name_, status.describe())
                                      : fmt::format("the worker {} was stopped: {}", name_, cause.message),
                  Fault::no_answer, cause.code};
  }
  return Failure(*loss_);
}

bool Worker::is_lost() const {
  const std::lock_guard lock(mutex_);
  return loss_.has_value();
}

void become_worker_if_asked(int argc, char** argv) {
  if (argc != worker_words || std::string_view(argv[1]) != worker_flag) return;
  const Channel parent{Fd(worker_channel_fd)};
  Status outcome;
  try {
    outcome = work_on(argv[2], argv[3], argv[4], parent);
  } catch (const std::exception& thrown) {
    outcome = fail("the worker {} failed: {}", argv[2], thrown.what());
  }
  if (!outcome) (void)answer(parent, outcome);
  _exit(outcome ? 0 : 1);
}

}  // namespace cofferdam
