#include "broker/http/http2.hpp"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <array>

#include "base/text/text.hpp"

namespace cofferdam::broker {
namespace {

/// Streams are held back one by one, so the connection's own window need never close.
constexpr std::int32_t http2_connection_window = 1 << 30;
constexpr Millis time_to_earn_a_frame{10};
constexpr std::size_t http2_queue_limit = 4096;

std::string_view http2_text(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

void append_http2_fields(std::vector<nghttp2_nv>& list, const net::HttpHeaders& headers) {
  const auto bytes = [](const std::string& text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  for (const auto& [name, value] : headers.fields) {
    list.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
}

}  // namespace

struct Http2Connection::Callbacks {
  static Http2Connection& self(void* user) { return *static_cast<Http2Connection*>(user); }

  static Lane* lane_of(void* user, std::int32_t id) {
    const auto found = self(user).lanes_.find(id);
    return found == self(user).lanes_.end() ? nullptr : &found->second;
  }

  static int begin_frame(nghttp2_session* /*session*/, const nghttp2_frame_hd* frame, void* user) {
    const bool ends_stream = (frame->flags & NGHTTP2_FLAG_END_STREAM) != 0;
    const bool is_work =
        frame->type == NGHTTP2_HEADERS || (frame->type == NGHTTP2_DATA && (frame->length > 0 || ends_stream));
    if (!is_work) self(user).spend();
    // A reset throws work away, so it costs twice.
    if (frame->type == NGHTTP2_RST_STREAM) self(user).spend();
    return self(user).is_terminated_ ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
  }

  static int begin_headers(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    if (self(user).serves_client_ && frame->headers.cat == NGHTTP2_HCAT_REQUEST) {
      self(user).lanes_[frame->hd.stream_id].stream = std::make_shared<Stream>();
    }
    return 0;
  }

  static int header(nghttp2_session* /*session*/, const nghttp2_frame* frame, const std::uint8_t* name,
                    std::size_t name_size, const std::uint8_t* value, std::size_t value_size,
                    std::uint8_t /*flags*/, void* user) {
    Lane* lane = lane_of(user, frame->hd.stream_id);
    if (lane == nullptr) return 0;
    // The overhead is the one that RFC 9113 counts for each field.
    lane->fields_size += name_size + value_size + 32;
    if (lane->fields_size <= limits::head_size)
      lane->fields.fields.emplace_back(http2_text(name, name_size), http2_text(value, value_size));
    return 0;
  }

  static int frame_received(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    Lane* lane = lane_of(user, frame->hd.stream_id);
    if (lane == nullptr || (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA)) return 0;
    const bool ends_stream = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    Flow& flow = self(user).inward(*lane);
    if (frame->hd.type == NGHTTP2_HEADERS) {
      if (lane->has_head) {
        flow.trailers = std::move(lane->fields);
      } else {
        self(user).on_head(*lane, ends_stream);
      }
      lane->fields = {};
      lane->fields_size = 0;
    }
    flow.ended = ends_stream;
    broker::wake(self(user).other(*lane));
    return 0;
  }

  static int invalid_frame(nghttp2_session* /*session*/, const nghttp2_frame* /*frame*/, int error,
                           void* user) {
    self(user).spend();
    self(user).on_abuse(fmt::format("malformed HTTP/2: {}", nghttp2_strerror(error)));
    return 0;
  }

  static int data(nghttp2_session* session, std::uint8_t /*flags*/, std::int32_t id,
                  const std::uint8_t* bytes, std::size_t size, void* user) {
    nghttp2_session_consume_connection(session, size);
    if (Lane* lane = lane_of(user, id)) {
      self(user).inward(*lane).data += http2_text(bytes, size);
      lane->unacknowledged += size;
      self(user).earn(2);
    }
    return 0;
  }

  static int frame_sent(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* user) {
    // nghttp2 ends a connection by itself for many faults, and tells of only some.
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code != NGHTTP2_NO_ERROR)
      self(user).drop(fmt::format("HTTP/2 ended with {}", nghttp2_http2_strerror(frame->goaway.error_code)));
    if (frame->hd.type != NGHTTP2_HEADERS && frame->hd.type != NGHTTP2_DATA) return 0;
    self(user).earn(4);
    self(user).has_worked_ = true;
    Lane* lane = lane_of(user, frame->hd.stream_id);
    const bool ends_stream = (frame->hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
    if (ends_stream && self(user).serves_client_ && lane != nullptr && !lane->stream->request.ended)
      self(user).wake();
    return 0;
  }

  static int stream_closed(nghttp2_session* /*session*/, std::int32_t id, std::uint32_t error, void* user) {
    if (Lane* lane = lane_of(user, id)) self(user).on_closed(*lane, error == NGHTTP2_REFUSED_STREAM);
    self(user).lanes_.erase(id);
    return 0;
  }

  static ssize_t give_data(nghttp2_session* session, std::int32_t id, std::uint8_t* into, std::size_t room,
                           std::uint32_t* flags, nghttp2_data_source* /*source*/, void* user) {
    Lane* lane = lane_of(user, id);
    if (lane == nullptr) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    Flow& flow = self(user).outward(*lane);
    if (lane->sending.empty()) lane->sending.swap(flow.data);
    const std::size_t size = lane->sending.copy(reinterpret_cast<char*>(into), room, lane->sent);
    lane->sent += size;
    if (lane->sent == lane->sending.size()) {
      release(lane->sending);
      lane->sent = 0;
    }
    if (!lane->sending.empty() || !flow.is_drained()) {
      lane->is_deferred = size == 0;
      return size == 0 ? ssize_t{NGHTTP2_ERR_DEFERRED} : static_cast<ssize_t>(size);
    }
    *flags |= NGHTTP2_DATA_FLAG_EOF;
    if (!flow.trailers.fields.empty()) {
      std::vector<nghttp2_nv> trailers;
      append_http2_fields(trailers, flow.trailers);
      *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
      nghttp2_submit_trailer(session, id, trailers.data(), trailers.size());
    }
    return static_cast<ssize_t>(size);
  }
};

Http2Connection::Http2Connection(Loop& loop, std::unique_ptr<Socket> socket, End end)
    : Task(loop),
      events_(loop),
      socket_(std::move(socket)),
      serves_client_(end == End::client),
      refilled_(loop.now()) {
  socket_->hand_to(*this);
  nghttp2_session_callbacks* callbacks = nullptr;
  nghttp2_option* options = nullptr;
  if (nghttp2_session_callbacks_new(&callbacks) != 0 || nghttp2_option_new(&options) != 0)
    throw std::bad_alloc();
  nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, Callbacks::begin_frame);
  nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, Callbacks::begin_headers);
  nghttp2_session_callbacks_set_on_header_callback(callbacks, Callbacks::header);
  nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, Callbacks::frame_received);
  nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, Callbacks::invalid_frame);
  nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, Callbacks::data);
  nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, Callbacks::frame_sent);
  nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, Callbacks::stream_closed);
  nghttp2_option_set_no_auto_window_update(options, 1);
  nghttp2_option_set_no_closed_streams(options, 1);
  // Its own limit counts every reset, and curl resets each stream whose answer has no body. Ours weighs them
  // against the answers.
  nghttp2_option_set_stream_reset_rate_limit(options, std::uint64_t{1} << 48, 0);
  nghttp2_option_set_max_send_header_block_length(options, 2 * limits::head_size);
  const int made = (serves_client_ ? nghttp2_session_server_new2 : nghttp2_session_client_new2)(
      &session_, callbacks, this, options);
  nghttp2_session_callbacks_del(callbacks);
  nghttp2_option_del(options);
  if (made != 0) throw std::bad_alloc();

  const std::array<nghttp2_settings_entry, 3> settings = {
      {{NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, limits::http2_streams},
       {NGHTTP2_SETTINGS_MAX_HEADER_LIST_SIZE, limits::head_size},
       {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}}};
  nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings.data(), serves_client_ ? 2 : 3);
  nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0, http2_connection_window);
}

Http2Connection::~Http2Connection() {
  nghttp2_session_del(session_);
}

Flow& Http2Connection::inward(Lane& lane) const {
  return serves_client_ ? lane.stream->request : lane.stream->response;
}

Flow& Http2Connection::outward(Lane& lane) const {
  return serves_client_ ? lane.stream->response : lane.stream->request;
}

const std::weak_ptr<Task>& Http2Connection::other(Lane& lane) const {
  return serves_client_ ? lane.stream->server : lane.stream->client;
}

void Http2Connection::earn(int frames) {
  idle_frames_ = std::min(idle_frames_ + frames, limits::http2_idle_frames);
}

void Http2Connection::spend() {
  if (const auto earned = (events_.now() - refilled_) / time_to_earn_a_frame; earned > 0) {
    earn(static_cast<int>(std::min<std::int64_t>(earned, limits::http2_idle_frames)));
    refilled_ = events_.now();
  }
  if (--idle_frames_ >= 0 || std::exchange(is_terminated_, true)) return;
  drop(fmt::format("more than {} HTTP/2 resets, empty frames or control frames in a burst",
                   limits::http2_idle_frames));
  nghttp2_session_terminate_session(session_, NGHTTP2_ENHANCE_YOUR_CALM);
}

void Http2Connection::drop(std::string_view reason) {
  if (!std::exchange(is_dropped_, true)) on_abuse(reason);
}

Head Http2Connection::take_head(Lane& lane, bool ends_stream) {
  Head head{.has_body = !ends_stream};
  std::string cookies;
  for (auto& [name, value] : lane.fields.fields) {
    if (name == ":method") {
      head.method = std::move(value);
    } else if (name == ":path") {
      head.target = std::move(value);
    } else if (name == ":authority" || name == "host") {
      // Two that differ make a name that no route has.
      head.authority =
          head.authority.empty() || head.authority == value ? value : head.authority + ", " + value;
    } else if (name == ":status") {
      head.status = static_cast<int>(parse_int(value).value_or(0));
    } else if (name == "content-length") {
      head.length = parse_int(value);
    } else if (name == "cookie") {
      cookies += (cookies.empty() ? "" : "; ") + value;
    } else if (!name.starts_with(':')) {
      head.headers.fields.emplace_back(std::move(name), std::move(value));
    }
  }
  if (!cookies.empty()) head.headers.set("cookie", std::move(cookies));
  return head;
}

std::int32_t Http2Connection::submit(std::int32_t id, Lane& lane, const net::HttpHeaders& pseudo_headers,
                                     bool has_body) {
  const Head& head = *outward(lane).head;
  net::HttpHeaders framing;
  if (head.length) framing.set("content-length", std::to_string(*head.length));
  std::vector<nghttp2_nv> fields;
  for (const net::HttpHeaders* part : {&pseudo_headers, &head.headers, &std::as_const(framing)})
    append_http2_fields(fields, *part);
  const nghttp2_data_provider body{.read_callback = Callbacks::give_data};
  lane.is_sending = true;
  if (id == 0)
    return nghttp2_submit_request(session_, nullptr, fields.data(), fields.size(), has_body ? &body : nullptr,
                                  nullptr);
  return nghttp2_submit_response(session_, id, fields.data(), fields.size(), has_body ? &body : nullptr) == 0
             ? id
             : -1;
}

void Http2Connection::reset(std::int32_t id, Lane& lane) {
  if (std::exchange(lane.is_reset, true)) return;
  nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id,
                            serves_client_ ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL);
}

bool Http2Connection::can_open_stream() const {
  const std::size_t allowed =
      nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
  return !finished() && nghttp2_session_check_request_allowed(session_) != 0 &&
         lanes_.size() < std::min(allowed, limits::http2_streams);
}

void Http2Connection::open_window(std::int32_t id, Lane& lane) {
  if (lane.has_head && other(lane).expired()) {
    release(inward(lane).data);
    // The response is complete, so the rest of the request is not wanted (RFC 9113, section 8.1).
    const bool is_answered = serves_client_ && nghttp2_session_get_stream_local_close(session_, id) == 1;
    if (is_answered && !std::exchange(lane.is_reset, true))
      nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, id, NGHTTP2_NO_ERROR);
  }
  if (lane.unacknowledged == 0 || !inward(lane).has_room()) return;
  nghttp2_session_consume_stream(session_, id, std::exchange(lane.unacknowledged, 0));
  // A stream that keeps up gets more than the first 64 KiB, while few others need the memory.
  const auto wanted = static_cast<std::int32_t>(4 * events_.window());
  if (wanted > nghttp2_session_get_stream_effective_local_window_size(session_, id) && !inward(lane).ended) {
    nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, id, wanted);
  }
}

bool Http2Connection::send_frames() {
  socket_->flush();
  if (socket_->backlog() > 0) return true;
  std::string frames;
  ssize_t size = 1;
  while (size > 0 && frames.size() < events_.window()) {
    const std::uint8_t* bytes = nullptr;
    size = nghttp2_session_mem_send(session_, &bytes);
    if (size > 0) frames += http2_text(bytes, static_cast<std::size_t>(size));
  }
  socket_->write(frames);
  socket_->flush();
  if (size > 0) wake();
  return size >= 0;
}

void Http2Connection::watch_time() {
  // No other frame may come within a header block, so only the newest stream can lack its head.
  const bool in_head = serves_client_ && !lanes_.empty() && !lanes_.rbegin()->second.has_head;
  const auto limit = in_head ? limits::head_time : lanes_.empty() ? idle_time() : std::optional<Millis>();
  if (std::exchange(time_limit_, limit) == limit && !std::exchange(has_worked_, false)) return;
  limit ? set_timer(*limit) : clear_timer();
}

void Http2Connection::run() {
  socket_->receive();
  const std::string input = std::exchange(socket_->input, {});
  const ssize_t read =
      nghttp2_session_mem_recv(session_, reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  if (read < 0) drop(fmt::format("malformed HTTP/2: {}", nghttp2_strerror(static_cast<int>(read))));
  for (auto& [id, lane] : lanes_) {
    tend(id, lane);
    open_window(id, lane);
    if ((!outward(lane).data.empty() || outward(lane).ended) && std::exchange(lane.is_deferred, false)) {
      nghttp2_session_resume_data(session_, id);
    }
  }
  const bool has_sent = send_frames();
  const bool is_read = nghttp2_session_get_outbound_queue_size(session_) < http2_queue_limit;
  if (!has_sent || !is_read) drop("the HTTP/2 peer does not take its answers");
  const bool is_sound = has_sent && is_read && read >= 0;
  for (auto& [id, lane] : lanes_) outward(lane).push_back(!lane.sending.empty(), other(lane));

  watch_time();
  const bool has_more = nghttp2_session_want_read(session_) != 0 ||
                        nghttp2_session_want_write(session_) != 0 || socket_->backlog() > 0;
  if (is_sound && has_more && !socket_->input_ended() && !timer_passed()) return;
  if (timer_passed() && !lanes_.empty())
    drop(fmt::format("an HTTP/2 head took more than {}", format_duration(limits::head_time)));
  for (auto& [id, lane] : lanes_) on_closed(lane, false);
  finish();
}

}  // namespace cofferdam::broker
