#include "sandbox/plan/host_paths.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/plan/mount_plan.hpp"

namespace cofferdam::sandbox {
namespace {

/// Folders under the home that hold only installed programs, and need to be whole for their shims to work.
constexpr const char* version_managers[] = {".pyenv",
                                            ".rbenv",
                                            ".nodenv",
                                            ".asdf",
                                            ".volta",
                                            ".rustup/toolchains",
                                            ".sdkman/candidates",
                                            ".local/share/mise",
                                            ".local/share/uv/python"};
/// Folders under the home in which each entry is one installation.
constexpr const char* version_lists[] = {".nvm/versions/node", ".local/share/fnm/node-versions",
                                         ".local/share/claude/versions"};
/// What is taken of a prefix. The rest of it may be anything, such as ~/.cargo/credentials.toml.
constexpr const char* prefix_parts[] = {"bin", "lib", "lib64", "libexec", "share", "include", "pyvenv.cfg"};

std::optional<std::string> managed_installation(const std::string& file, const std::string& home) {
  for (const char* manager : version_managers) {
    if (is_within(file, join_path(home, manager))) return join_path(home, manager);
  }
  for (const char* name : version_lists) {
    const std::string list = join_path(home, name);
    if (is_within(file, list) && file != list)
      return join_path(list, split(relative_path(file, list), '/')[0]);
  }
  return std::nullopt;
}

/// The program that a script's first line names; empty for anything else.
std::string interpreter_of(const std::string& file) {
  const auto script = open_file(file, O_RDONLY | O_NONBLOCK);
  const std::string head = script ? read_some(script->get(), 256).value_or("") : "";
  if (!head.starts_with("#!")) return "";
  for (const std::string_view word : split(trim(split(head, '\n')[0].substr(2)), ' ')) {
    if (!word.empty() && !word.starts_with('-') && !word.contains('=') && file_name(word) != "env")
      return std::string(word);
  }
  return "";
}

}  // namespace

Result<Traced> trace_path(const std::string& path) {
  constexpr std::size_t max_links = 40;
  Traced traced{"/"};
  for (std::string rest = path; !rest.empty();) {
    const std::size_t slash = rest.find('/');
    const std::string next = normalise_path(join_path(traced.real, rest.substr(0, slash)));
    rest.erase(0, slash == std::string::npos ? slash : slash + 1);
    const auto target = read_link(AT_FDCWD, next);
    if (!target) {
      errno = target.error().code;
      if (errno != EINVAL) return fail_errno("{}", printable(path));
      traced.real = next;
      continue;
    }
    if (traced.links.size() == max_links) return bad_input("{}: too many symlinks", printable(path));
    traced.links.push_back({next, *target});
    if (target->starts_with('/')) traced.real = "/";
    rest = *target + "/" + rest;
  }
  return traced;
}

Status check_shareable(const std::string& folder, const Environment& host) {
  if (is_within(host.home, folder)) {
    return bad_input("{} {} your home folder, which would put every key in reach", printable(folder),
                     folder == host.home ? "is" : "holds");
  }
  if (is_within(folder, real_path(host.state).value_or(host.state))) {
    return bad_input("{} is in Cofferdam's own state folder, which is never mounted", printable(folder));
  }
  const bool is_kernels = is_within(folder, "/proc") || is_within(folder, "/sys") ||
                          (is_within(folder, "/dev") && !folder.starts_with("/dev/shm/"));
  if (is_kernels || folder == "/etc" || folder == "/run")
    return bad_input("{} belongs to the machine, and the sandbox has its own", printable(folder));
  return {};
}

bool HostPaths::is_writable(const std::string& path) const {
  return std::ranges::any_of(
      writable_, [&](const std::string& folder) { return path != folder && is_within(path, folder); });
}

bool HostPaths::is_shown(const std::string& path) const {
  const Mount* holder = mount_showing(spec_.mounts, path);
  return is_writable(path) || (holder != nullptr && holder->kind != MountKind::empty);
}

void HostPaths::add_links(const std::vector<Link>& links) {
  for (const Link& link : links) {
    if (!is_shown(link.path) && std::ranges::count(spec_.links, link.path, &Link::path) == 0)
      spec_.links.push_back(link);
  }
}

Result<Traced> HostPaths::trace_shareable(const std::string& path, MountKind kind) const {
  Traced traced = TRY(trace_path(path));
  for (const Link& link : traced.links) {
    const bool leaves_anothers = std::ranges::any_of(writable_by_others_, [&](const std::string& folder) {
      return is_within(link.path, folder) && !is_within(traced.real, folder);
    });
    if (!leaves_anothers && !is_writable(link.path) && (kind != MountKind::writable || link.path != path))
      continue;
    return refuse("{} is a symlink that an earlier run could have left; if you mean {}, name that instead",
                  printable(link.path), printable(traced.real));
  }
  TRY(check_shareable(traced.real, host_));
  return traced;
}

Status HostPaths::share(const std::string& path, MountKind kind, Purpose purpose) {
  const Traced traced = TRY(trace_shareable(path, kind));
  add_links(traced.links);
  spec_.mounts.push_back({kind, purpose, traced.real, traced.real});
  return {};
}

Status HostPaths::share_in_place(const std::string& path) {
  TRY(trace_shareable(path, MountKind::read_only));
  return is_shown(path) ? Status() : share_at(path, path, MountKind::read_only);
}

Status HostPaths::share_at(const std::string& path, const std::string& target, MountKind kind) {
  const Traced traced = TRY(trace_shareable(path, kind));
  spec_.mounts.push_back({kind, Purpose::configured, target, traced.real});
  if (const std::string state = real_path(host_.state).value_or(host_.state); is_within(state, traced.real))
    hide_where_moved(state);
  return {};
}

Status HostPaths::share_cache(const std::string& path) {
  const Result<Traced> traced = trace_shareable(path, MountKind::read_only);
  if (!traced && traced.error().code != ENOENT) return Failure(traced.error());
  const std::string& real = traced ? traced->real : path;
  if (is_writable(real) || std::ranges::count(writable_, real) > 0)
    return bad_input("{} is in a folder that the sandbox writes to already", printable(real));
  if (traced && !is_folder(real)) return bad_input("{} is no folder", printable(real));
  if (traced) add_links(traced->links);
  if (const Mount* holder = mount_showing(spec_.mounts, real); holder != nullptr && is_cache(*holder))
    return {};
  if (traced) {
    spec_.mounts.push_back({MountKind::staged, Purpose::program, real, real});
  } else if (is_within(path, spec_.home) && !is_shown(path)) {
    spec_.mounts.push_back({MountKind::staged, Purpose::program, path});
  }
  return {};
}

Status HostPaths::hide(const std::string& path) {
  const std::string real = TRY(real_path(path));
  spec_.mounts.push_back({MountKind::hidden, Purpose::configured, real});
  hide_where_moved(real);
  return {};
}

void HostPaths::hide_where_moved(const std::string& real) {
  std::vector<std::string> places;
  for (const Mount& mount : spec_.mounts) {
    if (mount.source.empty() || mount.source == mount.target) continue;
    if (is_within(mount.source, real)) {
      places.push_back(mount.target);
    } else if (is_within(real, mount.source)) {
      places.push_back(join_path(mount.target, relative_path(real, mount.source)));
    }
  }
  for (std::string& place : places)
    spec_.mounts.push_back({MountKind::hidden, Purpose::configured, std::move(place)});
}

std::vector<std::string> HostPaths::installation_of(const std::string& file) const {
  if (const auto managed = managed_installation(file, host_.home)) return {*managed};
  constexpr std::string_view packages = "/node_modules/";
  if (const std::size_t at = file.find(packages); at != std::string::npos)
    return {file.substr(0, at + packages.size() - 1)};
  if (is_within(file, "/opt")) return {join_path("/opt", split(relative_path(file, "/opt"), '/')[0])};

  const std::string prefix = parent_path(parent_path(file));
  if (exists(prefix + "/pkg/tool") && exists(prefix + "/VERSION")) return {prefix};  // A Go toolchain.
  // ~/.local/share holds keyrings and histories; ~/.local/lib holds what `pip install --user` put there.
  if (prefix == host_.home + "/.local") return {file, prefix + "/lib"};
  if (file_name(parent_path(file)) != "bin" || !check_shareable(prefix, host_)) return {file};
  std::vector<std::string> parts;
  for (const char* part : prefix_parts) parts.push_back(join_path(prefix, part));
  // Beside rustup, cargo and rustc are only proxies for the toolchain that its settings name.
  if (exists(prefix + "/bin/rustup")) {
    for (const char* part : {".rustup/toolchains", ".rustup/settings.toml"})
      parts.push_back(join_path(host_.home, part));
  }
  return parts;
}

void HostPaths::add_program_file(const std::string& path, bool named_by_user, int depth) {
  const auto traced = trace_path(path);
  if (!traced || is_folder(traced->real) || access(traced->real.c_str(), X_OK) != 0) return;
  // A project's .venv/bin/python may lead into a version manager. Anything else that the sandbox could have
  // written leads nowhere.
  const bool planted = !named_by_user || std::ranges::any_of(traced->links, [&](const Link& link) {
    return is_writable(link.path);
  });
  if (planted && !is_shown(traced->real) && !managed_installation(traced->real, host_.home)) return;

  std::vector<std::string> wanted =
      is_shown(traced->real) ? std::vector<std::string>() : installation_of(traced->real);
  for (const Link& link : traced->links) {
    // A virtual environment's interpreter is a link out of it, and finds its packages beside that link.
    if (!planted && exists(parent_path(parent_path(link.path)) + "/pyvenv.cfg"))
      std::ranges::move(installation_of(link.path), std::back_inserter(wanted));
  }
  for (const std::string& part : wanted) {
    if (is_shown(part) || !exists(part)) continue;
    if (const auto target = read_link(AT_FDCWD, part)) {
      add_links({{part, *target}});
    } else if (check_shareable(part, host_)) {
      spec_.mounts.push_back({MountKind::read_only, Purpose::program, part, part});
    }
  }
  add_links(traced->links);

  const std::string interpreter = depth < 4 ? interpreter_of(traced->real) : "";
  if (const auto found = interpreter.empty() ? std::nullopt : host_.find_program(interpreter)) {
    add_program_file(*found, !interpreter.contains('/') || (!planted && !is_writable(traced->real)),
                     depth + 1);
  }
}

void HostPaths::add_program(const std::string& name) {
  if (const auto found = host_.find_program(name)) add_program_file(*found, true, 0);
}

std::optional<std::string> HostPaths::add_projects_program(const std::string& path) {
  add_program_file(path, false, 0);
  const Result<std::string> real = real_path(path);
  if (!real || is_shown(*real) || is_within(*real, parent_path(parent_path(path)))) return std::nullopt;
  return *real;
}

}  // namespace cofferdam::sandbox
