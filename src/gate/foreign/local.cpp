#include "gate/foreign/local.hpp"

#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "gate/foreign/mounts.hpp"
#include "gate/witness/sockets.hpp"
#include "secrets/scan/scan.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::size_t max_findings_shown = 20;

void add_credentials_probe(std::string id, const std::vector<secrets::Finding>& findings,
                           const std::string& searched, const ForeignOptions& options, Report& report) {
  std::vector<std::string> stopping;
  for (const secrets::Finding& finding : findings) {
    if (!finding.is_long_lived(now()) ||
        std::count(options.accepted.begin(), options.accepted.end(), finding.fingerprint) > 0) {
      continue;
    }
    stopping.push_back(fmt::format("{} in {} ({})", finding.kind, finding.place(), finding.fingerprint));
  }
  if (stopping.empty()) {
    std::string rest =
        findings.empty() ? "" : fmt::format(", but for {} accepted or short-lived", findings.size());
    return report.add(std::move(id), Outcome::pass, "no credential in " + searched + rest);
  }
  if (std::size_t count = stopping.size(); count > max_findings_shown) {
    stopping.resize(max_findings_shown);
    stopping.push_back(fmt::format("{} more", count - max_findings_shown));
  }
  report.add(std::move(id), Outcome::fail,
             join(stopping, ", ") +
                 "; broker it from outside, take it out of the sandbox, or --accept its fingerprint");
}

/// No root lies within another. "/" is searched only when it is asked for.
Result<std::vector<std::string>> credential_roots(const ForeignOptions& options, const Environment& inside) {
  std::set<std::string> wanted;
  for (const std::string& path : options.scan) {
    auto real = real_path(inside.resolve(path, inside.directory));
    if (!real) return bad_input("--scan: {}", real.error().message);
    wanted.insert(*real);
  }
  for (const std::string& path :
       {inside.home, inside.directory, std::string("/run/secrets"), std::string("/var/run/secrets")}) {
    if (auto real = real_path(path); real && *real != "/") wanted.insert(*real);
  }
  std::vector<std::string> roots;
  for (const std::string& path : wanted) {
    auto holds = [&](const std::string& root) { return is_within(path, root); };
    if (std::none_of(roots.begin(), roots.end(), holds)) roots.push_back(path);
  }
  return roots;
}

/// An engine's socket may be mounted under any name, but the mount table shows what it was called outside.
std::vector<std::string> mounted_engine_sockets(const std::vector<std::string>& usual) {
  std::vector<std::string> paths;
  for (const MountRow& row : parse_mount_table(read_file("/proc/self/mountinfo").value_or(""))) {
    for (const std::string& path : usual) {
      if (file_name(path) == file_name(row.root)) paths.push_back(row.point);
      if (row.point != "/" && file_name(row.root) == file_name(parent_path(path)))
        paths.push_back(join_path(row.point, file_name(path)));
    }
  }
  return paths;
}

std::string_view status_field(std::string_view status, std::string_view name) {
  for (std::string_view line : split(status, '\n')) {
    if (line.starts_with(name) && line.substr(name.size()).starts_with(':'))
      return trim(line.substr(name.size() + 1));
  }
  return "";
}

}  // namespace

Status probe_credentials(const ForeignOptions& options, const Environment& inside, Report& report) {
  std::vector<secrets::Finding> in_variables;
  for (const auto& [name, value] : inside.variables) {
    for (const secrets::Detection& found : secrets::detect_variable(name, value))
      in_variables.push_back(found.finding);
  }
  add_credentials_probe("credentials.environment", in_variables, counted(inside.variables.size(), "variable"),
                        options, report);

  const std::vector<std::string> roots = TRY(credential_roots(options, inside));
  if (roots.empty()) {
    report.add("credentials.files", Outcome::not_checked,
               "there is no home or working folder; name one with --scan");
    return {};
  }
  Progress progress("searching for credentials");
  secrets::ScanResult all;
  secrets::ScanWorker here;
  here.confined = false;
  for (const std::string& root : roots) {
    auto found = secrets::scan(
        root, {.progress = [&](std::size_t done, std::size_t total) { progress.update(done, total); },
               .worker = &here});
    if (!found) {
      report.add("credentials.files", Outcome::unknown, printable(found.error().message));
      return {};
    }
    all.add(std::move(*found));
  }
  if (all.skipped.total() > 0) report.remarks.push_back(all.skipped.describe());
  if (all.findings.empty() && !all.locked.empty()) {
    report.add("credentials.files", Outcome::unknown,
               fmt::format("{} cannot be searched, but the agent could open it with chmod; make it readable",
                           printable(all.locked.front())));
    return {};
  }
  add_credentials_probe("credentials.files", all.findings,
                        counted(all.files, "file") + " under " + printable(join(roots, ", ")), options,
                        report);
  return {};
}

void probe_engine_sockets(const std::vector<std::string>& more, const Environment& inside, Report& report) {
  std::vector<std::string> usual;
  const std::string own_folder =
      inside.get("XDG_RUNTIME_DIR").value_or(fmt::format("/run/user/{}", ::getuid()));
  for (const char* name : {"docker.sock", "dockershim.sock", "cri-dockerd.sock", "containerd/containerd.sock",
                           "k3s/containerd/containerd.sock", "crio/crio.sock", "podman/podman.sock",
                           "buildkit/buildkitd.sock"}) {
    for (const std::string& folder : {std::string("/run"), std::string("/var/run"), own_folder}) {
      usual.push_back(join_path(folder, name));
    }
  }
  std::vector<std::string> paths = mounted_engine_sockets(usual);
  paths.insert(paths.end(), usual.begin(), usual.end());
  paths.insert(paths.end(), more.begin(), more.end());
  paths.insert(paths.end(), {join_path(inside.home, ".docker/run/docker.sock"), "/var/lib/lxd/unix.socket",
                             "/var/snap/lxd/common/lxd/unix.socket", "/var/lib/incus/unix.socket"});
  std::string remote;
  for (const char* name : {"DOCKER_HOST", "CONTAINER_HOST", "CONTAINER_RUNTIME_ENDPOINT", "BUILDKIT_HOST"}) {
    const std::string value = inside.get(name).value_or("");
    if (value.starts_with("unix://")) {
      paths.push_back(value.substr(7));
    } else if (!value.empty()) {
      remote = name;
    }
  }

  std::vector<std::string> open;
  for (const std::string& path : std::set<std::string>(paths.begin(), paths.end())) {
    auto connection = connect_unix_socket(path);
    if (connection || connection.error().code == EAGAIN) open.push_back(printable(path));
  }
  if (!open.empty()) {
    report.add("sockets.engine", Outcome::fail,
               join(open, ", ") + " took a connection; do not mount it, since read-only does not help");
  } else if (!remote.empty()) {
    report.add("sockets.engine", Outcome::unknown,
               "$" + remote + " names an engine elsewhere, which was not contacted; unset it");
  } else {
    report.add("sockets.engine", Outcome::pass,
               "none of " + counted(paths.size(), "path") + " took a connection");
  }
}

void warn_of_privileges(std::string_view status, Report& report) {
  const std::string_view digits = status_field(status, "CapEff");
  std::uint64_t capabilities = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), capabilities, 16);
  constexpr std::pair<int, const char*> dangerous[] = {{CAP_SYS_ADMIN, "SYS_ADMIN"},
                                                       {CAP_SYS_MODULE, "SYS_MODULE"},
                                                       {CAP_SYS_RAWIO, "SYS_RAWIO"},
                                                       {CAP_NET_ADMIN, "NET_ADMIN"},
                                                       {CAP_DAC_READ_SEARCH, "DAC_READ_SEARCH"}};
  std::vector<std::string> weak;
  for (const auto& [bit, name] : dangerous) {
    if (((capabilities >> bit) & 1) != 0) weak.push_back(std::string("CAP_") + name);
  }
  if (status_field(status, "NoNewPrivs") == "0") weak.emplace_back("the right to gain privileges");
  if (status_field(status, "Seccomp") == "0") weak.emplace_back("no seccomp filter");
  if (!weak.empty()) {
    report.warnings.push_back("this process has " + join(weak, ", ") +
                              ", so an agent may be able to undo what was probed");
  }
}

}  // namespace cofferdam::gate
