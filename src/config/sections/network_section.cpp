#include "config/sections/network_section.hpp"

#include <algorithm>

#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "policy/routes/names.hpp"

namespace cofferdam::config {
namespace {

Result<net::HostPort> parse_network_endpoint(std::string_view text,
                                             std::optional<std::uint16_t> usual_port = {}) {
  const auto authority = TRY(policy::Authority::parse(text));
  if (!authority.port && !usual_port)
    return bad_input("\"{}\" needs a port, as in \"host:443\"", printable(text, 80));
  return net::HostPort{authority.host.text(), authority.port ? *authority.port : *usual_port};
}

Result<broker::Redirection> parse_redirection(std::string_view from, const Json& to) {
  if (!to.is_string()) return bad_input("the value must be a string such as \"127.0.0.1:8443\"");
  // A stand-in label lets a wildcard be read as any other name.
  const bool wildcard = from.starts_with("*.") || from.starts_with("*:");
  net::HostPort source =
      TRY(parse_network_endpoint(wildcard ? fmt::format("x{}", from.substr(1)) : std::string(from)));
  if (wildcard) source.host.front() = '*';
  return broker::Redirection{std::move(source), TRY(parse_network_endpoint(to.text()))};
}

std::string first_proxy_variable(const Environment& host, std::initializer_list<std::string_view> names) {
  for (const std::string_view name : names) {
    if (auto value = host.get(name); value && !value->empty()) return *std::move(value);
  }
  return {};
}

Result<net::HostPort> parse_proxy_url(std::string_view url) {
  if (url.contains('@'))
    return bad_input("holds a password; put USER:PASSWORD in a secret, and name it in `proxy_secret`");
  if (url.starts_with("http://")) url.remove_prefix(7);
  if (url.ends_with('/')) url.remove_suffix(1);
  auto address = parse_network_endpoint(url, 80);
  if (!address) return bad_input("must look like \"http://proxy.corp.test:3128\", or be \"env\"");
  return address;
}

std::optional<broker::UpstreamProxy> read_upstream_proxy(Fields& network, const Environment& host) {
  broker::UpstreamProxy proxy{.secret = network.text("proxy_secret").value_or("")};
  for (const std::string& written : network.texts("no_proxy")) {
    const auto pattern = policy::parse_host_pattern(written);
    if (!pattern) network.reject("no_proxy", fmt::format("is wrong: {}", pattern.error().message));
    proxy.bypass.push_back(pattern.value_or(""));
  }
  auto url = network.text("proxy");
  if (!url && !proxy.secret.empty()) network.reject("proxy_secret", "needs a `proxy`");
  if (url == "env") {
    url = first_proxy_variable(host, {"https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY"});
    const std::string excepted = first_proxy_variable(host, {"no_proxy", "NO_PROXY"});
    if (url->empty() || trim(excepted) == "*") return std::nullopt;
    for (std::string_view entry : split(excepted, ',')) {
      entry = trim(entry);
      entry.remove_prefix(std::min(entry.find_first_not_of("*."), entry.size()));
      // Ranges and ports have no agreed meaning in NO_PROXY. Such hosts go through the proxy.
      if (const auto name = policy::Host::parse(entry)) {
        proxy.bypass.insert(proxy.bypass.end(), {name->text(), "*." + name->text()});
      }
    }
  }
  if (!url) return std::nullopt;
  const auto address = parse_proxy_url(*url);
  if (!address) network.reject("proxy", address.error().message);
  proxy.address = address.value_or(net::HostPort());
  return proxy;
}

Result<std::string> read_upstream_cas(const Json& paths, Origin& origin) {
  std::string pem;
  for (const Json& path : paths.items()) {
    const auto text = read_text(origin.refer(path.text()));
    if (!text) return bad_value(path, "`upstream_ca` in [network]: {}", text.error().message);
    if (!text->contains("-----BEGIN CERTIFICATE-----")) {
      return bad_value(path, "`upstream_ca` in [network]: {} holds no PEM certificate",
                       printable(path.text()));
    }
    pem += *text + '\n';
  }
  return pem;
}

Result<std::vector<std::uint16_t>> read_published_ports(const Json& list,
                                                        const std::vector<policy::Route>& routes) {
  std::vector<std::uint16_t> ports;
  for (const Json& item : list.items()) {
    const std::int64_t port = item.to_int().value_or(0);
    if (port < 1 || port > 65535)
      return bad_value(item, "`publish` in [network] takes ports from 1 to 65535");
    if (std::ranges::any_of(routes, [&](const policy::Route& route) {
          return route.port == port && net::is_loopback_host(route.host);
        })) {
      return bad_value(item, "port {} cannot be both published and routed to the host; remove one", port);
    }
    if (std::ranges::count(ports, port) == 0) ports.push_back(static_cast<std::uint16_t>(port));
  }
  return ports;
}

Status check_secret_is_declared(const Json& name, const Json& secrets) {
  if (name.text().empty() || secrets.find(name.text()) != nullptr) return {};
  std::vector<std::string> names;
  for (const auto& [declared, table] : secrets.members()) names.push_back(declared);
  return bad_value(name, "there is no [secrets.{}] for this to send{}", printable(name.text(), 80),
                   did_you_mean(name.text(), names));
}

}  // namespace

Result<NetworkSection> read_network_section(Fields& top, Origin& origin) {
  const Json& table = top.value("network");
  const Json& routes = top.value("route");
  const Json& secrets = top.value("secrets");

  NetworkSection section;
  Fields network(table, "[network]");
  network.texts("upstream_ca");
  network.list("publish");
  section.broker.asks = network.flag("ask").value_or(false);
  const auto& redirections = network.entries("connect_to");
  section.broker.proxy = read_upstream_proxy(network, origin.host);
  section.broker.public_addresses = network.flag("public_addresses").value_or(false);
  TRY(network.finish());

  for (const auto& [from, to] : redirections) {
    auto redirection = parse_redirection(from, to);
    if (!redirection) return bad_value(to, "`connect_to` in [network]: {}", redirection.error().message);
    section.broker.connect_to.push_back(*std::move(redirection));
  }
  section.broker.upstream_ca = TRY(read_upstream_cas(table["upstream_ca"], origin));
  section.broker.routes = TRY(policy::parse_routes(routes));
  section.publish = TRY(read_published_ports(table["publish"], section.broker.routes));
  TRY(check_secret_is_declared(table["proxy_secret"], secrets));
  for (const Json& route : routes.items()) TRY(check_secret_is_declared(route["secret"], secrets));
  return section;
}

}  // namespace cofferdam::config
