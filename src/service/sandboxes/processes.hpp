// Commands that outlive the request that started them. They end with their run, and so do their handles.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "fleet/holder.hpp"

namespace cofferdam::service {

inline constexpr std::size_t max_kept_output = std::size_t{1} << 20;
inline constexpr std::size_t max_process_handles = 32;

/// Offsets count the bytes of both streams, in the order in which they came.
struct OutputPiece {
  std::string stream;
  std::string bytes;
  std::uint64_t offset = 0;
};

/// Keeps the latest output. While somebody reads, nothing is dropped before they have it: the command waits.
/// Thread-safe. Destroying it kills the command.
class BackgroundProcess {
 public:
  static Result<std::shared_ptr<BackgroundProcess>> start(fleet::Holder& holder,
                                                          const fleet::Execution& execution);
  BackgroundProcess(std::shared_ptr<fleet::Command> command, const fleet::Execution& execution, Fd hang_up,
                    Fd hung_up);
  ~BackgroundProcess();

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] fleet::Command& command() const { return *command_; }
  /// `{id, command, terminal, started, state, output}`, and how it ended.
  Json describe();
  /// Waits up to `patience` for the end.
  std::optional<fleet::Completion> completion(Millis patience = Millis(0));
  /// Hands on the output from `offset`, or from the oldest that is kept. Where it has caught up, it goes on
  /// while `keep_waiting` says so. Returns the end if it has handed on all that there will be.
  Result<std::optional<fleet::Completion>> read(std::uint64_t offset,
                                                const std::function<Status(const OutputPiece&)>& sink,
                                                const std::function<bool()>& keep_waiting);

 private:
  Status keep(std::string_view stream, std::string_view bytes);

  const std::string id_;
  const std::vector<std::string> words_;
  const bool terminal_;
  const Time started_ = now();
  const std::shared_ptr<fleet::Command> command_;
  Fd hang_up_;  ///< Closing it makes `thread_` give up.

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<OutputPiece> pieces_;
  std::uint64_t produced_ = 0;
  std::list<std::uint64_t> readers_;  ///< The next offset of each.
  std::optional<fleet::Completion> completion_;
  std::thread thread_;
};

/// The handles of one run. Thread-safe.
class Processes {
 public:
  /// If all handles are taken, the oldest whose command has ended makes room. With none such it is EDQUOT.
  Result<std::shared_ptr<BackgroundProcess>> start(fleet::Holder& holder, const fleet::Execution& execution);
  Result<std::shared_ptr<BackgroundProcess>> find(std::string_view id);
  std::vector<std::shared_ptr<BackgroundProcess>> list();
  /// Kills it with all that it started, and forgets it.
  Status remove(std::string_view id);

 private:
  std::mutex mutex_;
  std::vector<std::shared_ptr<BackgroundProcess>> processes_;  ///< Oldest first.
};

/// Adds `exit_code`, and `stopped` if the command was cut short.
Json with_completion(Json object, const fleet::Completion& completion);

}  // namespace cofferdam::service
