#include "secrets/scan/samples.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "secrets/scan/repository.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::secrets {
namespace {

/// By path from the top of one repository.
using FindingsByPath = std::map<std::string, std::vector<Finding*>>;

Status mark_in_repository(const std::string& top, const FindingsByPath& findings,
                          const ScanOptions& options) {
  std::vector<std::string> paths;
  for (const auto& [path, list] : findings) {
    if (is_test_or_doc(path)) paths.push_back(path);
  }
  if (paths.empty()) return {};
  ScanWorker own;
  auto tracked = TRY(tracked_credentials(top, paths, options.max_file_size,
                                         options.worker != nullptr ? *options.worker : own));
  std::set<std::string> samples;
  for (const std::string& path : paths) {
    for (Finding* finding : findings.at(path)) {
      finding->sample = tracked[path].contains(finding->fingerprint) ? Sample::tests : Sample::untracked;
      if (finding->is_sample()) samples.insert(finding->fingerprint);
    }
  }
  for (const auto& [path, list] : findings) {
    if (!is_build_output(path)) continue;
    for (Finding* finding : list) {
      if (!finding->is_sample() && samples.contains(finding->fingerprint)) finding->sample = Sample::copy;
    }
  }
  return {};
}

}  // namespace

bool could_be_self_made(const Finding& finding) {
  const std::string& kind = finding.kind;
  return (kind == "private-key" || kind == "jwt" || kind == "url-password" || kind == "named-secret") &&
         !is_login_file(role_of(finding.path));
}

std::set<std::string> files_with_known(const std::vector<Finding>& findings, const ScanOptions& options) {
  std::set<std::string> known;
  for (const std::string_view value : options.known) known.insert(fingerprint(value));
  std::set<std::string> paths;
  for (const Finding& finding : findings) {
    if (known.contains(finding.fingerprint)) paths.insert(finding.path);
  }
  return paths;
}

Status mark_samples(std::vector<Finding>& findings, const std::string& root, TreeKind kind,
                    const ScanOptions& options) {
  if (findings.empty()) return {};
  const std::string real_root = TRY(real_path(root));
  const std::set<std::string> with_configured = files_with_known(findings, options);
  std::map<std::string, FindingsByPath> repositories;
  for (Finding& finding : findings) {
    std::string_view below = std::string_view(finding.path).substr(root.size());
    if (below.starts_with('/')) below.remove_prefix(1);
    Finding real = finding;
    real.path = below.empty() ? real_root : join_path(real_root, below);
    if (!could_be_self_made(real) || with_configured.contains(finding.path)) continue;
    if (is_in_package(real.path) || (kind == TreeKind::installation && !is_local_to_installation(below))) {
      finding.sample = Sample::package;
    } else if (const std::optional<std::string> top = repository_of(real.path)) {
      repositories[*top][relative_path(real.path, *top)].push_back(&finding);
    } else if (is_test_or_doc(below)) {
      finding.sample = Sample::untracked;
    }
  }
  for (const auto& [top, paths] : repositories) TRY(mark_in_repository(top, paths, options));
  return {};
}

}  // namespace cofferdam::secrets
