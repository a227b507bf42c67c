#include "broker/inspect/request.hpp"

#include <algorithm>
#include <array>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

constexpr auto connection_headers = std::to_array<std::string_view>(
    {"connection", "keep-alive", "proxy-connection", "proxy-authorization", "proxy-authenticate", "te",
     "upgrade", "transfer-encoding", "content-length", "http2-settings", "expect", "host", "alt-svc"});
/// With these a server would act on another method or path than the one that was judged.
constexpr auto override_headers = std::to_array<std::string_view>(
    {"x-http-method-override", "x-http-method", "x-method-override", "x-original-url", "x-rewrite-url",
     "x-original-method", "x-envoy-original-path"});
/// With these a server's own proxy may pick another site.
constexpr auto forwarding_headers =
    std::to_array<std::string_view>({"forwarded", "x-forwarded-host", "x-forwarded-server",
                                     "x-forwarded-prefix", "x-host", "x-original-host", "proxy"});

template <std::size_t size>
bool is_header_among(std::string_view written, const std::array<std::string_view, size>& names) {
  return std::ranges::any_of(names, [&](std::string_view name) { return is_header(written, name); });
}

/// Moves the authority of an absolute URL out of the target. It must repeat the Host header.
Judged<void> make_target_relative(Head& head, policy::Scheme scheme) {
  if (head.target.starts_with('/') || !head.target.contains("://")) return {};
  const std::string origin = fmt::format("{}://{}/", policy::name_of(scheme), head.authority);
  if (!equal_ignoring_case(std::string_view(head.target).substr(0, origin.size()), origin)) {
    return refused(403, "host_mismatch",
                   "the URL in the request line and the Host header name different servers");
  }
  head.target.erase(0, origin.size() - 1);
  return {};
}

/// The paths of apt's flat repositories hold "/./". No server sees it, so none can read it otherwise.
std::string without_dot_folders(std::string_view target) {
  const std::size_t mark = std::min(target.find('?'), target.size());
  if (!target.contains("/./")) return std::string(target);
  std::string path;
  for (const char c : target.substr(0, mark)) {
    path += c;
    if (path.ends_with("/./")) path.resize(path.size() - 2);
  }
  return path.append(target.substr(mark));
}

Judged<void> read_destination(std::string_view written, const Entrance& entrance,
                              policy::Destination& destination) {
  const Listener& listener = entrance.listener;
  const auto authority = policy::Authority::parse(written);
  if (!authority) return refused(400, "bad_host", "the Host header is wrong: " + authority.error().message);
  const auto host = entrance.host_for(authority->host);
  destination.host = host ? *host : authority->host.text();
  if (listener.host.empty() && !entrance.is_open_door) {
    return refused(403, "no_route", fmt::format("no route leads to {}", destination.host),
                   fmt::format("[[route]] host = \"{}\"", destination.host));
  }
  const bool same_name = host && (entrance.server_name.empty() || entrance.server_name == *host);
  if (same_name && authority->port.value_or(policy::usual_port(listener.scheme)) == listener.port) return {};
  return refused(
      403, "host_mismatch",
      fmt::format("the Host header says {}, but the connection was made to {}:{}", printable(written, 300),
                  entrance.server_name.empty() ? listener.host : entrance.server_name, listener.port));
}

Judged<void> check_method_and_headers(const Request& request) {
  if (!policy::is_method(request.method) || request.method == "CONNECT" || request.method == "TRACE") {
    return refused(403, "bad_method",
                   fmt::format("the method {} is never passed on", printable(request.method, 40)));
  }
  if (request.headers.fields.size() > limits::header_count) {
    return refused(431, "head_too_large",
                   fmt::format("the request has more than {} headers", limits::header_count));
  }
  if (request.has_body && (request.method == "GET" || request.method == "HEAD")) {
    return refused(403, "body_not_allowed", fmt::format("a {} request may not have a body", request.method));
  }
  for (const auto& [name, value] : request.headers.fields) {
    if (is_header_among(name, override_headers)) {
      return refused(403, "method_override",
                     fmt::format("the header {} would change what the request does", name));
    }
  }
  for (const auto& [name, value] : query_parameters(replace_all(request.target.query, ";", "&"))) {
    if (is_header(name, "-method") || name == ".method" || name == "$httpMethod" ||
        is_header_among(name, override_headers)) {
      return refused(403, "method_override",
                     fmt::format("the parameter {} would change what the request does", name));
    }
  }
  return {};
}

}  // namespace

std::optional<std::string> Entrance::host_for(const policy::Host& name) const {
  if (listener.host.empty()) return is_open_door ? std::optional(name.text()) : std::nullopt;
  if (policy::host_matches(listener.host, name.text())) return name.text();
  const bool other_name_for_loopback =
      net::is_loopback_host(listener.host) && net::is_loopback_host(name.text());
  return other_name_for_loopback ? std::optional(listener.host) : std::nullopt;
}

bool lists_token(std::string_view value, std::string_view token) {
  return std::ranges::any_of(split(value, ','),
                             [&](std::string_view item) { return equal_ignoring_case(trim(item), token); });
}

void strip_connection_headers(net::HttpHeaders& headers) {
  std::string named;
  for (const auto& [name, value] : headers.fields) {
    if (is_header(name, "connection") && !is_header(value, "keep-alive")) named += value + ',';
  }
  std::erase_if(headers.fields, [&](const auto& field) {
    return is_header_among(field.first, connection_headers) ||
           (!named.empty() && lists_token(named, field.first));
  });
}

std::vector<std::pair<std::string, std::string>> query_parameters(std::string_view query) {
  std::vector<std::pair<std::string, std::string>> parameters;
  if (query.empty()) return parameters;
  const auto decode = [](std::string_view text) {
    return percent_decode(replace_all(text, "+", " ")).value_or("");
  };
  for (const std::string_view piece : split(query, '&')) {
    if (piece.empty()) continue;
    const std::size_t equals = piece.find('=');
    parameters.emplace_back(decode(piece.substr(0, equals)),
                            equals == std::string_view::npos ? "" : decode(piece.substr(equals + 1)));
  }
  return parameters;
}

Judged<void> normalise(Head head, const Entrance& entrance, Request& request) {
  const Listener& listener = entrance.listener;
  request.destination = {listener.scheme, entrance.server_name, listener.port};
  request.method = std::move(head.method);
  request.headers = std::move(head.headers);
  request.length = head.length;
  request.has_body = head.has_body;
  request.websocket = head.upgrade;

  const auto relative = make_target_relative(head, listener.scheme);
  auto target = policy::RequestTarget::parse(without_dot_folders(head.target));
  request.target = target ? std::move(*target) : policy::RequestTarget{.path = head.target};
  if (auto found = read_destination(head.authority, entrance, request.destination); !found) return found;
  if (!relative) return relative;
  if (head.target.size() > limits::target_size) {
    return refused(414, "target_too_long",
                   fmt::format("the target is longer than {}", format_size(limits::target_size)));
  }
  if (auto checked = check_method_and_headers(request); !checked) return checked;
  if (!target) return refused(403, "bad_target", target.error().message);

  const bool takes_trailers = lists_token(request.headers.get("te").value_or(""), "trailers");
  strip_connection_headers(request.headers);
  std::erase_if(request.headers.fields, [](const auto& field) {
    // With no extension agreed, frames stay uncompressed and can be searched.
    return is_header_among(field.first, forwarding_headers) ||
           is_header(field.first, "sec-websocket-extensions");
  });
  if (takes_trailers) request.headers.set("te", "trailers");
  return {};
}

}  // namespace cofferdam::broker
