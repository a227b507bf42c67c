#include "run/control/issuer.hpp"

#include <thread>
#include "base/os/process.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "config/sections/network_section.hpp"
#include "ledger/store/ledger.hpp"
#include "policy/routes/names.hpp"
#include "secrets/sources/fetcher.hpp"

namespace cofferdam::run {
namespace {

/// An issuer may take a moment to tell all its servers.
constexpr Millis revocation_delay{10'000};

/// Puts the value on a request as the route to that host does.
Result<net::HttpCall> call_with_secret(const config::SecretEntry& entry, std::string_view value,
                                       const config::Config& config) {
  const net::Url url = TRY(net::Url::parse(entry.check));
  policy::Auth auth;
  for (const policy::Route& route : config.network->broker.routes) {
    if (route.secret == entry.name && policy::host_matches(route.host, url.server.host)) auth = route.auth;
  }
  if (auth.kind == policy::Auth::Kind::aws_sigv4) return fail("`check` cannot sign a request for AWS");
  net::HttpCall call{.url = entry.check};
  if (auth.kind == policy::Auth::Kind::basic) {
    call.headers.set("Authorization", "Basic " + to_base64(fmt::format("{}:{}", auth.user, value)));
  } else {
    call.headers.set(auth.header, auth.prefix + std::string(value));
  }
  return call;
}

/// Some issuers answer 403 for a rate limit too, and then say so.
bool refuses_secret(const Result<net::HttpReply>& reply) {
  if (!reply) return false;
  const bool is_limit =
      reply->headers.count("retry-after") > 0 || reply->headers.get("x-ratelimit-remaining") == "0";
  return reply->status == 401 || (reply->status == 403 && !is_limit);
}

std::string describe_issuers_reply(const Result<net::HttpReply>& reply) {
  return reply ? std::to_string(reply->status) : "nothing (" + reply.error().message + ")";
}

}  // namespace

net::HttpClientOptions token_client_options(const broker::Options& network, const Environment& host) {
  net::HttpClientOptions options{.variables = host.variables};
  if (!network.upstream_ca.empty()) options.trust.pem_texts.push_back(network.upstream_ca);
  for (const broker::Redirection& each : network.connect_to) {
    options.connect_to[fmt::format("{}:{}", each.from.host, each.from.port)] = {each.to.host, each.to.port};
  }
  if (network.proxy) {
    options.variables["https_proxy"] =
        fmt::format("http://{}:{}", network.proxy->address.host, network.proxy->address.port);
    options.variables["no_proxy"] = replace_all(join(network.proxy->bypass, ","), "*.", ".");
  }
  return options;
}

Result<events::SecretRevokedAtIssuer> revoke_at_issuer(const config::SecretEntry& entry,
                                                       const config::Config& config,
                                                       const Environment& host) {
  const secrets::Credential credential = TRY(secrets::Fetcher(host).peek(entry.source));
  const std::string_view value = credential.value.reveal();
  const net::HttpClient client(token_client_options(config.network->broker, host));
  const auto ask = [&]() -> Result<net::HttpReply> {
    return client.send(TRY(call_with_secret(entry, value, config)));
  };

  const Result<net::HttpReply> before = ask();
  const Result<Captured> command = capture(
      {.command = {"/bin/sh", "-c", entry.revoke}, .variables = host.variables, .directory = config.folder},
      value, secrets::command_timeout);
  const bool ran = command && command->status.ok();
  Result<net::HttpReply> after = ask();
  for (const Deadline patience(revocation_delay);
       ran && after && !refuses_secret(after) && !patience.passed(); after = ask())
    std::this_thread::sleep_for(Millis(500));

  std::string evidence =
      "its `revoke` command " + (command ? command->status.describe() : "failed: " + command.error().message);
  if (command && !ran && !command->errors.empty())
    evidence += fmt::format(" ({})", printable(replace_all(trim(command->errors), value, "[secret]"), 300));
  evidence += fmt::format("; `check` answered {} before, and {} after", describe_issuers_reply(before),
                          describe_issuers_reply(after));
  events::SecretRevokedAtIssuer outcome{entry.name, credential.value.fingerprint(),
                                        before && before->ok() && refuses_secret(after), evidence};
  TRY(TRY(ledger::Ledger::open(host.state)).append("", outcome));
  return outcome;
}

}  // namespace cofferdam::run
