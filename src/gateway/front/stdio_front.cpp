#include "gateway/front/stdio_front.hpp"

#include <poll.h>
#include <unistd.h>

#include <array>
#include <thread>

#include "base/text/text.hpp"
#include "gateway/mcp/framing.hpp"

namespace cofferdam::gateway {
namespace {

// After the client's last message: how long the server may take to answer, and then to exit.
constexpr Millis last_answers_timeout{120'000};
constexpr Millis drain_step{1000};

}  // namespace

Result<std::unique_ptr<StdioFront>> StdioFront::open(Checkpoint& checkpoint, const Connector& connect,
                                                     int output) {
  std::unique_ptr<StdioFront> front(new StdioFront(checkpoint, output));
  front->relay_ = TRY(Relay::open(checkpoint, connect, front->sink_));
  return front;
}

void StdioFront::write(const Json& message) {
  if (message.is_null()) return;
  std::string line = message.dump();
  line += '\n';
  const std::lock_guard lock(writing_);
  // A client that has gone closes our input too, which ends the session.
  (void)write_all(output_, line);
}

void StdioFront::take_line(std::optional<std::string_view> line) {
  if (line && trim(*line).empty()) return;
  std::expected<RpcMessage, Json> message =
      line ? parse_message(*line, Side::client) : std::unexpected(make_oversize_error());
  if (message) {
    relay_->from_client(*std::move(message), sink_);
  } else {
    checkpoint_.note_refusal(Side::client, message.error()["error"]["message"].text());
    write(message.error());
  }
}

Status StdioFront::serve(int input, int stop) {
  Pipe closed = TRY(make_pipe());
  const Interrupt::Watch watch(relay_->closed(), [&closed] { closed.write.reset(); });
  // This thread may be held in a send to a server that does not read. Ending the stream frees it.
  Pipe returned = TRY(make_pipe());
  const std::jthread releaser([&](const std::stop_token& token) {
    const std::stop_callback on_return(token, [&] { returned.write.reset(); });
    std::array<pollfd, 2> ready = {{{stop, POLLIN, 0}, {returned.read.get(), POLLIN, 0}}};
    while (poll(ready.data(), ready.size(), -1) < 0 && errno == EINTR) {
    }
    if (ready[0].revents != 0) relay_->finish_sending();
  });
  LineFramer lines([this](std::optional<std::string_view> line) { take_line(line); });
  std::string buffer(std::size_t{64} << 10, '\0');
  for (;;) {
    std::array<pollfd, 3> ready = {{{input, POLLIN, 0}, {stop, POLLIN, 0}, {closed.read.get(), POLLIN, 0}}};
    if (poll(ready.data(), ready.size(), -1) < 0 && errno != EINTR)
      return fail_errno("cannot wait for the client");
    if (ready[1].revents != 0) return {};
    if (ready[0].revents != 0) {
      const ssize_t count = read(input, buffer.data(), buffer.size());
      if (count == 0) break;
      if (count < 0 && errno != EINTR && errno != EAGAIN) return fail_errno("cannot read from the client");
      if (count > 0) lines.feed({buffer.data(), static_cast<std::size_t>(count)});
    } else if (ready[2].revents != 0) {
      drain(stop, closed.read.get());
      return fail("{}", relay_->close_reason());
    }
  }
  lines.finish();
  drain(stop, closed.read.get());
  if (relay_->lost_requests()) return fail("{}", relay_->close_reason());
  return {};
}

void StdioFront::drain(int stop, int closed) {
  const auto idle_or_stopped = [&] {
    while (!relay_->wait_until_idle(Millis(100))) {
      if (wait_readable(stop, Millis(0))) return false;
    }
    return true;
  };
  if (!idle_or_stopped()) return;
  relay_->finish_sending();
  const Deadline deadline(last_answers_timeout);
  for (bool awaited = true; awaited && !deadline.passed();) {
    awaited = relay_->awaits_responses();
    std::array<pollfd, 2> ready = {{{stop, POLLIN, 0}, {closed, POLLIN, 0}}};
    if (poll(ready.data(), ready.size(), static_cast<int>(drain_step.count())) > 0) break;
  }
  idle_or_stopped();
}

Status bridge(const Connector& connect, int input, int output) {
  std::mutex writing;
  const auto pass_on = [&](std::optional<std::string_view> text) {
    // An event's data may span lines, and a message on stdio may not.
    const std::expected<RpcMessage, Json> message = parse_message(text.value_or(""), Side::server);
    const std::lock_guard lock(writing);
    if (message) (void)write_all(output, message->body.dump() + "\n");
  };
  const std::unique_ptr<Upstream> upstream =
      TRY(connect({.message = pass_on, .closed = [](const std::string&) {}}));
  LineReader lines(input, max_message_size);
  for (;;) {
    const Result<std::optional<std::string>> line = lines.next();
    if (line ? !*line : line.error().fault != Fault::bad_input) return {};
    const std::expected<RpcMessage, Json> message = parse_message(line ? **line : "", Side::client);
    if (!message) continue;
    const Status sent = upstream->send(*message);
    if (!sent && message->kind == RpcMessage::Kind::request) {
      pass_on(make_error(message->id(), RpcCode::internal_error, sent.error().message).dump());
    }
  }
}

}  // namespace cofferdam::gateway
