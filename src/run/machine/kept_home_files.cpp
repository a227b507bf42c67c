#include "run/machine/kept_home_files.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "base/json/record.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "run/machine/agent_files.hpp"
#include "run/machine/settings_files.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "storage/tree.hpp"

namespace cofferdam::run {
namespace {

using storage::NodeType;
using storage::Tree;

/// It lies in the home so that it goes with a snapshot. The agent can change it, as it can the files.
constexpr const char* seed_record_path = ".cofferdam-seeds.json";

struct SeedRecord {
  std::map<std::string, std::string> files;

  void fields(Shape& shape) { shape.field("files", files, "what was last seeded, by path in the home"); }
};

Status replace_in_home(Tree& home, const std::string& path, std::string_view content, mode_t mode) {
  const storage::Place place = TRY(home.prepare(path));
  return write_file(join_path(descriptor_path(place.folder), place.name), content, mode);
}

/// Whatever the agent has left in the way is for the launch to report.
void make_mount_point(Tree& home, const std::string& path, bool folder) {
  const auto place = home.prepare(path);
  if (!place) return;
  if (folder) {
    mkdirat(place->folder, place->name.c_str(), 0755);
  } else {
    mknodat(place->folder, place->name.c_str(), S_IFREG | 0644, 0);
  }
}

void make_home_link(Tree& home, const std::string& path, const std::string& target) {
  const auto place = home.prepare(path);
  if (!place) return;
  if (read_link(place->folder, place->name)) unlinkat(place->folder, place->name.c_str(), 0);
  (void)!symlinkat(target.c_str(), place->folder, place->name.c_str());
}

/// Nothing if one of the three is no table of settings.
std::optional<std::string> merged_settings(const std::string& path, const std::string& present,
                                           const std::string* before, const std::string& after) {
  Result<Json> settings = parse_settings(path, present);
  const Result<Json> from = before != nullptr ? parse_settings(path, *before) : Json::object();
  const Result<Json> to = parse_settings(path, after);
  if (!settings || !from || !to) return std::nullopt;
  const Json unchanged = *settings;
  carry_changes(*settings, *from, *to);
  return *settings == unchanged ? present : settings_text(path, *settings);
}

/// `before` is null if there is no record of what was seeded.
Status update_seed(Tree& home, const std::string& path, const sandbox::File& seed, const std::string* before,
                   std::vector<std::string>& warnings) {
  const storage::Node node = TRY(home.node(path));
  if (node.exists() && before != nullptr && *before == seed.content) return {};
  if (node.exists() && node.type != NodeType::file) return {};
  const Result<std::string> present = node.exists() ? home.read(path, max_settings_size) : std::string();
  if (node.exists() && present == seed.content) return {};
  if (!node.exists() || (before != nullptr && present == *before))
    return replace_in_home(home, path, seed.content, seed.mode);
  if (const auto merged = present ? merged_settings(path, *present, before, seed.content) : std::nullopt)
    return *merged == *present ? Status() : replace_in_home(home, path, *merged, seed.mode);

  const storage::Place place = TRY(home.prepare(path));
  const std::string aside = place.name + ".old";
  if (renameat(place.folder, place.name.c_str(), place.folder, aside.c_str()) != 0)
    return fail_errno("cannot set it aside");
  warnings.push_back(fmt::format(
      "~/{0} in the kept home now is as the config has it; what was there is ~/{0}.old", printable(path)));
  return replace_in_home(home, path, seed.content, seed.mode);
}

}  // namespace

Status furnish_kept_home(const std::string& folder, const sandbox::Spec& spec, const Context& context,
                         std::vector<std::string>& warnings) {
  Tree home = TRY(Tree::open(folder));
  const auto in_home = [&](const std::string& path) {
    const sandbox::Mount* holder = sandbox::mount_showing(spec.mounts, parent_path(path));
    return holder != nullptr && holder->purpose == sandbox::Purpose::home;
  };
  for (const sandbox::Mount& mount : spec.mounts) {
    if (!mount.source.empty() && in_home(mount.target))
      make_mount_point(home, relative_path(mount.target, spec.home), is_folder(mount.source));
  }
  for (const sandbox::Link& link : spec.links) {
    if (in_home(link.path)) make_home_link(home, relative_path(link.path, spec.home), link.target);
  }

  std::vector<sandbox::File> seeds = TRY(agent_files(*context.config().secrets, spec.directory));
  seeds.insert(seeds.begin(), spec.files.begin(), spec.files.end());
  const std::string recorded = home.read(seed_record_path, max_settings_size).value_or("");
  const SeedRecord before = decode<SeedRecord>(parse_json(recorded).value_or(Json())).value_or(SeedRecord());
  SeedRecord after = before;
  for (const sandbox::File& seed : seeds) {
    if (!seed.seed || !in_home(seed.path)) continue;
    const std::string path = relative_path(seed.path, spec.home);
    if (is_covered_in_home(path, spec)) continue;
    const auto last = before.files.find(path);
    const Status updated =
        update_seed(home, path, seed, last == before.files.end() ? nullptr : &last->second, warnings);
    if (!updated) return Failure(updated.error().within(printable(join_path(folder, path))));
    after.files[path] = seed.content;
  }
  if (after.files == before.files) return {};
  const storage::Place place = TRY(home.prepare(seed_record_path));
  TRY(remove_tree(place.folder, place.name));
  return replace_in_home(home, seed_record_path, encode(after).dump(), 0600);
}

bool is_covered_in_home(const std::string& item, const sandbox::Spec& spec) {
  const sandbox::Mount* holder = sandbox::mount_showing(spec.mounts, join_path(spec.home, item));
  return holder != nullptr && holder->target != spec.home && is_within(holder->target, spec.home);
}

}  // namespace cofferdam::run
