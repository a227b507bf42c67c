#include "sandbox/plan/system.hpp"

#include <fcntl.h>

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/plan/identity.hpp"
#include "sandbox/plan/loopback.hpp"
#include "sandbox/plan/mount_plan.hpp"

namespace cofferdam::sandbox {
namespace {

constexpr const char* program_folders[] = {"/usr",   "/bin",   "/sbin",   "/lib",
                                           "/lib32", "/lib64", "/libx32", "/nix/store"};

constexpr const char* inherited_variables[] = {
    "TERM",   "COLORTERM",  "NO_COLOR", "TERM_PROGRAM", "TZ",          "LANG",       "LANGUAGE",
    "LC_ALL", "LC_COLLATE", "LC_CTYPE", "LC_MESSAGES",  "LC_MONETARY", "LC_NUMERIC", "LC_TIME"};

void add_system_path(Spec& spec, const std::string& path) {
  auto status = status_of(path);
  if (!status) return;
  std::string source = path;
  if (S_ISLNK(status->st_mode)) {
    source = real_path(path).value_or("");
    if (is_within(source, "/usr"))
      return spec.links.push_back({path, read_link(AT_FDCWD, path).value_or(source)});
    status = status_of(source);
  } else if (std::ranges::count(path, '/') > 2) {
    source = real_path(path).value_or(path);
  }
  // Started by root, the sandbox's user owns root's files, so only what anybody may read goes in.
  if (status && (status->st_mode & S_IROTH) != 0)
    spec.mounts.push_back({MountKind::read_only, Purpose::system, path, source});
}

std::string user_name(const Environment& host, const Identity& identity) {
  const std::string name = host.get("USER").value_or("");
  const bool plain = !name.empty() && name.size() <= 32 && percent_encode(name) == name;
  return plain && identity.host_user != 0 ? name : "agent";
}

std::vector<File> etc_files(const std::string& user, const Identity& identity, const std::string& home) {
  const std::string listed_home = home.find_first_of(":\n") == std::string::npos ? home : "/";
  return {
      {"/etc/passwd", fmt::format("{0}:x:{1}:{2}:{0}:{3}:/bin/sh\nroot:x:0:0:root:/root:/bin/sh\n"
                                  "nobody:x:65534:65534:nobody:/:/bin/false\n",
                                  user, identity.user, identity.group, listed_home)},
      {"/etc/group", fmt::format("{}:x:{}:\nroot:x:0:\nnogroup:x:65534:\n", user, identity.group)},
      {"/etc/hosts", "127.0.0.1 localhost cofferdam\n::1 localhost\n"},
      {"/etc/resolv.conf", fmt::format("nameserver {}\n", resolver_address)},
      {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
  };
}

}  // namespace

Spec system_spec(const Environment& host) {
  Spec spec{.home = host.home, .directory = host.home};
  for (const char* folder : program_folders) add_system_path(spec, folder);
  spec.mounts.push_back({MountKind::empty, Purpose::system, "/tmp"});
  spec.mounts.push_back({MountKind::empty, Purpose::system, "/var/tmp"});
  spec.links.push_back({"/etc/mtab", "/proc/self/mounts"});

  const Identity identity = Identity::current();
  const std::string user = user_name(host, identity);
  spec.files = etc_files(user, identity, spec.home);
  spec.variables = {{"HOME", spec.home},
                    {"USER", user},
                    {"LOGNAME", user},
                    {"SHELL", exists("/bin/bash") ? "/bin/bash" : "/bin/sh"}};
  for (const auto& [name, value] : host.variables) {
    if (std::ranges::count(inherited_variables, name) > 0) spec.variables[name] = value;
  }
  return spec;
}

Spec image_spec(const Environment& host, const std::string& hostname, const Variables& hosts) {
  Spec spec{.home = "/", .directory = "/"};
  spec.image.emplace();
  if (!hostname.empty()) spec.hostname = hostname;
  // A server that listens on its own name must be where that name leads others.
  std::string listed = fmt::format("127.0.0.1 localhost{}\n::1 localhost\n",
                                   hosts.contains(spec.hostname) ? "" : " " + spec.hostname);
  for (const auto& [name, address] : hosts) listed += fmt::format("{} {}\n", address, name);
  spec.files = {{"/etc/hosts", listed},
                {"/etc/hostname", spec.hostname + "\n"},
                {"/etc/resolv.conf", fmt::format("nameserver {}\n", resolver_address)}};
  spec.variables = {{"HOSTNAME", spec.hostname}};
  // The image may not have the user's locale.
  for (const char* name : {"TERM", "COLORTERM", "NO_COLOR"}) {
    if (const auto value = host.get(name)) spec.variables[name] = *value;
  }
  return spec;
}

void add_setting(Spec& spec, const std::string& variable, const std::string& line) {
  const std::string path = join_path(private_folder, lower(variable));
  if (spec.variables.try_emplace(variable, path).second) spec.files.push_back({path});
  if (const auto file = std::ranges::find(spec.files, path, &File::path); file != spec.files.end())
    file->content += line + "\n";
}

bool is_system_program(std::string_view path) {
  return std::ranges::any_of(program_folders, [&](const char* folder) { return is_within(path, folder); });
}

void announce_limits(Spec& spec) {
  const auto announce = [&](const char* name, std::uint64_t value) {
    spec.files.push_back({std::string("/sys/fs/cgroup/") + name, fmt::format("{}\n", value), 0444});
  };
  if (const auto cpus = spec.limits.cpus) {
    const auto quota = static_cast<std::uint64_t>(*cpus * cpu_period);
    spec.files.push_back({"/sys/fs/cgroup/cpu.max", fmt::format("{} {}\n", quota, cpu_period), 0444});
    announce("cpu/cpu.cfs_quota_us", quota);
    announce("cpu/cpu.cfs_period_us", cpu_period);
  }
  if (spec.limits.processes) announce("pids.max", *spec.limits.processes);
  if (!spec.limits.memory) return;
  // Runtimes choose between the two versions' files by what /proc/self/cgroup holds.
  for (const char* name :
       {"memory.max", "memory.high", "memory/memory.limit_in_bytes", "memory/memory.soft_limit_in_bytes"})
    announce(name, *spec.limits.memory);
  // The JVM believes only a mounted cgroup file system. Of two such options the later wins, so the user's
  // does.
  std::string& options = spec.variables["JAVA_TOOL_OPTIONS"];
  options.insert(0, fmt::format("-XX:MaxRAM={}{}", *spec.limits.memory, options.empty() ? "" : " "));
}

std::string search_path(const Spec& spec, const Environment& host) {
  const auto is_visible = [&](const std::string& folder) {
    const Mount* holder = mount_showing(spec.mounts, folder);
    const auto holds_mount = [&](const Mount& mount) {
      return mount.purpose == Purpose::program && parent_path(mount.target) == folder;
    };
    const auto meets_link = [&](const Link& link) {
      return parent_path(link.path) == folder || is_within(folder, link.path);
    };
    return (holder != nullptr && holder->kind != MountKind::empty && holder->purpose != Purpose::home) ||
           std::ranges::any_of(spec.mounts, holds_mount) || std::ranges::any_of(spec.links, meets_link);
  };
  std::vector<std::string> folders;
  const std::string wanted = host.get("PATH").value_or("") + ":/usr/local/bin:/usr/bin:/bin";
  for (const std::string_view entry : split(wanted, ':')) {
    const std::string folder = normalise_path(entry);
    if (folder.starts_with('/') && std::ranges::count(folders, folder) == 0 && is_visible(folder))
      folders.push_back(folder);
  }
  return join(folders, ":");
}

}  // namespace cofferdam::sandbox
