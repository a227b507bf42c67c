// Messages on their way to a client over HTTP.
#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <optional>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::gateway {

/// What one open HTTP response has yet to send. Thread-safe.
class Mailbox {
 public:
  /// For a client that does not read, further notifications are dropped. A response never is.
  static constexpr std::size_t max_waiting = 1024;

  static Result<std::shared_ptr<Mailbox>> make();
  explicit Mailbox(Fd signal) : signal_(std::move(signal)) {}

  void put(const Json& message);
  /// Waits until there is a message, `connection` hangs up or the time has passed, and takes all there are.
  std::deque<Json> take(int connection, std::optional<Millis> timeout);

 private:
  const Fd signal_;
  std::mutex mutex_;
  std::deque<Json> messages_;
};

/// Gives what belongs to no request to one of a session's open streams, or keeps it for the next.
/// Thread-safe.
class Switchboard {
 public:
  static constexpr std::size_t max_backlog = 64;

  /// A `standing` stream, opened with GET, is preferred to one that ends with its request.
  void attach(const std::shared_ptr<Mailbox>& stream, bool standing);
  void detach(const std::shared_ptr<Mailbox>& stream);
  void put(const Json& message);

 private:
  std::mutex mutex_;
  std::deque<std::shared_ptr<Mailbox>> streams_;
  std::deque<Json> backlog_;
};

}  // namespace cofferdam::gateway
