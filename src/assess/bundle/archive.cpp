#include "assess/bundle/archive.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <unistd.h>
#include <algorithm>
#include <cstdlib>
#include <set>
#include "base/library/library.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

using BundleArchive = std::unique_ptr<archive, int (*)(archive*)>;

constexpr std::size_t bundle_block = 65536;

std::string trouble_with(archive* handle) {
  const char* message = archive_error_string(handle);
  return printable(message != nullptr ? message : "it ends too early");
}

Status rewind_file(int fd) {
  return lseek(fd, 0, SEEK_SET) == 0 ? Status() : fail_errno("cannot go back in it; a bundle must be a file");
}

Status copy_member(archive* handle, const ArchiveMember& member, int content) {
  std::string buffer(bundle_block, '\0');
  for (std::uint64_t copied = 0;;) {
    const la_ssize_t size = archive_read_data(handle, buffer.data(), buffer.size());
    if (size < 0) return refuse("it is damaged: {}", trouble_with(handle));
    if (size == 0) return {};
    copied += static_cast<std::uint64_t>(size);
    if (copied > member.size) return refuse("its {} is longer than it may be", member.name);
    TRY(write_all(content, std::string_view(buffer.data(), static_cast<std::size_t>(size))));
  }
}

/// Comes with the archive, and then a file for each member.
struct UnpackBundle {
  static constexpr std::string_view verb = "unpack";
  using Reply = Done;
  std::vector<ArchiveMember> members;
  bool whole = false;

  void fields(Shape& shape) {
    shape.field("members", members);
    shape.field("whole", whole);
  }
};

Status serve_unpacking(const Channel& parent) {
  return serve_requests<std::variant<UnpackBundle>>(
      parent, [](const UnpackBundle& order, std::vector<Fd>& files) -> Status {
        if (files.size() != order.members.size() + 1) return fail("an order came without its descriptors");
        std::vector<int> contents;
        for (std::size_t index = 1; index < files.size(); ++index) contents.push_back(files[index].get());
        return unpack_bundle(files.front().get(), order.members, contents, order.whole);
      });
}

Status prepare_unpacking(std::string_view /*argument*/) {
  return load_libraries({Library::archive});
}

COFFERDAM_WORKER bundle_job{"cofferdam-bndl", serve_unpacking, prepare_unpacking};

}  // namespace

Status pack_bundle(const std::vector<ArchiveMember>& members, const std::vector<int>& contents, int output) {
  TRY(load_libraries({Library::archive}));
  const BundleArchive writer(archive_write_new(), archive_write_free);
  archive* const handle = writer.get();
  const auto check = [&](bool ok) {
    return ok ? Status() : fail("cannot write the bundle: {}", trouble_with(handle));
  };
  TRY(check(archive_write_set_format_pax_restricted(handle) == ARCHIVE_OK &&
            archive_write_add_filter_gzip(handle) == ARCHIVE_OK &&
            archive_write_set_bytes_in_last_block(handle, 1) == ARCHIVE_OK &&
            archive_write_open_fd(handle, output) == ARCHIVE_OK));
  for (std::size_t index = 0; index < members.size(); ++index) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> entry(archive_entry_new(),
                                                                         archive_entry_free);
    archive_entry_copy_pathname(entry.get(), members[index].name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), static_cast<la_int64_t>(members[index].size));
    archive_entry_set_mtime(entry.get(), to_millis(now()) / 1000, 0);
    TRY(check(archive_write_header(handle, entry.get()) == ARCHIVE_OK));
    TRY(rewind_file(contents[index]));
    for (std::string piece; !(piece = TRY(read_some(contents[index]))).empty();)
      TRY(check(archive_write_data(handle, piece.data(), piece.size()) == std::ssize(piece)));
  }
  return check(archive_write_close(handle) == ARCHIVE_OK);
}

Status unpack_bundle(int input, const std::vector<ArchiveMember>& members, const std::vector<int>& contents,
                     bool whole) {
  const BundleArchive reader(archive_read_new(), archive_read_free);
  archive* const handle = reader.get();
  // Reading on past the end of the archive shows what somebody has put behind it.
  if (archive_read_support_filter_gzip(handle) != ARCHIVE_OK ||
      archive_read_support_format_tar(handle) != ARCHIVE_OK ||
      archive_read_set_options(handle, "tar:read_concatenated_archives") != ARCHIVE_OK) {
    return fail("this libarchive lacks gzip or tar");
  }
  // With one layer of gzip and no holes, the work is bounded by the size of the file.
  if (archive_read_open_fd(handle, input, bundle_block) != ARCHIVE_OK || archive_filter_count(handle) > 2)
    return refuse("it is damaged, or is no gzipped tar archive");

  std::set<std::string> found;
  while (whole || found.size() < members.size()) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(handle, &entry);
    if (status == ARCHIVE_EOF) break;
    if (status != ARCHIVE_OK) return refuse("it is damaged: {}", trouble_with(handle));
    const char* path = archive_entry_pathname(entry);
    std::string name = path != nullptr ? path : "";
    if (name == "./" && archive_entry_filetype(entry) == AE_IFDIR) continue;
    if (name.starts_with("./")) name.erase(0, 2);
    const auto member = std::ranges::find(members, name, &ArchiveMember::name);
    if (member == members.end() && !whole) continue;
    if (member == members.end()) return refuse("it holds `{}`, which was not signed", printable(name, 200));
    if (!found.insert(name).second) return refuse("it holds {} twice", name);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != nullptr ||
        archive_entry_sparse_count(entry) > 0)
      return refuse("its {} is no plain file", name);
    TRY(copy_member(handle, *member, contents.at(static_cast<std::size_t>(member - members.begin()))));
  }
  for (const ArchiveMember& member : members) {
    if (!found.contains(member.name)) return refuse("it lacks {}", member.name);
  }
  return {};
}

Result<BundleUnpacker> BundleUnpacker::start() {
  BundleUnpacker unpacker;
  unpacker.worker_ = TRY(Worker::start(bundle_job));
  return unpacker;
}

Status BundleUnpacker::unpack(int input, const std::vector<ArchiveMember>& members,
                              const std::vector<int>& contents, bool whole) {
  TRY(rewind_file(input));
  std::vector<int> descriptors = {input};
  descriptors.insert(descriptors.end(), contents.begin(), contents.end());
  TRY(worker_->call(UnpackBundle{members, whole}, descriptors, std::chrono::hours(1)));
  for (const int content : contents) TRY(rewind_file(content));
  return {};
}

Result<Fd> make_scratch_file(const std::string& folder) {
  std::string path = folder + "/.cofferdam-XXXXXX";
  Fd file(mkostemp(path.data(), O_CLOEXEC));
  if (!file || unlink(path.c_str()) != 0) return fail_errno("cannot make a file in {}", printable(folder));
  return file;
}

}  // namespace cofferdam::assess
