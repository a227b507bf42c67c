#include "engine/api/conversation.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <future>
#include <thread>

namespace cofferdam::engine {
namespace {

/// docker-py reads the head through a buffer and the rest from the socket, so it loses output that arrives
/// with the head. A Unix socket shows when that has been read.
void let_head_be_read(const Call& call) {
  if (!call.request.headers.get("User-Agent").value_or("").starts_with("docker-sdk-python")) return;
  if (!call.request.peer.empty()) return std::this_thread::sleep_for(Millis(100));
  const Deadline patience(std::chrono::seconds(10));
  for (int unread = 0;
       ioctl(call.responder.fd(), SIOCOUTQ, &unread) == 0 && unread > 0 && !patience.passed();)
    std::this_thread::sleep_for(std::chrono::microseconds(200));
}

/// Over TCP, a client that has gone looks like one that has only ended its input, until it is probed.
void probe_for_hang_up(int socket) {
  const int on = 1;
  const int seconds = 5;
  setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
  for (const int option : {TCP_KEEPIDLE, TCP_KEEPINTVL})
    setsockopt(socket, IPPROTO_TCP, option, &seconds, sizeof seconds);
}

}  // namespace

std::string framed(Outlet outlet, std::string_view bytes, bool is_terminal) {
  if (is_terminal) return std::string(bytes);
  const std::uint32_t size = htonl(static_cast<std::uint32_t>(bytes.size()));
  std::string frame(4, '\0');
  frame[0] = static_cast<char>(outlet);
  return frame.append(reinterpret_cast<const char*>(&size), sizeof size).append(bytes);
}

const char* stream_type(bool is_terminal) {
  return is_terminal ? "application/vnd.docker.raw-stream" : "application/vnd.docker.multiplexed-stream";
}

Result<Conversation> Conversation::begin(const Call& call, bool is_terminal) {
  const bool upgrades = call.request.headers.get("Upgrade").has_value();
  net::HttpHeaders headers{{{"Content-Type", stream_type(is_terminal)}}};
  if (upgrades) headers.set("Connection", "Upgrade").set("Upgrade", "tcp");
  net::UpgradedConnection connection = TRY(call.responder.upgrade(upgrades ? 101 : 200, headers));
  if (!call.request.peer.empty()) probe_for_hang_up(connection.stream.fd());
  let_head_be_read(call);
  return Conversation(connection.stream.fd(), std::move(connection.early), is_terminal);
}

Status Conversation::say(Outlet outlet, std::string_view bytes) const {
  return write_all(fd_, framed(outlet, bytes, is_terminal_));
}

void Conversation::hold(const std::function<void()>& speak,
                        const std::function<Status(std::string_view)>& hear) {
  if (!hear) return speak();
  const std::future<void> listening = std::async(std::launch::async, [&] {
    bool is_heard = early_.empty() || hear(early_);
    for (std::string bytes; !(bytes = read_some(fd_).value_or("")).empty();)
      is_heard = is_heard && hear(bytes);
    (void)hear("");
  });
  speak();
  // Closing with input unread could cost the client the last of the output.
  shutdown(fd_, SHUT_WR);
  listening.wait_for(std::chrono::seconds(2));
  shutdown(fd_, SHUT_RDWR);
}

}  // namespace cofferdam::engine
