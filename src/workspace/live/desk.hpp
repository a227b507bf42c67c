// Answers the system calls of a live run. What does not concern the workspace goes back to the kernel, and so
// does whatever cannot be understood: the workspace is read-only inside, so the kernel then refuses it.
#pragma once

#include <future>
#include <mutex>
#include <shared_mutex>
#include "sandbox/protocol/command_log.hpp"
#include "workspace/live/edits.hpp"
#include "workspace/live/lookup.hpp"

namespace cofferdam::workspace {

/// Thread-safe.
class Desk {
 public:
  struct Terms {
    StageHeader header;
    std::string stage;
    std::set<std::string> foreign;  ///< Other mounts in the workspace, in lower case.
    std::string alias;              ///< A second path at which the first root shows, or empty.
    Inside inside;
    Fd listener;
    Fd command_log;
    Fd turns;  ///< A file that the mediators of all live runs lock, so that none acts between another's look
               ///< and step.
    std::function<void(std::string)> tell;
  };

  Desk(Terms terms, LiveLog log, std::future<Result<Survey>> survey);

  /// Each goes on for ever. With several that `serve`, a call is taken up at once, before a signal can end
  /// it.
  void serve();
  void watch_files();
  /// Once no process is left inside. No call is answered afterwards.
  void close();

  [[nodiscard]] int listener() const { return terms_.listener.get(); }

 private:
  struct Caller {
    mode_t mask = 0;
    pid_t process = 0;
    Deadline known_until{Millis(0)};
  };
  class Turn;

  void answer(const seccomp_notif& notice, int tries = 0);
  [[nodiscard]] std::optional<Found> find(pid_t caller, const CallersPath& path) const;
  [[nodiscard]] bool is_the_hosts(const Found& found) const;
  [[nodiscard]] bool holds_a_mount(const std::string& path) const;
  const Caller& caller_of(pid_t thread);
  Status wake();
  /// Nothing if the kernel should answer.
  Result<std::optional<Fd>> carry_out(pid_t caller, const Call& call, const Found& found,
                                      const std::string& second);
  Status change(pid_t caller, const Call& call, const std::string& path, const std::string& second);
  Status bind(const Caller& caller, int socket, const std::string& path);
  void hand_over(std::uint64_t id, Fd file, int flags);

  Terms terms_;
  std::mutex mutex_;
  LiveLog log_;
  std::future<Result<Survey>> survey_;
  GitReader git_;
  UndoKeeper keeper_;
  Hold hold_;
  std::optional<Warden> warden_;
  std::optional<Edits> edits_;
  std::unordered_map<pid_t, Caller> callers_;
  std::atomic<bool> masks_changed_ = false;
  Fd alarm_;
  Deadline next_look_{Millis(0)};
  bool is_resting_ = true;
  /// A program cannot start while we still have it open for writing.
  std::shared_mutex handing_;
  std::mutex noting_;
  sandbox::protocol::CommandLog commands_;
};

}  // namespace cofferdam::workspace
