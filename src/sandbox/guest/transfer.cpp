#include "sandbox/guest/transfer.hpp"

#include <fcntl.h>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::sandbox::guest {
namespace {

Status copy_bytes(int from, int to) {
  while (true) {
    const std::string bytes = TRY(read_some(from));
    if (bytes.empty()) return {};
    TRY(write_all(to, bytes));
  }
}

/// Without O_NONBLOCK, opening a FIFO would wait for its other end.
Result<Fd> open_regular(const std::string& path, int flags) {
  auto file = open_file(path, flags | O_NONBLOCK | O_NOCTTY, 0666);
  if (!file && file.error().code != ENXIO && file.error().code != EISDIR) return file;
  struct stat status{};
  if (file && fstat(file->get(), &status) == 0 && S_ISREG(status.st_mode)) return file;
  return Failure(Error{printable(path) + " is no regular file", Fault::refused, EISDIR});
}

}  // namespace

Status transfer_file(const protocol::Transfer& order, const std::string& directory, int content) {
  const std::string path = join_path(directory, order.path);
  if (order.direction == protocol::Direction::write) {
    TRY(make_folders(parent_path(path), 0777));
    return copy_bytes(content, TRY(open_regular(path, O_WRONLY | O_CREAT | O_TRUNC)).get());
  }
  auto file = open_regular(path, O_RDONLY);
  if (file) return copy_bytes(file->get(), content);
  if (const int code = file.error().code; code == EISDIR || code == ENOTDIR || code == ELOOP)
    file.error().code = ENOENT;
  return Failure(file.error());
}

}  // namespace cofferdam::sandbox::guest
