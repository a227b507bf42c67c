// The four ways in which a `HostConfig` asks for mounts.
#include <algorithm>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "engine/terms/requests.hpp"

namespace cofferdam::engine {
namespace {

constexpr std::size_t most_mounts = 60;
constexpr std::string_view copy_cause = "an empty volume always gets what the image has at its path";

bool is_among(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::ranges::count(words, word) > 0;
}

/// "SOURCE:TARGET[:OPTIONS]", or a target alone.
Mount read_bind(Wire& host, const std::string& written) {
  const std::vector<std::string_view> pieces = split(written, ':');
  if (pieces.size() == 1) return {.type = MountType::volume, .target = written};
  if (pieces.size() > 3 || pieces[0].empty())
    host.reject("Binds",
                fmt::format("has {}, which is not SOURCE:TARGET[:OPTIONS]", printable(written, 200)));
  Mount mount{.type = written.starts_with('/') ? MountType::bind : MountType::volume,
              .source = std::string(pieces[0]),
              .target = std::string(pieces[1]),
              .make_source = true};
  for (const std::string_view option : split(pieces.size() > 2 ? pieces[2] : "", ',')) {
    mount.writable = mount.writable && option != "ro";
    if (option == "nocopy") host.decline("NoCopy", copy_cause);
    if (!is_among(option, {"", "ro", "rw", "nocopy", "z", "Z", "private", "rprivate", "cached", "delegated",
                           "consistent"})) {
      host.reject("Binds", fmt::format("has the option {}, which is not supported", printable(option, 40)));
    }
  }
  return mount;
}

Mount read_tmpfs(Wire& host, const std::string& target, const std::string& options) {
  Mount mount{.type = MountType::tmpfs, .target = target};
  for (const std::string_view option : split(options, ',')) {
    if (option.starts_with("size=")) {
      const Result<std::uint64_t> size = parse_size(option.substr(5));
      if (!size) host.reject("Tmpfs", "has a bad size: " + size.error().message);
      mount.size = size.value_or(0);
    } else if (!is_among(option, {"", "rw", "exec", "nosuid", "nodev", "mode=1777"})) {
      host.decline("Tmpfs", fmt::format("it takes `size`, and not {}", printable(option, 40)));
    }
  }
  return mount;
}

Mount read_mount(const Json& item, Reading& reading) {
  Wire wire(item, reading);
  wire.pass_over({"Consistency"});
  const Result<MountType> type = decode<MountType>(wire.text("Type"));
  if (!type) wire.reject("Type", "of a mount is not supported: " + type.error().message);
  Mount mount{.type = type.value_or(MountType::bind),
              .source = wire.text("Source"),
              .target = wire.text("Target"),
              .writable = !wire.flag("ReadOnly")};
  Wire bind(wire.value("BindOptions"), reading);
  bind.allow_only("Propagation", {"private", "rprivate"}, "mounts do not propagate");
  bind.pass_over({"ReadOnlyForceRecursive"});
  mount.make_source = bind.flag("CreateMountpoint");
  Wire volume(wire.value("VolumeOptions"), reading);
  volume.allow_only("NoCopy", {}, copy_cause);
  mount.labels = volume.table("Labels");
  Wire(volume.value("DriverConfig"), reading).allow_only("Name", {"local"}, "the only driver is `local`");
  Wire tmpfs(wire.value("TmpfsOptions"), reading);
  tmpfs.allow_only("Mode", {"1023"}, "a tmpfs has the mode 1777");
  mount.size = static_cast<std::uint64_t>(std::max<std::int64_t>(tmpfs.integer("SizeBytes"), 0));
  return mount;
}

Status settle_mount(Mount& mount) {
  if (!mount.target.starts_with('/') || normalise_path(mount.target) == "/" || mount.target.contains('\0'))
    return bad_input("invalid mount path: {} must be absolute, and not /", printable(mount.target, 200));
  mount.target = normalise_path(mount.target);
  if (is_among(mount.target, {"/etc/hosts", "/etc/hostname", "/etc/resolv.conf"}))
    return refuse("Cofferdam refuses a mount at {}: it writes that file for each run", mount.target);
  if (mount.type == MountType::volume && !mount.source.empty()) return check_name("volume", mount.source);
  if (mount.type != MountType::bind) return {};
  if (!mount.source.starts_with('/'))
    return bad_input("invalid mount path: {} must be absolute", printable(mount.source, 200));
  mount.source = normalise_path(mount.source);
  return {};
}

void settle_mounts(std::vector<Mount>& mounts, Reading& reading) {
  if (mounts.size() > most_mounts) {
    reading.keep(bad_input("a container may have at most {} mounts", most_mounts));
    mounts.clear();
  }
  std::set<std::string> targets;
  for (Mount& mount : mounts) {
    if (const Status settled = settle_mount(mount); !settled) reading.keep(Failure(settled.error()));
    if (!targets.insert(mount.target).second)
      reading.keep(bad_input("Duplicate mount point: {}", printable(mount.target, 200)));
  }
}

}  // namespace

void read_mounts(Wire& host, Recipe& recipe) {
  std::vector<Mount>& mounts = recipe.mounts;
  host.allow_only("VolumeDriver", {"local"}, "the only driver is `local`");
  recipe.volumes_from = host.texts("VolumesFrom");
  for (const std::string& written : host.texts("Binds")) mounts.push_back(read_bind(host, written));
  for (const Json& item : host.list("Mounts")) mounts.push_back(read_mount(item, host.reading()));
  for (const auto& [target, options] : host.table("Tmpfs"))
    mounts.push_back(read_tmpfs(host, target, options));
  if (const std::int64_t size = host.integer("ShmSize");
      size > 0 && std::ranges::count(mounts, "/dev/shm", &Mount::target) == 0) {
    mounts.push_back(
        {.type = MountType::tmpfs, .target = "/dev/shm", .size = static_cast<std::uint64_t>(size)});
  }
  settle_mounts(mounts, host.reading());
}

void add_volumes(const std::set<std::string>& paths, Recipe& recipe, Reading& reading) {
  for (const std::string& path : paths) {
    if (recipe.mounts.size() <= most_mounts && std::ranges::count(recipe.mounts, path, &Mount::target) == 0)
      recipe.mounts.push_back({.type = MountType::volume, .target = path});
  }
  settle_mounts(recipe.mounts, reading);
}

}  // namespace cofferdam::engine
