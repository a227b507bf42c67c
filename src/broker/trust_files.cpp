#include "broker/trust_files.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "broker/tls.hpp"

namespace cofferdam::broker {
namespace {

constexpr const char* java_truststore_path = "/etc/ssl/certs/java/cacerts";

}  // namespace

Variables trust_variables(const Options& options) {
  if (!options.needs_authority()) return {};
  // npm's own setting is among them because a `cafile` in an .npmrc would override NODE_EXTRA_CA_CERTS.
  Variables variables{
      {"SSL_CERT_DIR", "/etc/ssl/certs"},
      {"JAVA_TOOL_OPTIONS", fmt::format("-Djavax.net.ssl.trustStore={}", java_truststore_path)}};
  for (const char* name :
       {"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "REQUESTS_CA_BUNDLE", "PIP_CERT",
        "NODE_EXTRA_CA_CERTS", "npm_config_cafile", "DENO_CERT", "CARGO_HTTP_CAINFO", "AWS_CA_BUNDLE",
        "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", "NIX_SSL_CERT_FILE"}) {
    variables.emplace(name, ca_bundle_path);
  }
  return variables;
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
             {"/etc/pki/java/cacerts", authority->truststore}};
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

}  // namespace cofferdam::broker
