#include "sandbox/guest/unpacking.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <vector>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/protocol/contents.hpp"

namespace cofferdam::sandbox::guest {
namespace {

/// A name beside `path` for what is not whole yet. It is removed unless it has been published.
class Draft {
 public:
  explicit Draft(std::string path)
      : path_(std::move(path)),
        name_(join_path(parent_path(path_), fmt::format(".cofferdam-{}-{}", getpid(), to_millis(now())))) {}
  Draft(const Draft&) = delete;
  ~Draft() { unlink(name_.c_str()); }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Status check(int outcome) const {
    return outcome == 0 ? Status() : fail_errno("cannot write {}", printable(path_));
  }
  [[nodiscard]] Result<Fd> create(mode_t mode) const {
    Fd file(open(name_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    TRY(check(file ? 0 : -1));
    return file;
  }
  [[nodiscard]] Status publish() const { return check(rename(name_.c_str(), path_.c_str())); }

 private:
  std::string path_;
  std::string name_;
};

/// Returns the first item that is no piece.
Result<protocol::ContentItem> write_pieces(int file, const Channel& content) {
  for (;;) {
    protocol::ContentItem item = TRY(protocol::take_content(content));
    const auto* piece = std::get_if<protocol::Piece>(&item);
    if (piece == nullptr) return item;
    TRY(write_all(file, piece->bytes));
  }
}

Status set_attributes(const std::string& path, const protocol::Member& member, bool owners) {
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {member.modified, 0}}};
  const bool has_mode = member.kind != protocol::MemberKind::symlink;
  // The owner first, since a change of owner clears the set-id bits.
  if ((owners && lchown(path.c_str(), member.user, member.group) != 0) ||
      (has_mode && chmod(path.c_str(), member.mode & (owners ? 07777 : 01777)) != 0) ||
      utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) != 0) {
    return fail_errno("cannot set the owner, mode and time of {}", printable(member.path));
  }
  return {};
}

/// Anything but a folder. Returns the item after it.
Result<protocol::ContentItem> receive_member(const std::string& folder, const protocol::Member& member,
                                             bool owners, const Channel& content) {
  using protocol::MemberKind;
  const std::string path = join_path(folder, member.path);
  TRY(make_folders(parent_path(path), 0777));
  const Draft draft(path);
  const char* name = draft.name().c_str();
  Fd file;
  if (member.kind == MemberKind::symlink) {
    TRY(draft.check(symlink(member.target.c_str(), name)));
  } else if (member.kind == MemberKind::hard_link) {
    TRY(draft.check(link(join_path(folder, member.target).c_str(), name)));
  } else if (member.kind == MemberKind::fifo) {
    TRY(draft.check(mkfifo(name, 0600)));
  } else {
    file = TRY(draft.create(0600));
  }
  protocol::ContentItem next = TRY(write_pieces(file.get(), content));
  if (member.kind != MemberKind::hard_link) TRY(set_attributes(draft.name(), member, owners));
  TRY(draft.publish());
  return next;
}

}  // namespace

Status receive_file(const std::string& path, std::optional<std::uint32_t> mode, const Channel& content) {
  TRY(make_folders(parent_path(path), 0777));
  std::string target = path;
  for (int hops = 0; hops < 40; ++hops) {
    const auto next = read_link(AT_FDCWD, target);
    if (!next) break;
    target = join_path(parent_path(target), *next);
  }
  const std::optional<struct stat> old = status_of(target);
  if (old && !S_ISREG(old->st_mode))
    return Failure(Error{printable(path) + " is no regular file", Fault::refused, EISDIR});
  // A rename would replace a file that the command may not write.
  Fd in_place = old ? TRY(open_file(target, O_WRONLY | O_NONBLOCK | O_NOCTTY)) : Fd();
  if (old && !mode) mode = old->st_mode & 0777;

  const Draft draft(target);
  auto file = draft.create(0666);
  // A single file can be writable in a folder that is not, and then there is no other way.
  const bool drafted = file || !old || (file.error().code != EROFS && file.error().code != EACCES);
  if (!drafted) TRY(draft.check(ftruncate(in_place.get(), 0)));
  const Fd output = drafted ? TRY(std::move(file)) : std::move(in_place);
  if (mode) TRY(draft.check(fchmod(output.get(), *mode & 0777)));
  if (!std::holds_alternative<protocol::End>(TRY(write_pieces(output.get(), content))))
    return fail("the content is of more than one file");
  TRY(draft.check(fsync(output.get())));
  return drafted ? draft.publish() : Status();
}

Status receive_tree(const std::string& folder, bool owners, const Channel& content) {
  TRY(open_file(folder, O_PATH | O_DIRECTORY));
  std::vector<protocol::Member> folders;
  protocol::ContentItem item = TRY(protocol::take_content(content));
  while (const auto* next = std::get_if<protocol::Member>(&item)) {
    const protocol::Member member = *next;
    if (member.kind != protocol::MemberKind::folder) {
      item = TRY(receive_member(folder, member, owners, content));
      continue;
    }
    const std::string path = join_path(folder, member.path);
    TRY(make_folders(path, 0777));
    if (!is_folder(path)) return refuse("{} is in the way of a folder", printable(path));
    // The folder that takes the files is not the archive's to change.
    if (member.path != ".") folders.push_back(member);
    item = TRY(protocol::take_content(content));
  }
  if (!std::holds_alternative<protocol::End>(item)) return fail("a piece of the content belongs to no file");
  // Last, since a folder may be read-only, and each file in it has changed its time.
  for (auto member = folders.rbegin(); member != folders.rend(); ++member)
    TRY(set_attributes(join_path(folder, member->path) + "/", *member, owners));
  return {};
}

}  // namespace cofferdam::sandbox::guest
