#include "base/ipc/channel.hpp"

#include <poll.h>
#include <sys/socket.h>

#include <cstring>

#include "base/ipc/messages.hpp"

namespace cofferdam {
namespace {

struct DescriptorSpace {
  alignas(cmsghdr) char bytes[CMSG_SPACE(sizeof(int) * Channel::max_descriptors)];
};

struct ErrorReply {
  std::string error;
  int fault = 0;
  int code = 0;

  void fields(Shape& shape) {
    shape.field("error", error);
    shape.field("fault", fault);
    shape.field("code", code);
  }
};

Status receive_exactly(int socket, char* into, std::size_t size, const std::optional<Deadline>& deadline,
                       std::vector<Fd>& descriptors) {
  while (size > 0) {
    DescriptorSpace space{};
    iovec data{into, size};
    msghdr header{
        .msg_iov = &data, .msg_iovlen = 1, .msg_control = space.bytes, .msg_controllen = sizeof space.bytes};
    const ssize_t got = recvmsg(socket, &header, MSG_CMSG_CLOEXEC | (deadline ? MSG_DONTWAIT : 0));
    if (got < 0 && (errno == EAGAIN || errno == EINTR)) {
      if (wait_readable(socket, deadline ? std::optional(deadline->remaining()) : std::nullopt)) continue;
      return Failure(Error{"no answer in time", Fault::no_answer, ETIMEDOUT});
    }
    if (got == 0 || (got < 0 && errno == ECONNRESET)) {
      return Failure(Error{"the other process has ended", Fault::no_answer, EPIPE});
    }
    if (got < 0) return fail_errno("cannot receive a message");
    if (const cmsghdr* rights = CMSG_FIRSTHDR(&header);
        rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
      for (std::size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof(int)) {
        int fd = -1;
        std::memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
        descriptors.emplace_back(fd);
      }
    }
    if (descriptors.size() > Channel::max_descriptors) return fail("a message has too many descriptors");
    if ((header.msg_flags & MSG_CTRUNC) != 0) return fail("too many open files to receive a message");
    into += got;
    size -= static_cast<std::size_t>(got);
  }
  return {};
}

}  // namespace

Result<std::pair<Channel, Channel>> Channel::make_pair() {
  auto ends = TRY(make_socket_pair());
  return std::pair(Channel(std::move(ends.first)), Channel(std::move(ends.second)));
}

Status Channel::send(const Json& body, const std::vector<int>& descriptors) const {
  const std::string text = body.dump();
  if (text.size() > max_message || descriptors.size() > max_descriptors)
    return fail("a message is too large");
  const auto size = static_cast<std::uint32_t>(text.size());
  std::string frame = std::string(reinterpret_cast<const char*>(&size), sizeof size) + text;

  DescriptorSpace space{};
  iovec data{frame.data(), frame.size()};
  msghdr header{.msg_iov = &data, .msg_iovlen = 1};
  if (const std::size_t bytes = descriptors.size() * sizeof(int); bytes > 0) {
    header.msg_control = space.bytes;
    header.msg_controllen = CMSG_SPACE(bytes);
    cmsghdr* rights = CMSG_FIRSTHDR(&header);
    rights->cmsg_len = CMSG_LEN(bytes);
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    std::memcpy(CMSG_DATA(rights), descriptors.data(), bytes);
  }
  while (data.iov_len > 0) {
    const ssize_t sent = sendmsg(fd(), &header, MSG_NOSIGNAL);
    if (sent >= 0) {
      data = {static_cast<char*>(data.iov_base) + sent, data.iov_len - static_cast<std::size_t>(sent)};
      header.msg_control = nullptr;
      header.msg_controllen = 0;
    } else if (errno == EAGAIN) {
      pollfd writable{fd(), POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return fail_errno("cannot send a message");
    }
  }
  return {};
}

Result<Message> Channel::receive(std::optional<Millis> timeout) const {
  const auto deadline = timeout ? std::optional(Deadline(*timeout)) : std::nullopt;
  Message message;
  std::uint32_t size = 0;
  TRY(receive_exactly(fd(), reinterpret_cast<char*>(&size), sizeof size, deadline, message.descriptors));
  if (size > limit_) return malformed_message({"it is too large"});
  std::string text(size, '\0');
  TRY(receive_exactly(fd(), text.data(), size, deadline, message.descriptors));
  // Deeper than a user's value may be, since messages wrap those.
  Result<Json> body = parse_json(text, {.max_depth = 256});
  if (!body) return malformed_message(body.error());
  message.body = *std::move(body);
  return message;
}

Status Channel::reply(const Result<Json>& answer, const std::vector<int>& descriptors) const {
  if (answer) return send(Json::object({{"value", *answer}}), descriptors);
  const Error& error = answer.error();
  return send(encode(ErrorReply{error.message, static_cast<int>(error.fault), error.code}));
}

Result<Message> Channel::receive_reply(std::optional<Millis> timeout) const {
  return open_reply(TRY(receive(timeout)));
}

Result<Message> Channel::open_reply(Message message) {
  if (Json* value = message.body.find("value"))
    return Message{std::move(*value), std::move(message.descriptors)};
  const auto reply = decode<ErrorReply>(message.body);
  if (!reply) return malformed_message(reply.error());
  const bool known = reply->fault == 1 || reply->fault == 2;
  return Failure(
      Error{reply->error, known ? static_cast<Fault>(reply->fault) : Fault::no_answer, reply->code});
}

Failure malformed_message(const Error& cause) {
  return Failure(Error{"a malformed message: " + cause.message, Fault::no_answer, EBADMSG});
}

}  // namespace cofferdam
