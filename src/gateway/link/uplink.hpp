// The worker's way to its supervisor; see protocol.hpp.
#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>
#include <vector>

#include "base/ipc/messages.hpp"
#include "gateway/link/change_count.hpp"
#include "gateway/link/note_queue.hpp"
#include "gateway/link/protocol.hpp"
#include "gateway/upstream/upstream.hpp"

namespace cofferdam::gateway {

/// What nothing may go on without: if it failed, the worker ends, and with it the run.
[[noreturn]] void abandon_gateway();
template <class T>
T or_abandon(Result<T> result) {
  if (!result) abandon_gateway();
  return *std::move(result);
}

/// Thread-safe.
class Uplink {
 public:
  struct Standing : protocol::Standing {
    std::vector<policy::Policy> judges;  ///< `policies`, compiled.
  };

  Uplink(Channel notes, std::shared_ptr<const ChangeCount> changes, std::unique_ptr<NoteQueue> queue)
      : queue_(std::move(queue)), notes_(std::move(notes)), changes_(std::move(changes)) {}

  /// As it is now. It asks only if something has changed.
  std::shared_ptr<const Standing> standing();

  /// A request that is too large for the supervisor to read is an error here, and ends nothing.
  template <class Request>
  Result<typename Request::Reply> ask(const Request& request, const std::vector<int>& descriptors = {}) {
    Result<Message> reply = exchange(encode(request, message_coding), descriptors);
    return TRY(decode_message<typename Request::Reply>(std::move(reply))).body;
  }

  template <class Note>
  void note(const Note& message, const std::vector<int>& descriptors = {}) {
    const std::lock_guard lock(noting_);
    or_abandon(post(notes_, message, descriptors));
  }

  /// For a `protocol::QueuedNote`.
  template <class Note>
  void queue(const Note& message) {
    queue_text(encode(message, message_coding).dump());
  }

  /// Has the supervisor start a server.
  ServerStarter starter(std::size_t server);

 private:
  Result<Message> exchange(const Json& request, const std::vector<int>& descriptors);
  void queue_text(const std::string& note_text);
  Channel take_line();
  void return_line(Channel line);

  std::mutex queueing_;
  const std::unique_ptr<NoteQueue> queue_;
  std::mutex noting_;
  const Channel notes_;

  std::mutex lines_mutex_;
  std::condition_variable line_returned_;
  std::vector<Channel> idle_lines_;
  std::size_t lines_ = 0;

  std::mutex standing_mutex_;
  const std::shared_ptr<const ChangeCount> changes_;
  std::uint64_t changes_seen_ = 0;
  std::shared_ptr<const Standing> standing_;
};

}  // namespace cofferdam::gateway
