// A confined process for parsing what is hostile. It is this program started anew, so it holds nothing of its
// parent's memory or environment. It has no capability, starts no program, reaches no network, opens only
// what it is granted, and dies with its parent.
//
//     Status serve_counts(const Channel& parent) {
//       return serve_requests<std::variant<Count>>(
//           parent, [](const Count& request, std::vector<Fd>& files) -> Result<Counted> { ... });
//     }
//     COFFERDAM_WORKER count_job{"cofferdam-count", serve_counts};
//
//     auto worker = TRY(Worker::start(count_job));
//     const Counted counted = TRY(worker->call(Count{}, {file.get()}));
//
// Input can take a worker over, so its answers are hostile too: check what they name before acting on it.
#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/ipc/messages.hpp"
#include "base/os/process.hpp"
#include "base/worker/landlock.hpp"

namespace cofferdam {

/// Its size is its alignment, so that the linker lays all jobs side by side.
struct alignas(32) WorkerJob {
  const char* name;  ///< Of the process, in at most 15 bytes: "cofferdam-scan".
  /// Runs confined. The worker ends when it returns; an error is the answer to the next call.
  Status (*serve)(const Channel& parent);
  /// May be null. Runs first, unconfined and with no input but `WorkerOptions::argument`: the place to load a
  /// library that will surely be needed. It must start no thread.
  Status (*prepare)(std::string_view argument) = nullptr;
};

/// Defines a job at namespace scope, where a new process of this program finds it by its name.
#define COFFERDAM_WORKER [[gnu::section("cofferdam_workers")]] constexpr ::cofferdam::WorkerJob

/// With the defaults a worker can open nothing, and needs no Landlock. Landlock hides what files hold, but
/// not their names and sizes from `stat`.
struct WorkerOptions {
  /// Folders or files, for `Access::read` or `Access::write`. For one that is open, give `descriptor_path`.
  /// Even root's worker has no capability, so it opens only what the mode of a file allows.
  std::vector<Grant> grants;
  bool libraries = false;  ///< It may load the system's libraries at any time.
  bool network = false;    ///< It may look up names, dial TCP and load libraries, and writes no file.
  /// It acts for a sandbox, which Landlock would keep it from looking into. It has the user's rights, and
  /// when its parent dies it ends in its own time.
  bool unconfined = false;
  std::string argument;  ///< Every user of the machine can see it.
  /// In place of `grants`, for files of several owners: the worker joins this user namespace as its root, and
  /// keeps the capabilities over files. It is shut into the folder `owned`, which is its "/". Both are
  /// borrowed.
  int user_namespace = -1;
  int owned = -1;
};

/// Thread-safe. Destroying it kills the process.
class Worker {
 public:
  static constexpr Millis usual_patience = std::chrono::minutes(10);

  /// From any thread, at any time. It starts no thread, and does not wait for the worker to be ready.
  static Result<std::unique_ptr<Worker>> start(const WorkerJob& job, const WorkerOptions& options = {});
  Worker(const char* name, Child child, Channel channel, Pipe lifeline);

  /// One at a time. The job's own error is passed on. A crash, a malformed answer and no answer in time are
  /// errors too; they end the worker, so that every later call fails alike.
  template <class Request>
  Result<typename Request::Reply> call(const Request& request, const std::vector<int>& descriptors = {},
                                       std::optional<Millis> timeout = usual_patience) {
    const std::lock_guard lock(calling_);
    const Json answered = TRY(exchange(encode(request, message_coding), descriptors, timeout));
    auto reply = decode<typename Request::Reply>(answered, message_coding);
    if (!reply) return give_up(malformed_message(reply.error()).error());
    return reply;
  }

  /// For a job that speaks out of turn, in place of `call`. Pass an error of the channel to `give_up`.
  [[nodiscard]] const Channel& channel() const { return channel_; }
  /// Ends the worker, and says what became of it. The first cause stays.
  Failure give_up(const Error& cause);
  /// Whether it was given up, so that an error was not the job's own.
  [[nodiscard]] bool is_lost() const;
  [[nodiscard]] pid_t pid() const { return child_.pid(); }

 private:
  Result<Json> exchange(const Json& request, const std::vector<int>& descriptors,
                        std::optional<Millis> timeout);

  const char* name_;
  Child child_;
  Channel channel_;
  Pipe lifeline_;
  std::mutex calling_;
  mutable std::mutex mutex_;
  std::optional<Error> loss_;
};

/// Answers until the peer has gone. `handle(request, descriptors)` returns a Result of the request's Reply,
/// or a Status where that is Done.
template <class Requests, class Handler>
Status serve_requests(const Channel& peer, Handler handle) {
  for (;;) {
    auto request = take<Requests>(peer);
    if (!request) return request.error().code == EPIPE ? Status() : Failure(request.error());
    const Status sent = std::visit(
        [&](auto& kind) { return answer(peer, handle(kind, request->descriptors)); }, request->body);
    if (!sent) TRY(answer(peer, sent));
  }
}

/// The first thing in `main` of every program that starts workers. In a worker it does not return.
void become_worker_if_asked(int argc, char** argv);

}  // namespace cofferdam
