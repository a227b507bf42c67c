// Records over a Channel. Strings keep their exact bytes, and what does not fit its type is an error.
//
// A request is a record with a `verb` and a type `Reply`. One side calls:
//
//     auto sum = TRY(call(channel, Add{1, 2})).body;
//
// and the other takes a variant of all the requests that it knows, and answers each:
//
//     auto request = TRY(take<std::variant<Add, Negate>>(channel));
//     TRY(answer(channel, Result<Sum>(Sum{3})));
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "base/ipc/channel.hpp"
#include "base/json/record.hpp"

namespace cofferdam {

inline constexpr Coding message_coding{.exact_bytes = true};

template <class T>
struct Received {
  T body;
  std::vector<Fd> descriptors;
};

/// The error for a message that arrived whole but does not fit its type. Its code is EBADMSG.
Failure malformed_message(const Error& cause);

template <class T>
Result<Received<T>> decode_message(Result<Message> message) {
  if (!message) return Failure(std::move(message).error());
  auto body = decode<T>(message->body, message_coding);
  if (!body) return malformed_message(body.error());
  return Received<T>{std::move(*body), std::move(message->descriptors)};
}

template <class T>
Status post(const Channel& channel, const T& message, const std::vector<int>& descriptors = {}) {
  return channel.send(encode(message, message_coding), descriptors);
}

template <class T>
Result<Received<T>> take(const Channel& channel, std::optional<Millis> timeout = std::nullopt) {
  return decode_message<T>(channel.receive(timeout));
}

template <class T>
Status answer(const Channel& channel, const Result<T>& reply, const std::vector<int>& descriptors = {}) {
  if (!reply) return channel.reply(Failure(reply.error()));
  return channel.reply(encode(*reply, message_coding), descriptors);
}

inline Status answer(const Channel& channel, const Status& reply) {
  return answer(channel, reply ? Result<Done>(Done()) : Failure(reply.error()));
}

/// Receives what `answer` sent; the peer's error becomes ours.
template <class T>
Result<Received<T>> take_answer(const Channel& channel, std::optional<Millis> timeout = std::nullopt) {
  return decode_message<T>(channel.receive_reply(timeout));
}

/// One at a time on a channel. After a time-out the channel is of no more use: the answer may still come.
template <class Request>
Result<Received<typename Request::Reply>> call(const Channel& channel, const Request& request,
                                               const std::vector<int>& descriptors = {},
                                               std::optional<Millis> timeout = std::nullopt) {
  TRY(post(channel, request, descriptors));
  return take_answer<typename Request::Reply>(channel, timeout);
}

}  // namespace cofferdam
