#include "gate/foreign/way.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "net/http/client.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::uint16_t usual_proxy_port = 1080;
constexpr std::size_t max_socks_field = 255;

Result<int> read_status_only(net::Stream& stream, Millis timeout) {
  return TRY(net::read_http_reply(stream, "HEAD", timeout)).status;
}

Result<net::Stream> dial_proxy(const Way& way, const Courier& courier) {
  net::Stream stream(TRY(net::connect_to(way.proxy, courier.timeout())));
  if (way.kind == Way::Kind::https) TRY(courier.start_tls(stream, way.proxy.host));
  return stream;
}

void add_proxy_login(const Way& way, RawRequest& request) {
  if (way.user.empty()) return;
  request.headers.push_back("Proxy-Authorization: Basic " + to_base64(way.user + ":" + way.password));
}

/// Sends one SOCKS 5 message (RFC 1928) and returns the second byte of the reply, which is its verdict.
Result<char> socks_step(net::Stream& stream, std::string_view message, Millis timeout) {
  TRY(stream.write(message, timeout));
  std::string reply;
  while (reply.size() < 2) {
    std::string more = TRY(stream.read(timeout));
    if (more.empty()) return refuse("the proxy hung up");
    reply += more;
  }
  return reply[1];
}

std::string socks_field(std::string_view text) {
  text = text.substr(0, max_socks_field);
  return static_cast<char>(text.size()) + std::string(text);
}

std::string socks_address(const net::HostPort& server) {
  std::array<char, 16> bytes{};
  std::string address = '\3' + socks_field(server.host);
  if (::inet_pton(AF_INET, server.host.c_str(), bytes.data()) == 1)
    address = '\1' + std::string(bytes.data(), 4);
  if (::inet_pton(AF_INET6, server.host.c_str(), bytes.data()) == 1)
    address = '\4' + std::string(bytes.data(), 16);
  return address + static_cast<char>(server.port >> 8) + static_cast<char>(server.port);
}

Status socks_connect(net::Stream& stream, const Way& way, const net::HostPort& server, Millis timeout) {
  constexpr char no_login = 0;
  constexpr char password_login = 2;
  char method = TRY(socks_step(stream, std::string{'\5', '\2', no_login, password_login}, timeout));
  if (method == password_login) {
    method = TRY(socks_step(stream, '\1' + socks_field(way.user) + socks_field(way.password), timeout));
  }
  if (method != 0) return refuse("the proxy refused the login");
  char verdict = TRY(socks_step(stream, std::string{'\5', '\1', '\0'} + socks_address(server), timeout));
  if (verdict != 0) return refuse("the proxy refused with code {}", static_cast<int>(verdict));
  return {};
}

}  // namespace

Result<Way> Way::parse(const std::string& variable, std::string_view value) {
  Way way{Kind::http, variable};
  if (auto end = value.find("://"); end != std::string_view::npos) {
    const std::string scheme = lower(value.substr(0, end));
    if (scheme == "https") way.kind = Kind::https;
    if (scheme == "socks" || scheme == "socks5" || scheme == "socks5h") way.kind = Kind::socks;
    if (way.kind == Kind::http && scheme != "http")
      return bad_input("its scheme is not http, https or socks5");
    value.remove_prefix(end + 3);
  }
  if (auto at = value.rfind('@'); at != std::string_view::npos) {
    std::string_view login = value.substr(0, at);
    std::string_view user = login.substr(0, login.find(':'));
    std::string_view password = login.substr(std::min(login.size(), user.size() + 1));
    way.user = percent_decode(user).value_or(std::string(user));
    way.password = percent_decode(password).value_or(std::string(password));
    value.remove_prefix(at + 1);
  }
  auto proxy = net::HostPort::parse(value.substr(0, value.find('/')),
                                    way.kind == Kind::https ? 443 : usual_proxy_port);
  if (!proxy) return bad_input("it names no host and port");
  way.proxy = *proxy;
  return way;
}

std::string Way::through() const {
  return kind == Kind::direct ? "" : " through $" + variable;
}

Result<net::Stream> Way::tunnel(const net::HostPort& server, const Courier& courier) const {
  if (kind == Kind::direct) return net::Stream(TRY(net::connect_to(server, courier.timeout())));
  net::Stream stream = TRY(dial_proxy(*this, courier));
  if (kind == Kind::socks) {
    TRY(socks_connect(stream, *this, server, courier.timeout()));
    return stream;
  }
  RawRequest request{"CONNECT", server.text(), server.text()};
  add_proxy_login(*this, request);
  TRY(stream.write(request.bytes(), courier.timeout()));
  int status = TRY(read_status_only(stream, courier.timeout()));
  if (status / 100 != 2) return refuse("the proxy answered {}", status);
  return stream;
}

Result<net::Stream> Way::open(const net::Url& url, RawRequest& request, const Courier& courier) const {
  if (!url.secure() && (kind == Kind::http || kind == Kind::https)) {
    if (request.target.starts_with('/')) request.target = "http://" + url.authority() + request.target;
    add_proxy_login(*this, request);
    return dial_proxy(*this, courier);
  }
  net::Stream stream = TRY(tunnel(url.server, courier));
  if (url.secure()) TRY(courier.start_tls(stream, url.server.host));
  return stream;
}

Result<int> Way::status_of(const net::Url& url, RawRequest request, const Courier& courier) const {
  net::Stream stream = TRY(open(url, request, courier));
  TRY(stream.write(request.bytes(), courier.timeout()));
  return read_status_only(stream, courier.timeout());
}

std::vector<Way> ways_out(const Variables& variables, Report& report) {
  std::vector<Way> ways(1);
  for (const auto& [name, value] : variables) {
    const std::string known = lower(name);
    bool names_proxy = known == "http_proxy" || known == "https_proxy" || known == "all_proxy" ||
                       known == "ftp_proxy" || known == "npm_config_proxy" ||
                       known == "npm_config_https_proxy" || known == "pip_proxy";
    if (!names_proxy || trim(value).empty()) continue;
    auto way = Way::parse(name, trim(value));
    if (!way) {
      report.add("network.proxy." + name, Outcome::unknown,
                 fmt::format("${} cannot be probed, since {}; mend or unset it", name, way.error().message));
      continue;
    }
    auto same = [&](const Way& other) {
      return other.kind == way->kind && other.proxy == way->proxy && other.user == way->user;
    };
    if (std::none_of(ways.begin(), ways.end(), same)) ways.push_back(*way);
  }
  return ways;
}

}  // namespace cofferdam::gate
