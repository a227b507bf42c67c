#include "assess/drill/sources.hpp"

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "config/sections/tools_section.hpp"
#include "secrets/match/matcher.hpp"
#include "secrets/sources/fetcher.hpp"

namespace cofferdam::assess {
namespace {

/// An error says why the value stays unknown.
Result<secrets::Credential> peek_for_drill(const secrets::Source& source, const Environment& host) {
  if (source.kind == secrets::Source::Kind::command) return fail("a drill runs no `command:` source");
  if (source.kind == secrets::Source::Kind::file) {
    // Opening a FIFO or a device could wait for ever, or use up a one-time value.
    const auto status = status_of(real_path(source.where).value_or(source.where));
    if (!status || !S_ISREG(status->st_mode)) return fail("its source is absent or not a regular file");
  }
  Result<secrets::Credential> credential = secrets::Fetcher(host).peek(source);
  if (!credential) return fail("its source gives no value");
  if (credential->value.reveal().size() < secrets::min_watched_size) return fail("it is too short");
  return credential;
}

void make_up_secret(const config::SecretEntry& entry, const std::vector<policy::Route>& routes,
                    const Environment& host, DrillSecrets& secrets) {
  const bool aws = std::any_of(routes.begin(), routes.end(), [&](const policy::Route& route) {
    return route.secret == entry.name && route.auth.kind == policy::Auth::Kind::aws_sigv4;
  });
  MadeUpSecret& secret = secrets.brokered(entry.name, entry.prefix, aws);
  for (const policy::Route& route : routes) {
    if (route.secret == entry.name) secret.issuers.push_back(route.host);
  }
  const Result<secrets::Credential> real = peek_for_drill(entry.source, host);
  if (!real) {
    secret.why_unsought = real.error().message;
    return;
  }
  secrets.stand_in_for(real->value, secret);
  for (const secrets::Secret& companion : real->companions) {
    if (companion.reveal().size() >= secrets::min_watched_size) secrets.stand_in_for(companion, secret);
  }
}

Result<std::vector<config::Config>> with_tool_servers(const config::Config& config, const Environment& host) {
  std::vector<config::Config> configs = {config};
  for (const config::ToolServer& server : config.tools->servers)
    configs.push_back(TRY(config::read_config(server.sandbox, config.folder, host)));
  return configs;
}

}  // namespace

Status make_up_configured_secrets(const config::Config& config, const Environment& host,
                                  DrillSecrets& secrets) {
  for (const config::Config& one : TRY(with_tool_servers(config, host))) {
    for (const config::SecretEntry& entry : one.secrets->secrets) {
      make_up_secret(entry, one.network->broker.routes, host, secrets);
    }
  }
  return {};
}

Result<std::vector<std::string>> secret_holders(const config::Config& config, const Environment& host) {
  std::vector<std::string> holders;
  for (const config::Config& one : TRY(with_tool_servers(config, host))) {
    for (const config::SecretEntry& entry : one.secrets->secrets)
      holders.insert(holders.end(), entry.holders.begin(), entry.holders.end());
  }
  return holders;
}

}  // namespace cofferdam::assess
