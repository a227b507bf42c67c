// What both sides of HTTP/2 share: an nghttp2 session on a socket, with each of its streams joined to a
// Stream.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "broker/http/relay.hpp"
#include "broker/io/socket.hpp"
#include "broker/io/stream.hpp"
#include "broker/state/hub.hpp"
#include "broker/terms/limits.hpp"

struct nghttp2_session;

namespace cofferdam::broker {

class Http2Connection : public Task {
 public:
  ~Http2Connection() override;

 protected:
  /// One HTTP/2 stream.
  struct Lane {
    std::shared_ptr<Stream> stream;
    std::optional<Share> place;  ///< Among the streams of all clients.
    net::HttpHeaders fields;     ///< Of the header block that is arriving, pseudo-headers included.
    std::size_t fields_size = 0;
    std::string sending;  ///< Taken from the outward flow, and sent up to `sent`.
    std::size_t sent = 0;
    std::size_t unacknowledged = 0;  ///< Bytes received for which the peer has had no new window.
    bool has_head = false;           ///< The peer's head has arrived.
    bool is_sending = false;         ///< Ours was submitted.
    bool wants_no_body = false;      ///< The request is HEAD.
    bool is_deferred = false;
    bool is_reset = false;
  };

  /// `end` is the end of each Stream that this connection holds: `client` if it serves a client.
  Http2Connection(Loop& loop, std::unique_ptr<Socket> socket, End end);

  /// A header block has arrived, other than trailers. Sets `has_head` unless it is an interim response.
  virtual void on_head(Lane& lane, bool ends_stream) = 0;
  /// Looks for news in the lane's Stream.
  virtual void tend(std::int32_t id, Lane& lane) = 0;
  /// The lane is about to go, whether it is complete or not. `unread` if the peer never looked at it.
  virtual void on_closed(Lane& lane, bool unread) = 0;
  virtual void on_abuse(std::string_view /*reason*/) {}
  /// How long the connection may stay with no stream.
  [[nodiscard]] virtual Millis idle_time() const = 0;

  /// Submits the head of the outward flow after the pseudo-headers, as a new request if `id` is zero. Returns
  /// the stream's id, or a negative number.
  std::int32_t submit(std::int32_t id, Lane& lane, const net::HttpHeaders& pseudo_headers, bool has_body);
  void reset(std::int32_t id, Lane& lane);
  [[nodiscard]] bool can_open_stream() const;
  /// Takes the fields that have arrived as a head, without its pseudo-headers.
  static Head take_head(Lane& lane, bool ends_stream);

  std::map<std::int32_t, Lane> lanes_;

 private:
  struct Callbacks;
  void run() final;
  [[nodiscard]] Flow& inward(Lane& lane) const;
  [[nodiscard]] Flow& outward(Lane& lane) const;
  [[nodiscard]] const std::weak_ptr<Task>& other(Lane& lane) const;
  void open_window(std::int32_t id, Lane& lane);
  bool send_frames();
  void watch_time();
  void earn(int frames);
  void spend();
  /// Tells why we end the connection, once.
  void drop(std::string_view reason);

  Loop& events_;
  std::unique_ptr<Socket> socket_;
  bool serves_client_;
  nghttp2_session* session_ = nullptr;
  int idle_frames_ = limits::http2_idle_frames;
  Instant refilled_;
  std::optional<Millis> time_limit_;  ///< What the timer was last set to.
  bool has_worked_ = false;
  bool is_terminated_ = false;
  bool is_dropped_ = false;
};

}  // namespace cofferdam::broker
