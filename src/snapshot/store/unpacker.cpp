#include "snapshot/store/unpacker.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "storage/record.hpp"

namespace cofferdam::snapshot {

Result<Unpacker> Unpacker::into(const std::string& folder) {
  if (::mkdir(folder.c_str(), 0700) != 0) return fail_errno("cannot make {}", printable(folder));
  return Unpacker(TRY(storage::Tree::open(TRY(real_path(folder)))));
}

Status Unpacker::begin(const Entry& entry) {
  TRY(close_file());
  const auto shown = [&] { return printable(entry.path, 200); };
  if (!storage::is_plain_path(entry.path)) return bad_input("`{}` would lie outside the home", shown());
  const auto folders = std::ranges::count(entry.path, '/') + (entry.node.is_folder() ? 1 : 0);
  if (static_cast<std::size_t>(folders) > storage::Tree::max_depth) {
    return bad_input("`{}` lies more than {} folders deep", shown(), storage::Tree::max_depth);
  }
  if (!folder_paths_.contains(parent_path(entry.path))) {
    return bad_input("`{}` lies behind a link, or in a folder that was not listed", shown());
  }
  if ((entry.node.mode & ~0777U) != 0) return bad_input("`{}` has a setuid, setgid or sticky bit", shown());

  const storage::Place place = TRY(tree_.prepare(entry.path));
  int result = -1;
  if (entry.node.is_folder()) {
    result = ::mkdirat(place.folder, place.name.c_str(), 0700);
  } else if (entry.node.type == storage::NodeType::link && !entry.target.empty() &&
             !entry.target.contains('\0')) {
    result = ::symlinkat(entry.target.c_str(), place.folder, place.name.c_str());
  } else if (entry.node.type == storage::NodeType::file) {
    result = ::openat(place.folder, place.name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  } else {
    return bad_input("`{}` is not a file, a folder or a symbolic link", shown());
  }
  if (result < 0 && errno == EEXIST) return bad_input("`{}` is listed twice", shown());
  if (result < 0 && errno == ENAMETOOLONG) return bad_input("`{}` has too long a name or target", shown());
  if (result < 0) return fail_errno("cannot make `{}`", printable(entry.path, 200));

  if (entry.node.type == storage::NodeType::link) return tree_.set_modified(entry.path, entry.node.modified);
  if (entry.node.is_folder()) {
    folders_.push_back(entry);
    folder_paths_.insert(entry.path);
  } else {
    file_.reset(result);
    current_ = entry;
    written_ = 0;
  }
  return {};
}

Status Unpacker::write(std::string_view bytes) {
  if (!file_ || bytes.size() > current_.node.size - written_)
    return bad_input("an entry has more content than it states");
  written_ += bytes.size();
  const bool is_zeros = bytes.starts_with('\0') && bytes.substr(1) == bytes.substr(0, bytes.size() - 1);
  if (!is_zeros) return write_all(file_.get(), bytes);
  // Leaves a hole, which takes no room.
  if (::ftruncate(file_.get(), static_cast<off_t>(written_)) != 0 || ::lseek(file_.get(), 0, SEEK_END) < 0) {
    return fail_errno("cannot write `{}`", printable(current_.path));
  }
  return {};
}

Status Unpacker::close_file() {
  const Fd file = std::move(file_);
  if (!file) return {};
  if (written_ != current_.node.size) return bad_input("`{}` is cut short", printable(current_.path, 200));
  if (::fchmod(file.get(), current_.node.mode) != 0)
    return fail_errno("cannot write `{}`", printable(current_.path));
  return tree_.set_modified(current_.path, current_.node.modified);
}

Status Unpacker::finish() {
  TRY(close_file());
  for (; !folders_.empty(); folders_.pop_back()) {
    const Entry& folder = folders_.back();
    TRY(tree_.set_mode(folder.path, folder.node.mode));
    TRY(tree_.set_modified(folder.path, folder.node.modified));
  }
  return {};
}

}  // namespace cofferdam::snapshot
