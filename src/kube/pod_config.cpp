#include "kube/pod_config.hpp"

#include <algorithm>

#include "base/json/document.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/tools_section.hpp"
#include "secrets/detect/detect.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::kube {
namespace {

/// Rules are left alone: a string in one may well be the name of a file.
void repoint_paths(Json& value, const std::string& from, const std::string& to, const config::Config& config,
                   const Environment& host) {
  if (value.is_string() && !value.text().empty() && host.resolve(value.text(), config.folder) == from)
    value = to;
  for (Json& item : value.items()) repoint_paths(item, from, to, config, host);
  for (auto& [key, member] : value.members()) {
    if (key != "rules" && key != "env") repoint_paths(member, from, to, config, host);
  }
}

/// `table` is the config of the agent's sandbox, or of a tool server's, whose keys start with `prefix`.
Status move_sandbox_to_pod(Json& table, const std::string& prefix, PodConfig& pod) {
  for (const std::string_view key : {"read", "write"}) {
    for (const std::string& path : table["files"][key].texts()) {
      if (!path.starts_with('/') && !path.starts_with('~')) {
        return bad_input("`{}` in [files] is a path of this machine; name its absolute path in the image",
                         printable(path));
      }
      if (key == "read" || path.starts_with('~')) continue;
      const std::size_t blank = path.find('{');
      pod.writable.insert(blank == std::string::npos ? normalise_path(path)
                                                     : parent_path(path.substr(0, blank) + "x"));
    }
  }
  Json* secrets = table.find("secrets");
  if (secrets == nullptr) return {};
  for (auto& [name, entry] : secrets->members()) {
    if (entry.find("oauth") != nullptr) {
      return bad_input(
          "the secret `{}` is a login that one machine renews, which pods cannot share; use an API key",
          name);
    }
    if (entry["from"].text().starts_with("command:")) continue;
    const std::string key = prefix + name;
    TRY(storage::SandboxName::parse(key));
    entry.set("from", "file:" + join_path(pod_secrets_folder, key));
    pod.secret_keys.push_back(key);
  }
  return {};
}

void add_dialled_ports(const broker::Options& options, std::set<std::uint16_t>& ports) {
  for (const policy::Route& route : options.routes) {
    bool redirected = false;
    for (const broker::Redirection& redirection : options.connect_to) {
      if (redirection.from.port != route.port) continue;
      const bool exact = redirection.from.host == route.host;
      if (exact || route.is_wildcard() || redirection.from.host.starts_with("*."))
        ports.insert(redirection.to.port);
      redirected = redirected || exact;
    }
    if (redirected) continue;
    if (options.proxy) ports.insert(options.proxy->address.port);
    if (!options.proxy || !options.proxy->bypass.empty()) ports.insert(route.port);
  }
}

}  // namespace

Result<PodConfig> make_pod_config(const config::Config& config, const Environment& host) {
  PodConfig pod{.files = Json::object()};
  Json document = config.document;
  for (const std::string& path : std::set(config.referenced.begin(), config.referenced.end())) {
    const std::string name = fmt::format("file-{}", pod.files.members().size());
    const Json before = document;
    repoint_paths(document, path, join_path(pod_job_folder, name), config, host);
    // A preset's file is merged in already.
    if (document != before) pod.files.set(name, TRY(read_text(path)));
  }
  TRY(move_sandbox_to_pod(document, "", pod));
  if (Json* servers = document.find("mcp")) {
    for (auto& [name, server] : servers->members()) TRY(move_sandbox_to_pod(server, name + ".", pod));
  }
  pod.files.set(pod_config_file, document.dump());
  for (const auto& [name, content] : pod.files.members()) {
    if (const auto found = secrets::detect(content.text(), name); !found.empty()) {
      return bad_input(
          "the config holds a credential ({}), which a ConfigMap would publish; name it as env:NAME",
          found.front().finding.kind);
    }
  }

  add_dialled_ports(config.network->broker, pod.ports);
  for (const config::ToolServer& server : config.tools->servers) {
    add_dialled_ports(TRY(config::read_config(server.sandbox, config.folder, host)).network->broker,
                      pod.ports);
  }
  return pod;
}

}  // namespace cofferdam::kube
