#include "fleet/tar.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <clocale>
#include <memory>

#include "base/library/library.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "base/worker/worker.hpp"
#include "sandbox/protocol/contents.hpp"

namespace cofferdam::fleet {
namespace {

namespace wire = sandbox::protocol;
using wire::MemberKind;
using TarHandle = std::unique_ptr<archive, int (*)(archive*)>;

constexpr std::pair<MemberKind, mode_t> tar_kinds[] = {{MemberKind::file, AE_IFREG},
                                                       {MemberKind::folder, AE_IFDIR},
                                                       {MemberKind::symlink, AE_IFLNK},
                                                       {MemberKind::fifo, AE_IFIFO}};

std::string tar_text(const char* value) {
  return value != nullptr ? value : "";
}

/// A leading slash is dropped, as tar drops it.
Result<std::string> path_beneath(const std::string& name) {
  // To libarchive and the kernel, a name ends at a NUL.
  if (name.contains('\0') || std::ranges::count(split(name, '/'), "..") > 0)
    return bad_input("`{}` in the archive would lie outside the folder", printable(name, 200));
  const std::string path = normalise_path("/" + name).substr(1);
  return path.empty() ? "." : path;
}

Result<wire::Member> member_of(archive_entry* entry) {
  wire::Member member{.path = TRY(path_beneath(tar_text(archive_entry_pathname(entry)))),
                      .kind = MemberKind::hard_link,
                      .mode = archive_entry_perm(entry),
                      .user = static_cast<std::uint32_t>(archive_entry_uid(entry)),
                      .group = static_cast<std::uint32_t>(archive_entry_gid(entry)),
                      .modified = archive_entry_mtime(entry),
                      .target = tar_text(archive_entry_symlink(entry))};
  if (const char* first = archive_entry_hardlink(entry)) {
    member.target = TRY(path_beneath(first));
    return member;
  }
  for (const auto& [kind, type] : tar_kinds) {
    member.kind = kind;
    if (type == archive_entry_filetype(entry)) return member;
  }
  return bad_input("`{}` in the archive is a device or a socket", printable(member.path, 200));
}

/// Feeds libarchive from a stream of pieces.
struct PieceSource {
  Channel channel;
  std::string piece;
  bool ended = false;

  Status advance() {
    piece.clear();
    if (ended) return {};
    wire::ContentItem item = TRY(wire::take_content(channel));
    if (auto* next = std::get_if<wire::Piece>(&item)) piece = std::move(next->bytes);
    ended = piece.empty();
    return {};
  }

  static la_ssize_t read(archive* handle, void* self, const void** bytes) {
    auto& source = *static_cast<PieceSource*>(self);
    if (!source.advance()) {
      archive_set_error(handle, EPIPE, "it broke off");
      return ARCHIVE_FATAL;
    }
    *bytes = source.piece.data();
    return std::ssize(source.piece);
  }
};

struct ConvertTar {
  static constexpr std::string_view verb = "convert";
  using Reply = Done;
  bool reading = false;

  void fields(Shape& shape) { shape.field("reading", reading); }
};

Status serve_tar(const Channel& parent) {
  return serve_requests<std::variant<ConvertTar>>(
      parent, [](const ConvertTar& order, std::vector<Fd>& ends) -> Status {
        if (ends.size() != 2) return fail("the archive came without its descriptors");
        return (order.reading ? tar_to_contents : contents_to_tar)(std::move(ends[0]), std::move(ends[1]));
      });
}

Status prepare_tar(std::string_view /*argument*/) {
  // Names in a pax archive are UTF-8, and libarchive converts them to and from the locale's.
  (void)std::setlocale(LC_CTYPE, "C.UTF-8");
  return load_libraries({Library::archive});
}

COFFERDAM_WORKER tar_job{"cofferdam-tar", serve_tar, prepare_tar};

Result<std::future<Status>> start_converting(bool reading, Fd from, Fd to) {
  std::unique_ptr<Worker> worker = TRY(Worker::start(tar_job));
  // Not `call`: our copies must close now, or neither neighbour would see the worker's end.
  if (const Status sent = post(worker->channel(), ConvertTar{reading}, {from.get(), to.get()}); !sent)
    return worker->give_up(sent.error());
  return std::async(std::launch::deferred, [worker = std::move(worker)]() -> Status {
    const auto done = take_answer<Done>(worker->channel(), std::chrono::seconds(30));
    if (done) return {};
    return done.error().fault == Fault::bad_input ? Failure(done.error()) : worker->give_up(done.error());
  });
}

}  // namespace

Status tar_to_contents(Fd archive_end, Fd contents_end) {
  PieceSource source{Channel(std::move(archive_end))};
  const Channel contents(std::move(contents_end));
  const TarHandle handle(archive_read_new(), archive_read_free);
  const auto damaged = [&] {
    return bad_input("the archive is damaged, or is no tar archive: {}",
                     printable(tar_text(archive_error_string(handle.get()))));
  };
  for (const auto support :
       {archive_read_support_format_tar, archive_read_support_filter_gzip, archive_read_support_filter_bzip2,
        archive_read_support_filter_xz, archive_read_support_filter_zstd}) {
    support(handle.get());
  }
  if (archive_read_open(handle.get(), &source, nullptr, PieceSource::read, nullptr) != ARCHIVE_OK)
    return damaged();
  std::string buffer(wire::max_piece, '\0');
  std::uint64_t size = 0;
  for (std::uint64_t files = 0;; ++files) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle.get(), &entry);
    if (status == ARCHIVE_EOF) break;
    if ((status != ARCHIVE_OK && status != ARCHIVE_WARN) || archive_entry_size(entry) < 0) return damaged();
    size += static_cast<std::uint64_t>(archive_entry_size(entry));
    if (files == max_unpacked_files || size > max_unpacked_size) {
      return bad_input("the archive unpacks to more than {} files or {}", max_unpacked_files,
                       format_size(max_unpacked_size));
    }
    const wire::Member member = TRY(member_of(entry));
    TRY(post(contents, member));
    while (member.kind == MemberKind::file) {
      const la_ssize_t count = archive_read_data(handle.get(), buffer.data(), buffer.size());
      if (count < 0) return damaged();
      if (count == 0) break;
      TRY(wire::post_pieces(contents, std::string_view(buffer.data(), static_cast<std::size_t>(count))));
    }
  }
  // Padding follows the last file, and the sender must not meet a closed socket.
  while (!source.ended) {
    if (!source.advance()) return bad_input("the archive broke off");
  }
  return post(contents, wire::End());
}

Status contents_to_tar(Fd contents_end, Fd archive_end) {
  Channel contents(std::move(contents_end));
  contents.limit_messages(wire::max_content_item);
  // Freeing would close the archive as if it were whole, so it is failed first.
  const TarHandle handle(archive_write_new(), [](archive* open) {
    archive_write_fail(open);
    return archive_write_free(open);
  });
  const auto check = [&](la_ssize_t status) {
    if (status >= ARCHIVE_WARN) return Status();
    return Status(
        fail("cannot write the archive: {}", printable(tar_text(archive_error_string(handle.get())))));
  };
  TRY(check(archive_write_set_format_pax_restricted(handle.get())));
  TRY(check(archive_write_open_fd(handle.get(), archive_end.get())));
  for (;;) {
    const wire::ContentItem item = TRY(wire::take_content(contents));
    if (std::holds_alternative<wire::End>(item)) return check(archive_write_close(handle.get()));
    if (const auto* piece = std::get_if<wire::Piece>(&item)) {
      TRY(check(archive_write_data(handle.get(), piece->bytes.data(), piece->bytes.size())));
      continue;
    }
    const auto& member = std::get<wire::Member>(item);
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    // Whoever unpacks it on a host must not be led out of the folder by the guest's names.
    TRY(path_beneath(member.path));
    if (member.path.starts_with('/')) return fail("the guest named a file by an absolute path");
    archive_entry_copy_pathname(entry.get(), member.path.c_str());
    for (const auto& [kind, type] : tar_kinds) {
      if (kind == member.kind) archive_entry_set_mode(entry.get(), type | (member.mode & 07777));
    }
    archive_entry_set_uid(entry.get(), member.user);
    archive_entry_set_gid(entry.get(), member.group);
    archive_entry_set_mtime(entry.get(), member.modified, 0);
    archive_entry_set_size(entry.get(),
                           member.kind == MemberKind::file ? static_cast<la_int64_t>(member.size) : 0);
    if (member.kind == MemberKind::symlink) archive_entry_copy_symlink(entry.get(), member.target.c_str());
    TRY(check(archive_write_header(handle.get(), entry.get())));
  }
}

Result<std::future<Status>> start_reading_tar(Fd archive, Fd contents) {
  return start_converting(true, std::move(archive), std::move(contents));
}

Result<std::future<Status>> start_writing_tar(Fd contents, Fd archive) {
  return start_converting(false, std::move(contents), std::move(archive));
}

}  // namespace cofferdam::fleet
