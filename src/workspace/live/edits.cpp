#include "workspace/live/edits.hpp"

#include <unistd.h>
#include <climits>
#include <cstdio>
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::workspace {
namespace {

using storage::NodeType;

/// Its version must fit in the stage too, whose own path is longer.
Status check_depth(const std::string& path) {
  const bool fits =
      std::cmp_less(std::ranges::count(path, '/'), storage::Tree::max_depth) && path.size() < PATH_MAX - 512;
  return fits ? Status() : call_fails(ENAMETOOLONG);
}

Status check_permission(const std::string& path, int mode) {
  return outcome_of(::access(path.c_str(), mode));
}

Status at_entry(const std::string& path, const std::function<int(const Entry&)>& call) {
  return outcome_of(call(TRY(Entry::reach(path))));
}

Status rename_entries(const std::string& from, const std::string& to, unsigned flags) {
  const Entry target = TRY(Entry::reach(to));
  return at_entry(from, [&](const Entry& source) {
    return ::renameat2(source.at(), source.text(), target.at(), target.text(), flags);
  });
}

}  // namespace

Status Edits::check_new(const std::string& path) const {
  return hold_.node(path).exists() ? call_fails(EEXIST) : check_depth(path);
}

Status Edits::alter_leaf(const std::string& path, const std::function<Status(const std::string&)>& alter) {
  if (!is_held(path, hold_.node(path).type)) return keeper_.rewrite(path, [&] { return alter(path); });
  if (!hold_.has(path)) TRY(hold_.put(path, [&](const std::string& slot) { return copy_entry(path, slot); }));
  const Status altered = alter(hold_.location(path));
  warden_.consider(path);
  return altered;
}

Result<Fd> Edits::open(const std::string& path, int flags, mode_t mode) {
  constexpr int passed_on = O_ACCMODE | O_APPEND | O_TRUNC | O_CREAT | O_EXCL | O_SYNC | O_DSYNC | O_DIRECT |
                            O_NOATIME | O_NONBLOCK;
  Fd file;
  const auto open_at = [&](const std::string& place) -> Status {
    TRY(at_entry(place, [&](const Entry& entry) {
      file.reset(::openat(entry.at(), entry.text(), (flags & passed_on) | O_NOFOLLOW | O_NOCTTY | O_CLOEXEC,
                          mode & 0777));
      return file.get();
    }));
    if (place == path) keeper_.note_writer(file.get());
    return Status();
  };
  const storage::Node node = hold_.node(path);
  if (!node.exists()) {
    if ((flags & O_CREAT) == 0) return call_fails(ENOENT);
    TRY(check_depth(path));
    if (is_held(path, NodeType::file)) {
      TRY(check_permission(parent_path(path), W_OK));
      TRY(hold_.put(path, open_at));
      warden_.consider(path);
    } else {
      TRY(warden_.prepare_for(path, NodeType::file));
      flags |= O_EXCL;
      const Status made = keeper_.change({path}, [&] { return open_at(path); });
      if (!made)
        return made.error().code == EEXIST && !is_stand_in(path) ? call_fails(ERESTART)
                                                                 : Failure(made.error());
    }
    return file;
  }
  if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) return call_fails(EEXIST);
  if (node.type != NodeType::file || (flags & (O_ACCMODE | O_TRUNC)) == O_RDONLY) return Fd();
  TRY(check_permission(hold_.location(path), W_OK));
  // An object is named by its content, so any other content would be tampering.
  if (warden_.judge(path, node.type).part == GitPart::object && !file_name(path).starts_with("tmp_"))
    return call_fails(EACCES);
  TRY(alter_leaf(path, open_at));
  return file;
}

Status Edits::make_folder(const std::string& path, mode_t mode) {
  TRY(check_new(path));
  const Warden::Standing standing = warden_.judge(path, NodeType::folder);
  // Even an empty folder there would stop git or Cofferdam on the host.
  if ((standing.held && standing.by_content) || equal_ignoring_case(file_name(path), "cofferdam.toml"))
    return call_fails(EACCES);
  TRY(warden_.prepare_for(path, NodeType::folder));
  if (standing.held || hold_.is_gone(path)) return hold_.make_folder(path, mode & 0777);
  return keeper_.change({path}, [&] {
    return at_entry(path,
                    [&](const Entry& entry) { return ::mkdirat(entry.at(), entry.text(), mode & 01777); });
  });
}

Status Edits::make_leaf(const std::string& path, NodeType type,
                        const std::function<int(const Entry&)>& make) {
  TRY(check_new(path));
  if (!is_held(path, type)) {
    TRY(warden_.prepare_for(path, type));
    return keeper_.change({path}, [&] { return at_entry(path, make); });
  }
  if (type == NodeType::other) return call_fails(EACCES);
  TRY(hold_.put(path, [&](const std::string& slot) { return at_entry(slot, make); }));
  warden_.consider(path);
  return {};
}

Status Edits::take_away(const std::string& path, bool is_folder, bool is_moving) {
  if (!is_held(path, NodeType::none))
    return keeper_.change({path}, [&] { return remove_entry(path, is_folder); });
  if (is_folder && !TRY(hold_.list(path)).empty()) return call_fails(ENOTEMPTY);
  TRY(check_permission(parent_path(path), W_OK));
  TRY(hold_.remove(path));
  // Where its protected files have moved to, they wait; so they must stay here, or a `discard` loses both.
  if (!is_folder || !is_moving) warden_.consider(path);
  return {};
}

Status Edits::remove(const std::string& path, bool is_folder) {
  if (is_root(path)) return call_fails(EBUSY);
  // It still shows inside, so a program that has just seen it must not be told that it is absent.
  if (hold_.is_gone(path) && exists(path)) return {};
  const storage::Node node = hold_.node(path);
  if (!node.exists()) return call_fails(ENOENT);
  if (node.is_folder() != is_folder) return call_fails(is_folder ? ENOTDIR : EISDIR);
  return take_away(path, is_folder, false);
}

Status Edits::put_copy(const std::string& from, const std::string& to) {
  const NodeType type = hold_.node(from).type;
  const std::string source = hold_.location(from);
  if (type == NodeType::other) return call_fails(EPERM);
  if (!is_held(to, type)) {
    TRY(warden_.prepare_for(to, type, source));
    return keeper_.publish(hold_.location(from), to);
  }
  // The user's save had taken the held version out of the run's sight, so this one is made from theirs.
  if (hold_.has(to) && !hold_.is_shown(to)) hold_.rebase(to);
  TRY(hold_.put(to, [&](const std::string& slot) { return copy_entry(source, slot); }));
  warden_.consider(to);
  return {};
}

Status Edits::move_by_parts(const std::string& from, const std::string& to) {
  const storage::Node node = hold_.node(from);
  TRY(check_permission(parent_path(from), W_OK));
  if (node.is_folder()) {
    if (!hold_.node(to).exists()) TRY(make_folder(to, node.mode | S_IRWXU));
    for (const std::string& inner : TRY(hold_.list(from))) {
      // It may have been withdrawn, or have gone with another.
      if (hold_.node(inner).exists()) TRY(rename(inner, join_path(to, file_name(inner)), 0));
    }
    if (hold_.node(to).mode != node.mode) TRY(set_mode(to, node.mode));
  } else {
    TRY(put_copy(from, to));
  }
  return take_away(from, node.is_folder(), true);
}

Status Edits::exchange(const std::string& one, const std::string& other) {
  const storage::Node first = hold_.node(one);
  const storage::Node second = hold_.node(other);
  if (!first.exists() || !second.exists()) return call_fails(ENOENT);
  // As on a file system that cannot, so that the program falls back on plain renames.
  if (first.is_folder() || second.is_folder() || is_held(one, second.type) || is_held(other, first.type))
    return call_fails(EINVAL);
  return keeper_.change({one, other}, [&] { return rename_entries(one, other, RENAME_EXCHANGE); });
}

Status Edits::rename(const std::string& from, const std::string& to, unsigned flags) {
  if (is_root(from) || is_root(to)) return call_fails(EBUSY);
  if (flags == RENAME_EXCHANGE) return exchange(from, to);
  if ((flags & ~RENAME_NOREPLACE) != 0) return call_fails(EINVAL);
  const storage::Node source = hold_.node(from);
  const storage::Node target = hold_.node(to);
  if (!source.exists()) return call_fails(ENOENT);
  if (target.exists() && flags != 0) return call_fails(EEXIST);
  if (from == to) return {};
  if (is_within(to, from)) return call_fails(EINVAL);
  if (is_within(from, to)) return call_fails(ENOTEMPTY);
  if (target.exists() && source.is_folder() != target.is_folder())
    return call_fails(source.is_folder() ? ENOTDIR : EISDIR);
  if (target.is_folder() && !TRY(hold_.list(to)).empty()) return call_fails(ENOTEMPTY);
  if (target.is_leaf() && warden_.judge(to, source.type).part == GitPart::object)
    return take_away(from, false, false);
  if (hold_.touches(from) || hold_.touches(to)) return move_by_parts(from, to);

  const auto tree = TRY(entries_from(from));
  if (tree.empty()) return call_fails(ENOENT);
  std::vector<std::string> paths;
  for (const auto& entry : tree) {
    paths.push_back(entry.first);
    paths.push_back(to + entry.first.substr(from.size()));
    TRY(check_depth(paths.back()));
    // Now, since a move by parts cannot begin again.
    if (source.is_folder()) TRY(keeper_.check_at_rest(entry.first, node_at(entry.first)));
  }
  if (!warden_.lets_move(tree, from, to)) return move_by_parts(from, to);
  TRY(warden_.prepare_for(to, source.type, from));
  if (hold_.touches(from)) return move_by_parts(from, to);
  return keeper_.change(paths, [&] {
    // Not onto a file that has appeared since we looked.
    const Status moved = rename_entries(from, to, target.exists() ? 0 : RENAME_NOREPLACE);
    const int error = moved ? 0 : moved.error().code;
    return error == EEXIST && !target.exists() && !is_stand_in(to) ? call_fails(ERESTART)
           : error == EINVAL || error == EEXIST                    ? rename_entries(from, to, 0)
                                                                   : moved;
  });
}

Status Edits::link(const std::string& from, const std::string& to) {
  const storage::Node source = hold_.node(from);
  if (!source.exists()) return call_fails(ENOENT);
  TRY(check_new(to));
  if (source.type != NodeType::file && source.type != NodeType::link) return call_fails(EPERM);
  // Git checks that a link is the very file that it saw, and copies where it cannot link.
  if (source.links > 1 && warden_.judge(from, source.type).part == GitPart::object) return call_fails(EXDEV);
  if (!is_held(to, source.type)) TRY(warden_.prepare_for(to, source.type, hold_.location(from)));
  if (is_held(from, source.type) || is_held(to, source.type)) return put_copy(from, to);
  return keeper_.rewrite(
      from,
      [&]() -> Status {
        const Entry target = TRY(Entry::reach(to));
        return at_entry(from, [&](const Entry& entry) {
          return ::linkat(entry.at(), entry.text(), target.at(), target.text(), 0);
        });
      },
      to);
}

Status Edits::set_mode(const std::string& path, mode_t mode) {
  const storage::Node node = hold_.node(path);
  if (!node.exists()) return call_fails(ENOENT);
  if (node.type == NodeType::link) return call_fails(EOPNOTSUPP);
  mode &= node.is_folder() ? 03777 : 0777;
  const auto alter = [&](const std::string& place) {
    return at_entry(place, [&](const Entry& entry) { return ::fchmodat(entry.at(), entry.text(), mode, 0); });
  };
  if (node.mode == mode || is_root(path)) return {};
  if (node.type == NodeType::other) return alter(path);
  if (!node.is_folder()) return alter_leaf(path, alter);
  if (warden_.judge(path, node.type).held) return hold_.set_folder_mode(path, mode);
  return keeper_.change({path}, [&] { return alter(path); });
}

Status Edits::set_times(const std::string& path, const timespec* times) {
  const storage::Node node = hold_.node(path);
  if (!node.exists()) return call_fails(ENOENT);
  const auto alter = [&](const std::string& place) {
    return at_entry(place, [&](const Entry& entry) {
      return ::utimensat(entry.at(), entry.text(), times, AT_SYMLINK_NOFOLLOW);
    });
  };
  // Git freshens the time of each object that it finds it has, and a pack is too large to copy for that.
  const bool is_worth_keeping =
      node.is_leaf() && node.type != NodeType::other &&
      (hold_.has(path) || times != nullptr || warden_.judge(path, node.type).part != GitPart::object);
  return is_worth_keeping ? alter_leaf(path, alter) : alter(path);
}

Status Edits::truncate(const std::string& path, off_t size) {
  if (hold_.node(path).is_folder()) return call_fails(EISDIR);
  const Fd file = TRY(open(path, O_WRONLY, 0));
  return file ? outcome_of(::ftruncate(file.get(), size)) : call_fails(EINVAL);
}

Status Edits::check_access(const std::string& path, int mode) const {
  return hold_.node(path).type == NodeType::link ? Status() : check_permission(hold_.location(path), mode);
}

}  // namespace cofferdam::workspace
