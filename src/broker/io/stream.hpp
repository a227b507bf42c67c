// One request and its response, between two tasks and in no particular version of HTTP:
//
//     client connection <-Stream-> Exchange <-Stream-> upstream connection
//
// A task that changes a stream wakes the other. Raw TCP, and a WebSocket after its upgrade, use only the
// data.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "broker/io/loop.hpp"
#include "broker/terms/refusal.hpp"
#include "net/http/headers.hpp"

namespace cofferdam::broker {

struct Head {
  std::string method;
  std::string target;
  std::string authority;  ///< From Host or :authority, which are not among `headers`.
  int status = 0;
  net::HttpHeaders headers;             ///< Without those that frame the body.
  std::optional<std::uint64_t> length;  ///< The Content-Length.
  bool has_body = false;
  bool upgrade = false;  ///< To a WebSocket.
};

/// One direction of a stream.
struct Flow {
  std::optional<Head> head;
  std::string data;  ///< The reader takes what it can.
  net::HttpHeaders trailers;
  bool ended = false;
  bool congested = false;  ///< The reader has taken data that it cannot pass on yet.
  bool writer_waits = false;

  /// The writer adds data only to a flow that is open. That is all the back-pressure there is.
  [[nodiscard]] bool is_open() const { return data.empty() && !congested; }
  /// As `is_open`, for the writer, who is woken when a closed flow opens.
  [[nodiscard]] bool has_room();
  [[nodiscard]] bool is_drained() const { return ended && data.empty(); }
  /// Moves `bytes` in.
  void add(std::string& bytes);
  /// For the reader, after each look: sets `congested`, and wakes `writer` if it waits for room that is now
  /// there.
  void push_back(bool is_congested, const std::weak_ptr<Task>& writer);
};

struct Stream {
  Flow request;
  Flow response;
  std::weak_ptr<Task> client;
  std::weak_ptr<Task> server;

  bool is_http2 = false;             ///< The client speaks HTTP/2.
  bool cancelled = false;            ///< The client has gone.
  bool invited = false;              ///< The server wants the body, for a client that waits to be told so.
  bool delivered = false;            ///< The request's head has gone to an upstream.
  std::optional<Refusal> malformed;  ///< The client's connection could not read the request.
  std::optional<Refusal> failure;    ///< The server cannot finish the response.
  bool stale = false;  ///< The failure was a pooled connection's, which closed with no sign of having read.

  void cancel();
  void fail(Refusal refusal);
  /// The server has finished. Whatever is left of the request is thrown away.
  void leave();
};

/// Answers the whole of `stream` with the refusal.
void answer(Stream& stream, const Refusal& refusal);

}  // namespace cofferdam::broker
