#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>
#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <utility>
#include <vector>
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "image/layers/archive.hpp"

namespace cofferdam::image {
namespace {

using LayerReading = std::unique_ptr<archive, int (*)(archive*)>;

constexpr std::uint32_t nobodys_id = 65534;
constexpr std::size_t longest_named = 200;

/// Tools that make a root put these in. A sandbox has its own /dev, so they are left out.
constexpr auto usual_devices = std::to_array<std::string_view>(
    {"dev/console", "dev/full", "dev/null", "dev/ptmx", "dev/random", "dev/tty", "dev/urandom", "dev/zero"});

/// Relative, and empty for the root.
Result<std::string> path_in_layer(const char* written) {
  const std::string_view text = written != nullptr ? written : "";
  std::string path;
  std::size_t depth = 0;
  for (const std::string_view part : split(text, '/')) {
    if (part == "..") return bad_input("`{}` would lie outside the image", printable(text, longest_named));
    if (part.empty() || part == ".") continue;
    if (++depth > max_layer_depth) return bad_input("its folders are more than {} deep", max_layer_depth);
    path.append(path.empty() ? "" : "/").append(part);
  }
  return path;
}

/// An owner for whom there is no id becomes nobody, or else stays the only user.
Status set_owner(int folder, const char* name, std::int64_t user, std::int64_t group) {
  const auto attempt = [&](uid_t as_user, gid_t as_group) {
    return fchownat(folder, name, as_user, as_group, AT_SYMLINK_NOFOLLOW) == 0;
  };
  const auto fitting = [](std::int64_t id) {
    return id < 0 || id > INT32_MAX ? nobodys_id : static_cast<std::uint32_t>(id);
  };
  if (attempt(fitting(user), fitting(group))) return {};
  if (errno != EINVAL) return fail_errno("cannot set the owner");
  constexpr std::uint32_t unchanged = UINT32_MAX;
  if (!attempt(fitting(user), unchanged)) attempt(nobodys_id, unchanged);
  if (!attempt(unchanged, fitting(group))) attempt(unchanged, nobodys_id);
  return {};
}

Status make_opaque(int parent, const std::string& name) {
  const Fd folder = TRY(open_beneath(parent, name, O_RDONLY | O_DIRECTORY));
  if (fsetxattr(folder.get(), opaque_attribute, "y", 1, 0) == 0) return {};
  return fail_errno("the state folder's file system takes no extended attributes");
}

class LayerReader {
 public:
  LayerReader(int blob, int root) : blob_(blob), root_(root) {}

  Result<Unpacked> read() {
    TRY(open());
    archive_entry* member = nullptr;
    for (std::size_t count = 0;; ++count) {
      const int status = archive_read_next_header(tar_.get(), &member);
      if (status == ARCHIVE_EOF) break;
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return damaged(tar_);
      if (count == max_layer_entries) return bad_input("it holds more than {} files", max_layer_entries);
      const std::string path = TRY(path_in_layer(archive_entry_pathname(member)));
      if (path.empty()) continue;
      if (const Status added = add(path, member); !added)
        return Failure(added.error().within(fmt::format("`{}`", printable(path, longest_named))));
    }
    // The digest covers the padding too.
    while (!TRY(next_plain()).empty()) {
    }
    for (const auto& [path, time] : folder_times_) {
      const std::array<timespec, 2> times = {time, time};
      if (const auto folder = open_beneath(root_, path, O_RDONLY | O_DIRECTORY))
        futimens(folder->get(), times.data());
    }
    return Unpacked{"sha256:" + to_hex(digest_.finish()), plain_size_};
  }

 private:
  /// One reader decompresses and the other reads that, so that the bytes between them can be hashed.
  Status open() {
    struct stat status{};
    if (fstat(blob_, &status) != 0) return fail_errno("cannot look at it");
    blob_size_ = static_cast<std::uint64_t>(status.st_size);
    // Anything but ARCHIVE_OK would mean that libarchive starts a program to decompress.
    for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_zstd,
                               archive_read_support_filter_xz, archive_read_support_filter_bzip2,
                               archive_read_support_format_raw, archive_read_support_format_empty}) {
      if (support(plain_.get()) != ARCHIVE_OK)
        return fail("this libarchive lacks one of gzip, zstd, xz and bzip2");
    }
    archive_entry* whole = nullptr;
    if (archive_read_open_fd(plain_.get(), blob_, buffer_.size()) != ARCHIVE_OK) return damaged(plain_);
    const int opened = archive_read_next_header(plain_.get(), &whole);
    if (opened != ARCHIVE_OK && opened != ARCHIVE_EOF) return damaged(plain_);
    plain_ended_ = opened == ARCHIVE_EOF;

    const auto supply = [](archive* /*tar*/, void* self, const void** bytes) -> la_ssize_t {
      auto& reader = *static_cast<LayerReader*>(self);
      const Result<std::string_view> piece = reader.next_plain();
      if (!piece) reader.cause_ = piece.error();
      *bytes = reader.buffer_.data();
      return piece ? std::ssize(*piece) : -1;
    };
    archive_read_support_format_tar(tar_.get());
    archive_read_support_format_empty(tar_.get());
    if (archive_read_open(tar_.get(), this, nullptr, supply, nullptr) != ARCHIVE_OK) return damaged(tar_);
    return {};
  }

  Result<std::string_view> next_plain() {
    const la_ssize_t size =
        plain_ended_ ? 0 : archive_read_data(plain_.get(), buffer_.data(), buffer_.size());
    if (size < 0) return damaged(plain_);
    plain_ended_ = size == 0;
    const std::string_view piece(buffer_.data(), static_cast<std::size_t>(size));
    plain_size_ += piece.size();
    TRY(check_size(plain_size_));
    digest_.update(piece);
    return piece;
  }

  [[nodiscard]] Failure damaged(const LayerReading& reading) const {
    if (cause_) return Failure(*cause_);
    const char* message = archive_error_string(reading.get());
    return bad_input("it is damaged, or is no tar archive: {}",
                     printable(message != nullptr ? message : "it ends too early"));
  }

  [[nodiscard]] Status check_size(std::uint64_t size) const {
    if (size > max_layer_size) return bad_input("it unpacks to more than {}", format_size(max_layer_size));
    if (size <= layer_allowance || size / max_layer_expansion <= blob_size_) return {};
    return bad_input(
        "it unpacks to more than {} times its size, like a decompression bomb; if that is right, store the "
        "layer uncompressed",
        max_layer_expansion);
  }

  /// Makes it if the archive has not named it.
  Result<Fd> open_folder(const std::string& path) {
    auto folder = open_beneath(root_, path, O_PATH | O_DIRECTORY);
    if (folder) return folder;
    if (folder.error().code == ELOOP || folder.error().code == ENOTDIR)
      return bad_input("it would be reached through a link or a file");
    if (folder.error().code != ENOENT || path.empty()) return folder;
    const Fd parent = TRY(open_folder(parent_path(path)));
    const std::string name = file_name(path);
    if (mkdirat(parent.get(), name.c_str(), 0755) != 0) return fail_errno("cannot make its folder");
    TRY(set_owner(parent.get(), name.c_str(), 0, 0));
    return open_beneath(parent.get(), name, O_PATH | O_DIRECTORY);
  }

  Status add(const std::string& path, archive_entry* member) {
    if (const std::string folder = parent_path(path); !parent_ || folder != parent_path_) {
      parent_ = TRY(open_folder(folder));
      parent_path_ = folder;
    }
    const int parent = parent_.get();
    const std::string name = file_name(path);
    if (name.starts_with(whiteout_prefix)) return add_whiteout(name);

    const mode_t type = archive_entry_filetype(member);
    const char* linked = archive_entry_hardlink(member);
    if (type == AE_IFCHR && std::ranges::count(usual_devices, path) > 0) return {};
    if (linked == nullptr && type != AE_IFREG && type != AE_IFDIR && type != AE_IFLNK && type != AE_IFIFO)
      return bad_input("it is a device or a socket");

    // Of two members with one name the later wins.
    struct stat former{};
    const bool is_taken = fstatat(parent, name.c_str(), &former, AT_SYMLINK_NOFOLLOW) == 0;
    const bool is_merged = is_taken && S_ISDIR(former.st_mode) && type == AE_IFDIR && linked == nullptr;
    if (is_taken && !is_merged) TRY(remove_tree(parent, name));
    if (linked != nullptr) return add_hard_link(name, linked);

    const timespec time{archive_entry_mtime(member), archive_entry_mtime_nsec(member)};
    Fd file;
    if (type == AE_IFREG) {
      file = TRY(open_beneath(parent, name, O_WRONLY | O_CREAT | O_EXCL));
      TRY(write_content(file.get(), archive_entry_size(member)));
    } else if (type == AE_IFDIR) {
      if (!is_merged && mkdirat(parent, name.c_str(), 0700) != 0) return fail_errno("cannot make it");
      if (is_taken && !is_merged) TRY(make_opaque(parent, name));
      file = TRY(open_beneath(parent, name, O_RDONLY | O_DIRECTORY));
      folder_times_.emplace_back(path, time);
    } else {
      const char* target = archive_entry_symlink(member);
      const int made = type == AE_IFLNK ? symlinkat(target != nullptr ? target : "", parent, name.c_str())
                                        : mknodat(parent, name.c_str(), S_IFIFO | 0600, 0);
      if (made != 0) return fail_errno("cannot make it");
    }
    // In this order, since a change of owner clears the setuid bit and the capabilities.
    TRY(set_owner(parent, name.c_str(), archive_entry_uid(member), archive_entry_gid(member)));
    if (type != AE_IFLNK && fchmodat(parent, name.c_str(), archive_entry_perm(member) & ALLPERMS, 0) != 0)
      return fail_errno("cannot set its mode");
    if (file) set_attributes(file.get(), member);
    const std::array<timespec, 2> times = {time, time};
    utimensat(parent, name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW);
    return {};
  }

  /// It deletes from the layers below, and never from its own.
  Status add_whiteout(const std::string& marker) {
    if (marker == opaque_name) return make_opaque(parent_.get(), "");
    const std::string name = marker.substr(whiteout_prefix.size());
    if (name.empty() || name == "." || name == "..")
      return bad_input("it would delete what lies outside its folder");
    struct stat own{};
    if (fstatat(parent_.get(), name.c_str(), &own, AT_SYMLINK_NOFOLLOW) == 0)
      return S_ISDIR(own.st_mode) ? make_opaque(parent_.get(), name) : Status();
    if (mknodat(parent_.get(), name.c_str(), S_IFCHR, 0) != 0) return fail_errno("cannot note the deletion");
    return {};
  }

  Status add_hard_link(const std::string& name, const char* linked) {
    const std::string target = TRY(path_in_layer(linked));
    const auto folder = open_beneath(root_, parent_path(target), O_PATH | O_DIRECTORY);
    if (folder && linkat(folder->get(), file_name(target).c_str(), parent_.get(), name.c_str(), 0) == 0)
      return {};
    return bad_input("it is a hard link to `{}`, which is no file of this layer",
                     printable(linked, longest_named));
  }

  /// Stretches of zeros become holes.
  Status write_content(int file, std::int64_t size) {
    if (size < 0) return damaged(tar_);
    content_size_ += static_cast<std::uint64_t>(size);
    TRY(check_size(content_size_));
    const void* bytes = nullptr;
    std::size_t count = 0;
    la_int64_t offset = 0;
    la_int64_t written = 0;
    for (int status = 0;
         (status = archive_read_data_block(tar_.get(), &bytes, &count, &offset)) != ARCHIVE_EOF;) {
      if (status != ARCHIVE_OK) return damaged(tar_);
      const std::string_view piece(static_cast<const char*>(bytes), count);
      if (piece.find_first_not_of('\0') == piece.npos) continue;
      if (offset != written && lseek(file, offset, SEEK_SET) < 0) return damaged(tar_);
      TRY(write_all(file, piece));
      written = offset + std::ssize(piece);
    }
    if (written != size && ftruncate(file, size) != 0) return fail_errno("cannot write it");
    return {};
  }

  /// As in Docker, one that the file system does not take is left out.
  static void set_attributes(int file, archive_entry* member) {
    const char* name = nullptr;
    const void* value = nullptr;
    std::size_t size = 0;
    archive_entry_xattr_reset(member);
    while (archive_entry_xattr_next(member, &name, &value, &size) == ARCHIVE_OK) {
      if (is_carried_attribute(name)) fsetxattr(file, name, value, size, 0);
    }
  }

  int blob_;
  int root_;
  std::string buffer_ = std::string(std::size_t{256} << 10, '\0');
  LayerReading plain_{archive_read_new(), archive_read_free};
  LayerReading tar_{archive_read_new(), archive_read_free};
  std::optional<Error> cause_;  ///< Of a failure beneath the reader of the archive.
  bool plain_ended_ = false;
  Sha256 digest_;
  std::uint64_t blob_size_ = 0;
  std::uint64_t plain_size_ = 0;
  std::uint64_t content_size_ = 0;  ///< Holes included.
  Fd parent_;
  std::string parent_path_;
  std::vector<std::pair<std::string, timespec>> folder_times_;
};

}  // namespace

Result<Unpacked> unpack_layer(int blob, int root) {
  return LayerReader(blob, root).read();
}

}  // namespace cofferdam::image
