#include "config/sections/sandbox_section.hpp"

#include "base/text/text.hpp"
#include "config/path_lists.hpp"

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

Status read_limits_table(const Json& table, SandboxSection& section) {
  sandbox::Limits& limits = section.limits;
  constexpr std::uint64_t least_memory = 16 << 20;
  Fields fields(table, "[limits]");
  limits.time = fields.duration("time");
  limits.memory = fields.size("memory");
  limits.processes = fields.integer("processes", 1, 4'000'000);
  section.tokens = fields.integer("tokens", 1, INT64_MAX);
  if (limits.time == Millis(0)) fields.reject("time", "must be more than zero; leave it out for no limit");
  if (limits.memory && *limits.memory < least_memory) fields.reject("memory", "must be at least \"16M\"");
  return fields.finish();
}

}  // namespace

Result<SandboxSection> read_sandbox_section(Fields& top, Origin& origin) {
  const Json& files = top.value("files");
  const Json& env = top.value("env");
  const Json& limits = top.value("limits");
  SandboxSection section;
  TRY(read_files_table(files, origin, section));
  TRY(read_env_table(env, section));
  TRY(read_limits_table(limits, section));
  return section;
}

}  // namespace cofferdam::config
