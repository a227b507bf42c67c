#include "sandbox/plan/id_map.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/text.hpp"

namespace cofferdam::sandbox {
namespace {

/// With the caller's own, enough for every id that images use.
constexpr std::uint32_t most_subordinate_ids = 65535;
/// Root needs no entry. Neither useradd nor systemd gives out the ids from here on.
constexpr std::uint32_t first_id_for_root = 0x7000'0000;
constexpr const char* id_mappers[] = {"/usr/bin/newuidmap", "/usr/bin/newgidmap"};

/// Whether one line of our own user namespace's map holds the whole range.
bool is_mapped_here(const char* file, const IdRange& range) {
  const std::string text = read_file(file).value_or("");
  return std::ranges::any_of(split(text, '\n'), [&](std::string_view line) {
    auto columns = split(line, ' ');
    std::erase(columns, "");
    if (columns.size() != 3) return false;
    const std::int64_t first = parse_int(columns[0]).value_or(0);
    return first <= range.outside &&
           std::int64_t{range.outside} + range.count <= first + parse_int(columns[2]).value_or(0);
  });
}

IdRange choose_range(const char* listing, const char* own_map, const std::string& name) {
  std::vector<IdRange> choices;
  if (const auto listed = find_subordinate_range(read_file(listing).value_or(""), name, geteuid()))
    choices.push_back(*listed);
  if (geteuid() == 0) {
    choices.push_back({0, first_id_for_root, most_subordinate_ids});
    // Root of a container, or of a build, has only that one's ids to give.
    const std::string text = read_file(own_map).value_or("");
    const auto lines = split(trim(text), '\n');
    auto last = split(lines.back(), ' ');
    std::erase(last, "");
    if (last.size() == 3) {
      const std::int64_t end = parse_int(last[0]).value_or(0) + parse_int(last[2]).value_or(0);
      if (end > 1)
        choices.push_back(
            {0, 1, static_cast<std::uint32_t>(std::min<std::int64_t>(end - 1, most_subordinate_ids))});
    }
  }
  const auto usable =
      std::ranges::find_if(choices, [&](const IdRange& one) { return is_mapped_here(own_map, one); });
  return usable == choices.end() ? IdRange() : *usable;
}

std::vector<IdRange> ranges_around(std::uint32_t own, std::uint32_t own_outside, const IdRange& others) {
  std::vector<IdRange> ranges = {{own, own_outside, 1}};
  const std::uint32_t below = std::min(own, others.count);
  if (below > 0) ranges.push_back({0, others.outside, below});
  if (others.count > below) ranges.push_back({own + 1, others.outside + below, others.count - below});
  return ranges;
}

Status write_id_setting(pid_t pid, const char* name, const std::string& text) {
  const Fd file(open(fmt::format("/proc/{}/{}", pid, name).c_str(), O_WRONLY | O_CLOEXEC));
  if (!file || !write_all(file.get(), text)) return fail_errno("cannot map the image's users ({})", name);
  return {};
}

Result<Child> start_id_mapper(const char* program, pid_t pid, const std::vector<IdRange>& ranges,
                              int errors) {
  ProcessOptions options{.command = {program, std::to_string(pid)}, .descriptors = {-1, -1, errors}};
  for (const IdRange& range : ranges) {
    for (const std::uint32_t number : {range.inside, range.outside, range.count})
      options.command.push_back(std::to_string(number));
  }
  return Child::start(options);
}

}  // namespace

std::optional<IdRange> find_subordinate_range(std::string_view text, std::string_view name, uid_t user) {
  std::optional<IdRange> best;
  for (const std::string_view line : split(text, '\n')) {
    const auto columns = split(trim(line), ':');
    if (columns.size() != 3 || (columns[0] != name && parse_int(columns[0]) != user)) continue;
    const std::int64_t first = parse_int(columns[1]).value_or(0);
    const std::int64_t count =
        std::min<std::int64_t>(parse_int(columns[2]).value_or(0), most_subordinate_ids);
    if (first <= 0 || count <= 0 || first >= UINT32_MAX - count || (best && count <= best->count)) continue;
    best = {0, static_cast<std::uint32_t>(first), static_cast<std::uint32_t>(count)};
  }
  return best;
}

SubordinateIds SubordinateIds::of_user(const std::string& name) {
  SubordinateIds ids{choose_range("/etc/subuid", "/proc/self/uid_map", name),
                     choose_range("/etc/subgid", "/proc/self/gid_map", name)};
  if (ids.users.count == 0 || ids.groups.count == 0) {
    return {.lack = fmt::format("you have no subordinate ids (as root: `usermod --add-subuids 100000-165535 "
                                "--add-subgids 100000-165535 {}`)",
                                printable(name))};
  }
  if (geteuid() != 0 && !std::ranges::all_of(id_mappers, exists))
    return {.lack = "newuidmap is missing (install the package uidmap)"};
  return ids;
}

IdMap SubordinateIds::map(std::uint32_t user, std::uint32_t group) const {
  return {ranges_around(user, geteuid(), users), ranges_around(group, getegid(), groups)};
}

std::string id_map_text(const std::vector<IdRange>& ranges) {
  std::string text;
  for (const IdRange& range : ranges)
    text += fmt::format("{} {} {}\n", range.inside, range.outside, range.count);
  return text;
}

Status apply_id_map(pid_t pid, const IdMap& map) {
  if (map.has_one_user() || geteuid() == 0) {
    if (map.has_one_user()) TRY(write_id_setting(pid, "setgroups", "deny"));
    TRY(write_id_setting(pid, "uid_map", id_map_text(map.users)));
    return write_id_setting(pid, "gid_map", id_map_text(map.groups));
  }
  Pipe errors = TRY(make_pipe());
  Child users = TRY(start_id_mapper(id_mappers[0], pid, map.users, errors.write.get()));
  Child groups = TRY(start_id_mapper(id_mappers[1], pid, map.groups, errors.write.get()));
  errors.write.reset();
  if (users.wait().ok() && groups.wait().ok()) return {};
  return fail("cannot give the image's users your subordinate ids: {}",
              printable(trim(read_some(errors.read.get()).value_or("")), 400));
}

IdMap unchanged_ids(IdMap map) {
  for (std::vector<IdRange>* ranges : {&map.users, &map.groups}) {
    for (IdRange& range : *ranges) range.outside = range.inside;
  }
  return map;
}

}  // namespace cofferdam::sandbox
