#include "gate/credentials/reach.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <set>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "secrets/scan/git_objects.hpp"
#include "secrets/scan/samples.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::size_t max_listed_credentials = 20;

/// A guard changes what may be done with a path, but not what it holds.
bool replaces_content(const sandbox::Mount& mount) {
  return mount.kind != sandbox::MountKind::guarded;
}

bool shows_host_content(const sandbox::Mount& mount) {
  return mount.kind == sandbox::MountKind::read_only || mount.kind == sandbox::MountKind::writable ||
         mount.kind == sandbox::MountKind::staged || mount.kind == sandbox::MountKind::mediated;
}

bool is_git_place(const Reachable& item) {
  return secrets::role_of(item.finding.path) == secrets::FileRole::git_config;
}

bool is_in_git_history(const Reachable& item) {
  return secrets::is_git_object_folder(parent_path(item.finding.path));
}

/// The credentials in the variables and in the files made for the run.
std::vector<secrets::Detection> detect_in_spec(const sandbox::Spec& spec,
                                               const secrets::ScanOptions& options) {
  std::vector<secrets::Detection> all;
  const auto add = [&](std::vector<secrets::Detection> found, std::string_view text, secrets::Finding place) {
    for (const std::string_view value : options.known) {
      const auto same = [&](const secrets::Detection& other) { return other.value == value; };
      if (!text.contains(value) || std::ranges::any_of(found, same)) continue;
      place.kind = secrets::known_value_kind;
      place.fingerprint = secrets::fingerprint(value);
      found.push_back({place, std::string(value)});
    }
    std::ranges::move(found, std::back_inserter(all));
  };
  for (const auto& [name, value] : spec.variables)
    add(secrets::detect_variable(name, value), value, {"$" + name, 0});
  for (const sandbox::File& file : spec.files) {
    add(secrets::detect(file.content, file.path), file.content, {file.path, 1});
  }
  return all;
}

/// A kept home is ours, and its user may have no way to it but a run. So what a mode shuts away there is
/// opened for the search, and shut again.
Result<secrets::ScanResult> scan_unlocking(const std::string& root, secrets::ScanOptions options, int depth) {
  constexpr int max_depth = 256;
  secrets::ScanResult result = TRY(secrets::scan(root, options));
  if (depth == max_depth) return result;
  options.exclude.clear();
  result.skipped.unreadable -= result.locked.size();
  const std::vector<std::string> locked = std::exchange(result.locked, {});
  for (const std::string& path : std::set(locked.begin(), locked.end())) {
    const std::optional<struct stat> status = status_of(path);
    const mode_t mode = status ? status->st_mode & ALLPERMS : 0;
    if (!status || fchmodat(AT_FDCWD, path.c_str(), mode | S_IRUSR | S_IXUSR, AT_SYMLINK_NOFOLLOW) != 0)
      return fail_errno("cannot open {} to search it", printable(path));
    auto inner = scan_unlocking(path, options, depth + 1);
    if (fchmodat(AT_FDCWD, path.c_str(), mode, AT_SYMLINK_NOFOLLOW) != 0)
      return fail_errno("cannot give {} its mode back", printable(path));
    result.add(TRY(std::move(inner)));
  }
  return result;
}

/// The copy of /etc holds nothing that the detectors know, but a configured secret may have any form. The
/// copy never changes, so a search that found nothing need not be repeated.
Result<std::vector<Reachable>> search_etc_for_known(const sandbox::Spec& spec,
                                                    const secrets::ScanOptions& options) {
  std::vector<Reachable> found;
  if (spec.etc.empty() || options.known.empty()) return found;
  secrets::ScanOptions own{.known = options.known};
  for (const sandbox::Mount& mount : spec.mounts) {
    if (replaces_content(mount) && is_within(mount.target, "/etc"))
      own.exclude.push_back(relative_path(mount.target, "/etc"));
  }
  std::set<std::string> prints;
  for (const std::string_view value : options.known) prints.insert(secrets::fingerprint(value));
  const std::string terms = join({prints.begin(), prints.end()}, " ") + "//" + join(own.exclude, "//");
  const std::string mark = fmt::format("{}.clean-{}", spec.etc, sha256_hex(terms).substr(0, 24));
  if (exists(mark)) return found;
  for (secrets::Finding& finding : TRY(secrets::scan(spec.etc, own)).findings) {
    std::string source = finding.path;
    finding.path = join_path("/etc", relative_path(source, spec.etc));
    found.push_back({std::move(finding), std::move(source)});
  }
  if (found.empty()) TRY(write_file(mark, "", 0600, Durability::cached));
  return found;
}

std::string quoted_list(const std::set<std::string>& items) {
  std::vector<std::string> quoted;
  for (const std::string& item : items) {
    if (quoted.size() < max_listed_credentials) quoted.push_back(Json(item).dump());
  }
  return "[" + join(quoted, ", ") + "]";
}

std::string describe_mends(const std::vector<Reachable>& stopping) {
  std::set<std::string> paths;
  std::set<std::string> prints;
  for (const Reachable& item : stopping) {
    if (item.can_be_hidden()) paths.insert(item.finding.path);
    prints.insert(item.finding.fingerprint);
  }
  std::string hide = "[files] hide = " + quoted_list(paths);
  if (paths.empty() && is_in_git_history(stopping[0])) {
    hide = "git's history holds it, so replace it with a new value";
  } else if (paths.empty() && stopping[0].finding.path == standard_input_place) {
    hide = "take it out of the job's `stdin`";
  } else if (paths.empty()) {
    hide = stopping[0].is_variable() ? "take it out of [env], or of the job's `env`"
                                     : "take it out of the file (git remote set-url)";
  }
  const auto any_is = [&](secrets::Sample sample) {
    return std::ranges::any_of(stopping,
                               [&](const Reachable& item) { return item.finding.sample == sample; });
  };
  std::string hint;
  if (any_is(secrets::Sample::untracked))
    hint = "A sample for tests or docs starts once `git add` has taken it.\n";
  if (std::ranges::any_of(stopping, &Reachable::is_harmless))
    hint = "Samples and keys made inside stop this run because of [gate] samples = \"stop\".\n";
  return hint + fmt::format(
                    "Mend it in cofferdam.toml in one of three ways:\n"
                    "  broker it: move it into [secrets.NAME], and name that as the `secret` of a [[route]]\n"
                    "  hide it:   {}\n"
                    "  accept it: [gate] accept = {}",
                    hide, quoted_list(prints));
}

std::string describe_passing(const std::vector<Reachable>& found) {
  std::vector<Reachable> accepted;
  std::vector<Reachable> harmless;
  for (const Reachable& item : found) (item.is_harmless() ? harmless : accepted).push_back(item);
  std::string text;
  if (!accepted.empty()) text = "; these are accepted or short-lived:\n" + list_reachable(accepted) + "\n";
  if (!harmless.empty())
    text +=
        (text.empty() ? "; " : "") + ("these are samples or were made inside:\n" + list_reachable(harmless));
  return std::string(trim(text));
}

}  // namespace

bool Reachable::can_be_hidden() const {
  return (!source.empty() || in_image) && !is_in_git_history(*this) &&
         !(is_git_place(*this) && finding.path.contains(".git/"));
}

std::vector<ReachTree> trees_in_reach(const sandbox::Spec& spec) {
  std::vector<ReachTree> trees;
  for (const sandbox::Mount& mount : spec.mounts) {
    if (mount.purpose == sandbox::Purpose::system || !shows_host_content(mount)) continue;
    if (sandbox::mount_showing(spec.mounts, mount.target) != &mount) continue;
    ReachTree tree{
        mount.source, mount.target, mount.purpose, {}, mount.kind != sandbox::MountKind::read_only};
    bool whole = false;
    const auto cover = [&](const std::string& path) {
      if (path != mount.target && is_within(path, mount.target))
        tree.covered.push_back(relative_path(path, mount.target));
    };
    for (const sandbox::Mount& other : spec.mounts) {
      if (replaces_content(other)) cover(other.target);
      whole = whole || (other.kind == sandbox::MountKind::hidden && is_within(mount.target, other.target));
    }
    for (const sandbox::File& file : spec.files) {
      if (file.seed) continue;
      cover(file.path);
      whole = whole || file.path == mount.target;
    }
    if (whole) continue;
    trees.push_back(tree);
    if (!sandbox::is_cache(mount)) continue;
    tree.source = mount.upper;
    trees.push_back(std::move(tree));
  }
  return trees;
}

Result<Reach> search_reach(const sandbox::Spec& spec, const secrets::ScanOptions& options) {
  Reach reach;
  for (secrets::Detection& detection : detect_in_spec(spec, options)) {
    reach.found.push_back({std::move(detection.finding), ""});
  }
  secrets::ScanResult total;
  for (ReachTree& tree : trees_in_reach(spec)) {
    secrets::ScanOptions own = options;
    own.exclude = std::move(tree.covered);
    const bool is_installed = tree.purpose == sandbox::Purpose::program;
    // A cache's upper layer is the agent's own writing, and small.
    const bool is_layer = is_installed && tree.source != tree.target;
    if (is_installed && !is_layer) own.known.clear();
    own.refresh_cache = own.refresh_cache && !is_installed;
    const bool is_home = tree.purpose == sandbox::Purpose::home;
    secrets::ScanResult result =
        TRY(is_home ? scan_unlocking(tree.source, own, 0) : secrets::scan(tree.source, own));
    TRY(secrets::mark_samples(result.findings, tree.source,
                              is_installed ? secrets::TreeKind::installation : secrets::TreeKind::ordinary,
                              options));
    const std::set<std::string> with_configured = secrets::files_with_known(result.findings, options);
    for (secrets::Finding& finding : std::exchange(result.findings, {})) {
      const bool is_configured = with_configured.contains(finding.path);
      std::string source = finding.path;
      finding.path = normalise_path(join_path(tree.target, relative_path(source, tree.source)));
      reach.found.push_back({std::move(finding), std::move(source), is_home, is_home, is_configured});
      reach.found.back().in_cache_layer = is_layer;
    }
    if (tree.writable) reach.locked.insert(result.locked.begin(), result.locked.end());
    total.add(std::move(result));
  }
  std::ranges::move(TRY(search_etc_for_known(spec, options)), std::back_inserter(reach.found));
  reach.variables = spec.variables.size();
  reach.files = total.files;
  reach.cached = total.cached;
  reach.skipped = total.skipped;
  return reach;
}

Result<std::vector<secrets::Detection>> values_in_reach(const sandbox::Spec& spec,
                                                        const std::vector<Reachable>& found,
                                                        const secrets::ScanOptions& options) {
  std::set<std::string> wanted;
  std::set<std::string> sources;
  for (const Reachable& item : found) {
    if (wanted.insert(item.finding.fingerprint).second) sources.insert(item.source);
  }
  std::vector<secrets::Detection> all;
  if (sources.erase("") > 0) all = detect_in_spec(spec, options);
  std::ranges::move(TRY(secrets::detect_in_files({sources.begin(), sources.end()}, options)),
                    std::back_inserter(all));
  std::vector<secrets::Detection> values;
  for (secrets::Detection& detection : all) {
    if (wanted.erase(detection.finding.fingerprint) > 0) values.push_back(std::move(detection));
  }
  return values;
}

std::string list_reachable(const std::vector<Reachable>& found) {
  const Time time = now();
  std::vector<std::string> lines;
  for (const Reachable& item : found) {
    if (lines.size() == max_listed_credentials) {
      lines.push_back(
          fmt::format("  and {} more, which `cofferdam scan` lists", found.size() - lines.size()));
      break;
    }
    lines.push_back("  " + item.finding.describe(time));
    if (item.made_inside) lines.back() += " (made inside)";
    if (item.in_cache_layer && !item.is_harmless())
      lines.back() += "\n    written by an earlier run; `cofferdam cache clear` removes it";
    if (item.shows_source) {
      lines.back() +=
          "\n    in the sandbox's kept home; to remove it, edit or delete " + printable(item.source);
    }
  }
  return join(lines, "\n");
}

void report_reach(const Reach& reach, const std::vector<Reachable>& stopping, Report& report) {
  const auto group_of = [](const Reachable& item) -> std::string_view {
    if (item.is_variable()) return "environment";
    return is_git_place(item) ? "git" : "files";
  };
  const auto add = [&](std::string_view group, const std::string& searched) {
    const auto in_group = [&](std::vector<Reachable> items) {
      std::erase_if(items, [&](const Reachable& item) { return group_of(item) != group; });
      return items;
    };
    const std::string id = fmt::format("credentials.{}", group);
    if (const std::vector<Reachable> bad = in_group(stopping); !bad.empty()) {
      report.add(id, Outcome::fail,
                 fmt::format("the agent could read {}:\n{}\n{}", counted(bad.size(), "long-lived credential"),
                             list_reachable(bad), describe_mends(bad)));
    } else if (group == "files" && !reach.locked.empty()) {
      report.add(id, Outcome::unknown,
                 "some files cannot be searched, but the agent could open them with chmod. Make them "
                 "readable, or hide them:\n  [files] hide = " +
                     printable(quoted_list(reach.locked), 4096));
    } else if (const std::vector<Reachable> rest = in_group(reach.found); !rest.empty()) {
      report.add(id, Outcome::pass, fmt::format("searched {}{}", searched, describe_passing(rest)));
    } else {
      report.add(id, Outcome::pass, fmt::format("no credential in {}", searched));
    }
  };
  add("environment", counted(reach.variables, "variable"));
  add("files", fmt::format("{} ({} known from the cache); {}", counted(reach.files, "file"), reach.cached,
                           reach.skipped.describe()));
  add("git", "git's remotes and settings among those files");
  report.remarks.push_back(
      fmt::format("{} scanned, {} skipped", counted(reach.files, "file"), reach.skipped.total()));
  for (const Reachable& item : reach.found) {
    if (item.is_harmless())
      (item.made_inside ? report.made_inside : report.samples).push_back(item.finding.to_json());
  }
  if (!report.samples.empty()) report.remarks.push_back(counted(report.samples.size(), "sample"));
  if (!report.made_inside.empty())
    report.remarks.push_back(counted(report.made_inside.size(), "key") + " made inside");
}

}  // namespace cofferdam::gate
