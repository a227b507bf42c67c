#include "sandbox/guest/transfer.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/guest/unpacking.hpp"
#include "sandbox/protocol/contents.hpp"

namespace cofferdam::sandbox::guest {
namespace {

using protocol::Member;
using protocol::MemberKind;

/// Without O_NONBLOCK, opening a FIFO would wait for its other end.
Result<Fd> open_to_send(const std::string& path) {
  auto file = open_file(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
  if (!file && file.error().code != ENXIO && file.error().code != ENOTDIR && file.error().code != ELOOP)
    return file;
  struct stat status{};
  if (file && fstat(file->get(), &status) == 0 && S_ISREG(status.st_mode)) return file;
  return Failure(Error{printable(path) + " is no regular file", Fault::refused, ENOENT});
}

Status send_bytes(const std::string& path, int to) {
  const Fd file = TRY(open_to_send(path));
  for (std::string bytes; !(bytes = TRY(read_some(file.get()))).empty();) TRY(write_all(to, bytes));
  return {};
}

MemberKind kind_of_mode(mode_t mode) {
  if (S_ISREG(mode)) return MemberKind::file;
  if (S_ISDIR(mode)) return MemberKind::folder;
  if (S_ISLNK(mode)) return MemberKind::symlink;
  return S_ISFIFO(mode) ? MemberKind::fifo : MemberKind::other;
}

Result<Member> describe_path(const std::string& path, std::string name) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0) {
    if (errno == ENOTDIR) errno = ENOENT;
    return fail_errno("cannot find {}", printable(path));
  }
  Member member{.path = std::move(name),
                .kind = kind_of_mode(status.st_mode),
                .mode = status.st_mode & 07777,
                .user = status.st_uid,
                .group = status.st_gid,
                .modified = status.st_mtime,
                .size = static_cast<std::uint64_t>(status.st_size)};
  if (member.kind == MemberKind::symlink) member.target = TRY(read_link(AT_FDCWD, path));
  return member;
}

/// Sockets and devices are left out, as tar leaves out sockets. The longest path bounds the depth.
Status pack_path(const std::string& path, const std::string& name, const Channel& content) {
  const Member member = TRY(describe_path(path, name));
  if (member.kind == MemberKind::other) return {};
  const Fd file = member.kind == MemberKind::file ? TRY(open_to_send(path)) : Fd();
  TRY(post(content, member));
  if (file) {
    for (std::uint64_t left = member.size; left > 0;) {
      const std::string bytes = TRY(read_some(file.get(), std::min<std::uint64_t>(left, 65536)));
      if (bytes.empty()) return fail("{} shrank while it was read", printable(path));
      TRY(protocol::post_pieces(content, bytes));
      left -= bytes.size();
    }
  }
  if (member.kind != MemberKind::folder) return {};
  for (const FolderEntry& entry : TRY(list_folder(path))) {
    const std::string inner = join_path(path, entry.name);
    const Status packed = pack_path(inner, join_path(name, entry.name), content);
    // A running command may remove a file between the listing and its turn.
    if (!packed && (packed.error().code != ENOENT || exists(inner))) return packed;
  }
  return {};
}

}  // namespace

Status transfer_file(const protocol::Transfer& order, const std::string& directory, const Channel& content) {
  const std::string path = join_path(directory, order.path);
  switch (order.direction) {
    case protocol::Direction::read:
      return send_bytes(path, content.fd());
    case protocol::Direction::write:
      return receive_file(path, order.mode, content);
    case protocol::Direction::describe:
      return post(content, TRY(describe_path(path, file_name(normalise_path(path)))));
    case protocol::Direction::pack:
      TRY(pack_path(path, order.name, content));
      return post(content, protocol::End());
    case protocol::Direction::unpack:
      break;
  }
  if (order.make_folder) TRY(make_folders(path, 0777));
  return receive_tree(path, order.owners, content);
}

}  // namespace cofferdam::sandbox::guest
