#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <map>
#include <memory>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "image/layers/archive.hpp"
#include "sandbox/plan/mount_plan.hpp"

namespace cofferdam::image {
namespace {

using LayerMember = std::unique_ptr<archive_entry, void (*)(archive_entry*)>;

class LayerWriter {
 public:
  Status write(int root, int output) {
    archive* const handle = handle_.get();
    TRY(check(archive_write_set_format_pax_restricted(handle) == ARCHIVE_OK &&
              archive_write_set_bytes_in_last_block(handle, 1) == ARCHIVE_OK &&
              archive_write_open_fd(handle, output) == ARCHIVE_OK));
    TRY(add_entries(root, "", 0));
    return check(archive_write_close(handle) == ARCHIVE_OK);
  }

 private:
  [[nodiscard]] Status check(bool ok) const {
    if (ok) return {};
    const char* message = archive_error_string(handle_.get());
    return fail("cannot write the layer: {}", printable(message != nullptr ? message : ""));
  }

  static LayerMember member_at(const std::string& path, mode_t mode) {
    LayerMember member(archive_entry_new(), archive_entry_free);
    archive_entry_copy_pathname(member.get(), path.c_str());
    archive_entry_set_mode(member.get(), mode);
    archive_entry_set_size(member.get(), 0);
    return member;
  }

  Status begin(const LayerMember& member) {
    if (++entries_ > max_layer_entries) return refuse("it holds more than {} files", max_layer_entries);
    // The warning is for a name that is not ASCII, which is then written as plain bytes.
    const int status = archive_write_header(handle_.get(), member.get());
    return check(status == ARCHIVE_OK || status == ARCHIVE_WARN);
  }

  Status add_entries(int folder, const std::string& path, std::size_t depth) {
    for (const FolderEntry& entry : TRY(list_folder(folder))) {
      if (depth == max_layer_depth) return refuse("its folders are more than {} deep", max_layer_depth);
      std::string_view name = entry.name;
      if (name.ends_with(sandbox::set_aside_suffix)) {
        // It is the image's own file, unless a package has replaced our link since.
        name.remove_suffix(sandbox::set_aside_suffix.size());
        if (!is_within(read_link(folder, std::string(name)).value_or(""), sandbox::private_folder)) continue;
      }
      if (name.starts_with(whiteout_prefix))
        return refuse("a layer cannot hold the name /{}", printable(join_path(path, name)));
      const Status added = add(folder, entry.name, join_path(path, name), depth);
      // A running command may remove a file between the listing and its turn.
      if (!added && added.error().code != ENOENT) return added;
    }
    return {};
  }

  Status add(int folder, const std::string& name, const std::string& path, std::size_t depth) {
    struct stat status{};
    if (fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
      return fail_errno("/{}", printable(path));
    if (S_ISCHR(status.st_mode))
      return begin(member_at(join_path(parent_path(path), std::string(whiteout_prefix) + name), AE_IFREG));
    if (S_ISSOCK(status.st_mode) || S_ISBLK(status.st_mode)) return {};

    const LayerMember member = member_at(path, status.st_mode);
    archive_entry_set_uid(member.get(), status.st_uid);
    archive_entry_set_gid(member.get(), status.st_gid);
    archive_entry_set_mtime(member.get(), status.st_mtime, 0);
    if (S_ISFIFO(status.st_mode)) return begin(member);
    if (S_ISLNK(status.st_mode)) {
      const std::string target = TRY(read_link(folder, name));
      archive_entry_copy_symlink(member.get(), target.c_str());
      return is_within(target, sandbox::private_folder) ? Status() : begin(member);
    }

    const Fd file = TRY(open_beneath(folder, name, O_RDONLY | O_NONBLOCK));
    if (S_ISREG(status.st_mode) && status.st_nlink > 1) {
      if (const auto [first, is_new] = first_names_.emplace(status.st_ino, path); !is_new) {
        archive_entry_copy_hardlink(member.get(), first->second.c_str());
        return begin(member);
      }
    }
    add_attributes(file.get(), member);
    if (S_ISREG(status.st_mode))
      return add_content(file.get(), member, static_cast<std::uint64_t>(status.st_size));
    TRY(begin(member));
    if (char mark = 0; fgetxattr(file.get(), opaque_attribute, &mark, 1) == 1 && mark == 'y')
      TRY(begin(member_at(join_path(path, opaque_name), AE_IFREG)));
    return add_entries(file.get(), path, depth + 1);
  }

  /// libarchive pads a file that has shrunk meanwhile.
  Status add_content(int file, const LayerMember& member, std::uint64_t size) {
    content_size_ += size;
    if (content_size_ > max_layer_size) return refuse("it holds more than {}", format_size(max_layer_size));
    archive_entry_set_size(member.get(), static_cast<la_int64_t>(size));
    TRY(begin(member));
    for (std::string bytes;
         size > 0 && !(bytes = TRY(read_some(file, std::min<std::uint64_t>(size, 1 << 18)))).empty();
         size -= bytes.size())
      TRY(check(archive_write_data(handle_.get(), bytes.data(), bytes.size()) == std::ssize(bytes)));
    return {};
  }

  void add_attributes(int file, const LayerMember& member) {
    const ssize_t listed = flistxattr(file, buffer_.data(), buffer_.size());
    if (listed <= 0) return;
    const std::string names = buffer_.substr(0, static_cast<std::size_t>(listed));
    for (const std::string_view one : split(names, '\0')) {
      const std::string name(one);
      const ssize_t size =
          is_carried_attribute(name) ? fgetxattr(file, name.c_str(), buffer_.data(), buffer_.size()) : -1;
      if (size >= 0)
        archive_entry_xattr_add_entry(member.get(), name.c_str(), buffer_.data(),
                                      static_cast<std::size_t>(size));
    }
  }

  std::unique_ptr<archive, int (*)(archive*)> handle_{archive_write_new(), archive_write_free};
  std::string buffer_ = std::string(std::size_t{64} << 10, '\0');  ///< The kernel's most for attributes.
  std::map<ino_t, std::string> first_names_;
  std::size_t entries_ = 0;
  std::uint64_t content_size_ = 0;
};

}  // namespace

Status pack_layer(int root, int output) {
  return LayerWriter().write(root, output);
}

}  // namespace cofferdam::image
