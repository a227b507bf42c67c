#include "net/unix_sockets.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::net {
namespace {

/// A socket's address may have only 107 bytes, so it is named through a descriptor of its folder.
Result<Fd> open_at_path(const std::string& path, int (*call)(int, const sockaddr*, socklen_t)) {
  const Fd folder = TRY(open_file(parent_path(path), O_PATH | O_DIRECTORY));
  const std::string name = descriptor_path(folder.get()) + "/" + file_name(path);
  sockaddr_un address{.sun_family = AF_UNIX};
  if (name.size() >= sizeof address.sun_path)
    return bad_input("the name of the socket {} is too long", printable(path));
  name.copy(address.sun_path, name.size());
  Fd made(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  // The file that `bind` makes takes the socket's mode.
  if (!made || fchmod(made.get(), 0600) != 0 ||
      call(made.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    return fail_errno("the socket {}", printable(path));
  }
  return made;
}

}  // namespace

Result<Fd> listen_at(const std::string& path) {
  Fd listener = TRY(open_at_path(path, bind));
  if (listen(listener.get(), SOMAXCONN) != 0) return fail_errno("cannot listen on {}", printable(path));
  return listener;
}

Result<Fd> connect_at(const std::string& path) {
  return open_at_path(path, connect);
}

}  // namespace cofferdam::net
