#include "config/sections/sandbox_section.hpp"

#include <arpa/inet.h>
#include <algorithm>
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/path_lists.hpp"
#include "image/store/image.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::config {
namespace {

bool is_variable_name(std::string_view name) {
  return !name.empty() && !name.contains('=') && !name.contains('\0');
}

Status read_files_table(const Json& table, const Origin& origin, SandboxSection& section) {
  Fields files(table, "[files]");
  const auto paths = [&](std::string_view key) {
    std::vector<std::string> resolved;
    for (const std::string& path : read_paths(files, key)) resolved.push_back(origin.resolve(path));
    return resolved;
  };
  section.read = paths("read");
  section.write = paths("write");
  section.hide = paths("hide");
  section.cache = paths("cache");
  section.programs = paths("programs");
  const std::vector<std::string> programs = files.texts("programs");
  for (std::size_t index = 0; index < programs.size(); ++index) {
    if (!programs[index].contains('/')) section.programs[index] = programs[index];
  }
  section.protect = read_patterns(files, "protect");
  section.live = files.flag("live").value_or(false);
  return files.finish();
}

Status read_env_table(const Json& table, SandboxSection& section) {
  Fields env(table, "[env]");
  section.pass = env.texts("pass");
  for (const std::string& name : section.pass) {
    if (!is_variable_name(name))
      env.reject("pass", "takes names only; give a value with `set = { NAME = \"value\" }`");
  }
  for (const auto& [name, value] : env.entries("set")) {
    if (!is_variable_name(name))
      env.reject("set", fmt::format("has the bad name \"{}\"", printable(name, 80)));
    if (!value.is_string() || value.text().contains('\0')) {
      env.reject("set", fmt::format("must give {} a string with no NUL; put the value in quotes",
                                    printable(name, 80)));
    }
    section.set[name] = value.text();
  }
  return env.finish();
}

bool is_host_name(std::string_view name) {
  return !name.empty() && name.size() <= 253 && !name.contains('~') && percent_encode(name) == name;
}

std::string read_path_inside(Fields& fields, std::string_view key) {
  const std::optional<std::string> path = fields.text(key);
  if (path && (!path->starts_with('/') || path->contains('\0')))
    fields.reject(key, "must be an absolute path");
  return path ? normalise_path(*path) : "";
}

Result<ImageMount> read_image_mount(const Json& table, const Origin& origin) {
  Fields fields(table, "[[sandbox.mount]]");
  ImageMount mount{.target = read_path_inside(fields, "target"),
                   .volume = fields.text("volume").value_or("")};
  if (const auto source = fields.text("source")) mount.source = origin.resolve(*source);
  mount.writable = fields.flag("writable").value_or(mount.source.empty());
  mount.size = fields.size("size").value_or(0);
  if (mount.target.size() < 2) fields.reject("target", "must be a path below /");
  for (const char* ours : {"/proc", "/sys", sandbox::private_folder}) {
    if (is_within(mount.target, ours)) fields.reject("target", fmt::format("cannot lie in {}", ours));
  }
  if (mount.source.contains('\0')) fields.reject("source", "cannot hold a NUL character");
  if (!mount.source.empty() && !mount.volume.empty()) fields.reject("volume", "cannot go with `source`");
  if (mount.size != 0 && !(mount.source + mount.volume).empty())
    fields.reject("size", "is only for a mount in memory");
  if (!mount.volume.empty() && !storage::SandboxName::parse(mount.volume))
    fields.reject("volume", "must be up to 64 letters, digits, \".\", \"_\" and \"-\"");
  TRY(fields.finish());
  return mount;
}

Status read_image_table(const Json& table, const Origin& origin, ImageSection& section) {
  constexpr std::size_t most_mounts = 256;
  constexpr std::size_t longest_hostname = 64;
  Fields fields(table, "[sandbox]");
  if (const auto written = fields.text("image")) {
    const Result<std::string> reference = image::settle_reference(*written, origin.host, origin.folder);
    if (!reference) fields.reject("image", "is wrong: " + reference.error().message);
    section.image = reference.value_or("");
  }
  section.gvisor = fields.choice("backend", {"native", "gvisor"}) == "gvisor";
  section.user = fields.text("user").value_or("");
  section.workdir = read_path_inside(fields, "workdir");
  section.hostname = fields.text("hostname").value_or("");
  if (!section.hostname.empty() &&
      (!is_host_name(section.hostname) || section.hostname.size() > longest_hostname))
    fields.reject("hostname", "must be a host name of at most 64 characters");
  for (const auto& [name, address] : fields.entries("hosts")) {
    in6_addr parsed{};
    const char* text = address.text().c_str();
    if (!is_host_name(name) ||
        (inet_pton(AF_INET, text, &parsed) != 1 && inet_pton(AF_INET6, text, &parsed) != 1))
      fields.reject("hosts", "must give each host name an IP address");
    section.hosts[name] = text;
  }
  section.sudo = fields.flag("sudo").value_or(false);
  section.read_only = fields.flag("read_only").value_or(false);
  const std::vector<Json>& mounts = fields.list("mount");
  if (mounts.size() > most_mounts)
    fields.reject("mount", fmt::format("has more than {} entries", most_mounts));
  TRY(fields.finish());
  for (const Json& mount : mounts) section.mounts.push_back(TRY(read_image_mount(mount, origin)));
  return {};
}

Status read_limits_table(const Json& table, SandboxSection& section) {
  sandbox::Limits& limits = section.limits;
  constexpr std::uint64_t least_memory = 16 << 20;
  Fields fields(table, "[limits]");
  limits.time = fields.duration("time");
  limits.memory = fields.size("memory");
  limits.processes = fields.integer("processes", 1, 4'000'000);
  section.tokens = fields.integer("tokens", 1, INT64_MAX);
  limits.cpus = fields.number("cpus", 0.01, 4096);
  limits.disk = fields.size("disk");
  if (limits.disk && *limits.disk < (1U << 20)) fields.reject("disk", "must be at least \"1M\"");
  if (limits.time == Millis(0)) fields.reject("time", "must be more than zero; leave it out for no limit");
  if (limits.memory && *limits.memory < least_memory) fields.reject("memory", "must be at least \"16M\"");
  return fields.finish();
}

}  // namespace

Result<SandboxSection> read_sandbox_section(Fields& top, Origin& origin) {
  const Json& files = top.value("files");
  const Json& env = top.value("env");
  const Json& limits = top.value("limits");
  const Json& image = top.value("sandbox");
  SandboxSection section;
  TRY(read_image_table(image, origin, section.image));
  TRY(read_files_table(files, origin, section));
  TRY(read_env_table(env, section));
  TRY(read_limits_table(limits, section));
  return section;
}

}  // namespace cofferdam::config
