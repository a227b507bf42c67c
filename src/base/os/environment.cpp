#include "base/os/environment.hpp"

#include <unistd.h>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam {
namespace {

/// Read directly, because getpwuid loads name-service modules and cannot be linked statically.
std::string home_from_passwd() {
  const std::string passwd = read_file("/etc/passwd").value_or("");
  for (const std::string_view line : split(passwd, '\n')) {
    const auto columns = split(line, ':');
    if (columns.size() >= 6 && parse_int(columns[2]) == geteuid()) return std::string(columns[5]);
  }
  return "/nonexistent";
}

}  // namespace

Result<Environment> Environment::capture() {
  Environment host;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::size_t equals = text.find('=');
    if (equals != std::string_view::npos)
      host.variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  auto directory = real_path(".");
  if (!directory)
    return Failure(directory.error().within("the working directory is gone; change to another"));
  host.directory = std::move(*directory);
  const std::string home = host.get("HOME").value_or("");
  host.home = normalise_path(home.starts_with('/') ? home : home_from_passwd());
  host.home = real_path(host.home).value_or(host.home);
  const std::string state = host.get("XDG_STATE_HOME").value_or("");
  host.state = normalise_path((state.starts_with('/') ? state : host.home + "/.local/state") + "/cofferdam");
  return host;
}

std::optional<std::string> Environment::get(std::string_view name) const {
  const auto found = variables.find(name);
  return found != variables.end() ? std::optional(found->second) : std::nullopt;
}

std::string Environment::resolve(std::string_view path, std::string_view base) const {
  if (path == "~" || path.starts_with("~/")) return normalise_path(home + std::string(path.substr(1)));
  return normalise_path(join_path(base, path));
}

Result<std::string> Environment::state_folder(std::string_view name) const {
  std::string path = join_path(state, name);
  if (auto made = make_folders(path); !made) {
    return fail("{}; set XDG_STATE_HOME to a folder that you can write", made.error().message);
  }
  return path;
}

std::optional<std::string> Environment::find_program(std::string_view name) const {
  const auto runnable = [](const std::string& path) {
    return access(path.c_str(), X_OK) == 0 && !is_folder(path);
  };
  if (name.contains('/')) {
    std::string path = join_path(directory, name);
    return runnable(path) ? std::optional(path) : std::nullopt;
  }
  const std::string search = get("PATH").value_or("/usr/local/bin:/usr/bin:/bin");
  for (const std::string_view folder : split(search, ':')) {
    std::string path = join_path(join_path(directory, folder), name);
    if (runnable(path)) return path;
  }
  return std::nullopt;
}

std::string_view version() {
  return COFFERDAM_VERSION;
}

}  // namespace cofferdam
