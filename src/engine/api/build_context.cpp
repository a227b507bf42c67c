#include "engine/api/build_context.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <future>
#include "base/ipc/messages.hpp"
#include "base/text/text.hpp"
#include "fleet/tar.hpp"
#include "sandbox/protocol/contents.hpp"
#include "storage/record.hpp"
#include "storage/tree.hpp"

namespace cofferdam::engine {
namespace {

namespace contents = sandbox::protocol;

/// Returns the file that takes its content, if it has any.
Result<Fd> place_member(storage::Tree& tree, const contents::Member& member) {
  using contents::MemberKind;
  if (!storage::is_plain_path(member.path) ||
      (member.kind == MemberKind::hard_link && !storage::is_plain_path(member.target)))
    return bad_input("`{}` is no path in a build's context", printable(member.path, 200));
  Fd first_folder;
  std::string first_name;
  if (member.kind == MemberKind::hard_link) {
    const storage::Place first = TRY(tree.find(member.target));
    first_folder = TRY(duplicate(first.folder));
    first_name = first.name;
  }
  const storage::Place place = TRY(tree.prepare(member.path));
  const char* name = place.name.c_str();
  // Of two with one name, the later counts. A client adds its Dockerfile so.
  unlinkat(place.folder, name, 0);
  Fd file;
  int outcome = 0;
  if (member.kind == MemberKind::folder) {
    outcome = mkdirat(place.folder, name, 0700) == 0 || errno == EEXIST ? 0 : -1;
  } else if (member.kind == MemberKind::symlink) {
    outcome = symlinkat(member.target.c_str(), place.folder, name);
  } else if (member.kind == MemberKind::hard_link) {
    outcome = linkat(first_folder.get(), first_name.c_str(), place.folder, name, 0);
  } else if (member.kind == MemberKind::file) {
    file.reset(openat(place.folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    outcome = file ? fchmod(file.get(), member.mode & 0777) : -1;
  }
  if (outcome != 0) return fail_errno("cannot unpack {}", printable(member.path, 200));
  return file;
}

}  // namespace

Status receive_context(Fd stream, const std::string& folder, std::uint64_t most) {
  Channel channel(std::move(stream));
  channel.limit_messages(contents::max_content_item);
  storage::Tree tree = TRY(storage::Tree::open(folder));
  std::vector<contents::Member> folders;
  std::uint64_t size = 0;
  for (contents::ContentItem item = TRY(contents::take_content(channel));
       !std::holds_alternative<contents::End>(item);) {
    if (!std::holds_alternative<contents::Member>(item))
      return fail("a piece of the context belongs to no file");
    const auto member = std::get<contents::Member>(std::move(item));
    const Fd file = member.path == "." ? Fd() : TRY(place_member(tree, member));
    if (member.kind == contents::MemberKind::folder && member.path != ".") folders.push_back(member);
    while (std::holds_alternative<contents::Piece>(item = TRY(contents::take_content(channel)))) {
      const std::string& bytes = std::get<contents::Piece>(item).bytes;
      size += bytes.size();
      if (size > most) return bad_input("the build's context is larger than {}", format_size(most));
      TRY(write_all(file.get(), bytes));
    }
    const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {member.modified, 0}}};
    if (file) futimens(file.get(), times.data());
  }
  for (auto member = folders.rbegin(); member != folders.rend(); ++member)
    TRY(tree.set_mode(member->path, (member->mode & 01777) | 0700));
  return {};
}

Status unpack_context(const fleet::ByteSource& source, const std::string& folder, std::uint64_t most) {
  auto [archive, workers_archive] = TRY(make_socket_pair());
  auto [stream, workers_stream] = TRY(make_socket_pair());
  std::future<Status> conversion =
      TRY(fleet::start_reading_tar(std::move(workers_archive), std::move(workers_stream)));
  std::future<Status> reception =
      std::async(std::launch::async, receive_context, std::move(stream), folder, most);
  Result<std::string> bytes;
  {
    const Channel pieces(std::move(archive));
    while ((bytes = source()) && !bytes->empty() && contents::post_pieces(pieces, *bytes)) {
    }
    if (bytes && bytes->empty()) (void)post(pieces, contents::End());
  }
  // Each side's failure breaks the other's stream.
  Status received = reception.get();
  Status converted = conversion.get();
  TRY(bytes);
  return !converted && converted.error().fault == Fault::bad_input ? converted : received;
}

}  // namespace cofferdam::engine
