// Messages between our own processes: a JSON value and some descriptors over a Unix stream socket.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/fd.hpp"

namespace cofferdam {

struct Message {
  Json body;
  std::vector<Fd> descriptors;
};

/// Blocking. It reads no further than one message, so polling `fd()` is reliable. One thread may send while
/// another receives. On the wire a message is a 32-bit length in host order and then the JSON.
class Channel {
 public:
  static constexpr std::size_t max_message = std::size_t{64} << 20;
  static constexpr std::size_t max_descriptors = 64;

  Channel() = default;
  explicit Channel(Fd socket) : socket_(std::move(socket)) {}
  static Result<std::pair<Channel, Channel>> make_pair();

  [[nodiscard]] int fd() const { return socket_.get(); }
  /// For a peer that is not trusted: a longer message is an error, and none of it is read.
  void limit_messages(std::size_t bytes) { limit_ = bytes; }
  Status send(const Json& body, const std::vector<int>& descriptors = {}) const;
  /// If the peer has closed, the error's code is EPIPE; if the time ran out, ETIMEDOUT.
  Result<Message> receive(std::optional<Millis> timeout = std::nullopt) const;

  /// Answers a request with a value or an error.
  Status reply(const Result<Json>& answer, const std::vector<int>& descriptors = {}) const;
  /// Receives what `reply` sent; the peer's error becomes ours.
  Result<Message> receive_reply(std::optional<Millis> timeout = std::nullopt) const;
  /// The same for a message that has been received.
  static Result<Message> open_reply(Message message);

 private:
  Fd socket_;
  std::size_t limit_ = max_message;
};

}  // namespace cofferdam
