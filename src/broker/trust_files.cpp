#include "broker/trust_files.hpp"

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "broker/io/tls.hpp"
#include "sandbox/plan/mount_plan.hpp"
#include "sandbox/plan/system.hpp"

namespace cofferdam::broker {
namespace {

constexpr const char* java_truststore_path = "/etc/ssl/certs/java/cacerts";
constexpr const char* nss_folder = ".pki/nssdb";

/// In an image, a package may replace what is under /etc. So the variables name copies that stay.
std::string lasting_path(const sandbox::Spec& spec, const char* path) {
  return spec.image ? join_path(sandbox::private_folder, file_name(path)) : path;
}

std::vector<sandbox::File> trust_files_for_image(std::vector<sandbox::File> files,
                                                 const sandbox::Spec& spec) {
  std::vector<sandbox::File> placed;
  for (sandbox::File& file : files) {
    for (const char* path : {ca_bundle_path, java_truststore_path}) {
      if (file.path == path) placed.push_back({lasting_path(spec, path), file.content});
    }
    // Java's packages change their store in place, and NSS writes to its folder.
    if (file.path.ends_with("/cacerts") || file.path.starts_with(nss_folder)) continue;
    file.replaceable = true;
    placed.push_back(std::move(file));
  }
  return placed;
}

}  // namespace

void plan_trust(const Options& options, sandbox::Spec& spec) {
  if (!options.needs_authority()) return;
  // NSS signs what its database holds, so a kept home's would not go with the next run's authority.
  const std::string nss = join_path(spec.home, nss_folder);
  const sandbox::Mount* holder = sandbox::mount_showing(spec.mounts, nss);
  if (holder != nullptr && holder->purpose == sandbox::Purpose::home &&
      holder->kind != sandbox::MountKind::empty)
    spec.mounts.push_back({sandbox::MountKind::empty, sandbox::Purpose::system, nss});

  // Of two such options the later wins.
  std::string& java = spec.variables["JAVA_TOOL_OPTIONS"];
  java.insert(0, fmt::format("-Djavax.net.ssl.trustStore={}{}", lasting_path(spec, java_truststore_path),
                             java.empty() ? "" : " "));
  spec.variables.emplace("SSL_CERT_DIR", "/etc/ssl/certs");
  // npm's own setting is among them because a `cafile` in an .npmrc would override NODE_EXTRA_CA_CERTS.
  for (const char* name :
       {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
        "NODE_EXTRA_CA_CERTS", "npm_config_cafile", "DENO_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",
        "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NIX_SSL_CERT_FILE"}) {
    spec.variables.emplace(name, lasting_path(spec, ca_bundle_path));
  }
  if (!spec.image) return;
  // These two go by no variable.
  const std::string bundle = lasting_path(spec, ca_bundle_path);
  sandbox::add_setting(spec, "APT_CONFIG", fmt::format("Acquire::https::CaInfo \"{}\";", bundle));
  sandbox::add_setting(spec, "SYSTEM_WGETRC", "ca_certificate = " + bundle);
}

Result<std::vector<sandbox::File>> trust_files(const std::optional<protocol::Authority>& authority,
                                               const std::vector<policy::Route>& routes) {
  std::vector<sandbox::File> files;
  std::string bundle = authority ? authority->pem : "";
  if (authority) {
    const std::string& name = authority->hashed_name;
    if (name.size() != 10 || !from_hex(name.substr(0, 8)) || !name.ends_with(".0")) {
      return fail("the broker described its authority wrongly");
    }
    files = {{"/etc/ssl/certs/" + name, bundle},
             {java_truststore_path, authority->truststore},
             {"/etc/pki/java/cacerts", authority->truststore},
             {join_path(nss_folder, "cert9.db"), authority->nss_database, 0600}};
  }
  if (std::ranges::any_of(routes,
                          [](const policy::Route& route) { return route.scheme == policy::Scheme::tcp; })) {
    bundle += read_file(system_bundle_path()).value_or("");
  }
  if (bundle.empty()) return files;
  for (const char* path : {ca_bundle_path, "/etc/ssl/cert.pem", "/etc/pki/tls/certs/ca-bundle.crt"})
    files.push_back({path, bundle});
  return files;
}

std::vector<sandbox::File> place_trust_files(std::vector<sandbox::File> files, const sandbox::Spec& spec) {
  if (spec.image) return trust_files_for_image(std::move(files), spec);
  // A user who shows a database of their own keeps it.
  const sandbox::Mount* holder = sandbox::mount_showing(spec.mounts, join_path(spec.home, nss_folder));
  if (holder == nullptr || holder->kind != sandbox::MountKind::empty)
    std::erase_if(files, [](const sandbox::File& file) { return file.path.starts_with(nss_folder); });
  for (sandbox::File& file : files) file.path = join_path(spec.home, file.path);
  return files;
}

}  // namespace cofferdam::broker
