// Makes one connection to an upstream: resolves, checks the address, connects, passes the proxy, verifies
// TLS.
#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <cstring>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "broker/http/relay.hpp"
#include "broker/io/tls.hpp"
#include "broker/terms/limits.hpp"
#include "broker/upstream/address.hpp"
#include "broker/upstream/upstreams.hpp"
#include "net/http/parser.hpp"

namespace cofferdam::broker {
namespace {

/// How long an address that does not answer delays the next.
constexpr Millis address_patience = std::chrono::seconds(2);

/// What is dialled to reach a destination.
struct Hop {
  net::HostPort address;
  const UpstreamProxy* proxy = nullptr;
  bool is_named = false;  ///< The config names it, so its address may be of any class.
};

Hop next_hop(const Options& options, const policy::Destination& destination) {
  const std::string& host = destination.host;
  // The most specific entry decides: a name, then the longest wildcard.
  const Redirection* best = nullptr;
  for (const Redirection& entry : options.connect_to) {
    if (entry.from.port != destination.port || !policy::host_matches(entry.from.host, host)) continue;
    if (best == nullptr || policy::host_matches(best->from.host, entry.from.host)) best = &entry;
  }
  if (best != nullptr) return {.address = best->to, .is_named = true};
  const auto is_excepted = [&](const std::string& pattern) { return policy::host_matches(pattern, host); };
  if (options.proxy && !net::is_loopback_host(host) &&
      std::ranges::none_of(options.proxy->bypass, is_excepted)) {
    return {.address = options.proxy->address, .proxy = &*options.proxy, .is_named = true};
  }
  return {.address = {host, destination.port}, .is_named = policy::is_address(host) || host == "localhost"};
}

class Dialer final : public Task {
 public:
  Dialer(Hub& hub, std::shared_ptr<Stream> stream, Target target)
      : Task(hub.loop),
        hub_(hub),
        stream_(std::move(stream)),
        target_(std::move(target)),
        give_up_(hub.loop.now() + limits::dial_time),
        hop_(next_hop(hub.upstreams.options, destination())) {}

 private:
  enum class Step : std::uint8_t { resolve, connect, proxy, secure };

  [[nodiscard]] const policy::Destination& destination() const { return target_.destination; }

  void run() override {
    if (stream_->cancelled) return finish();
    Judged<void> outcome;
    if (step_ == Step::resolve) outcome = resolve();
    if (outcome && step_ == Step::connect) outcome = connect();
    if (outcome && !finished() && step_ == Step::proxy) outcome = pass_proxy();
    if (outcome && !finished() && step_ == Step::secure) outcome = secure();
    if (finished()) return;
    if (outcome && hub_.loop.now() >= give_up_) {
      outcome = refused(504, "upstream_timeout",
                        fmt::format("{} did not answer within {}", hop_.address.text(),
                                    format_duration(limits::dial_time)));
    }
    if (!outcome) {
      stream_->fail(outcome.error());
      finish();
    } else if (!has_timer() || timer_passed()) {
      set_timer(std::chrono::ceil<Millis>(give_up_ - hub_.loop.now()));
    }
  }

  Judged<void> resolve() {
    std::vector<std::string> found{hop_.address.host};
    if (hop_.address.host == "localhost") {
      found = {"127.0.0.1", "::1"};
    } else if (!policy::is_address(hop_.address.host)) {
      const auto answer = hub_.upstreams.resolver.look_up(hop_.address.host, *this);
      if (!answer) return {};
      if (!*answer) return refused(502, "upstream_unresolved", answer->error().message);
      found = **answer;
    }
    AddressClass kind = AddressClass::reserved;
    for (const std::string& text : found) {
      kind = classify_address(text).value_or(AddressClass::reserved);
      const auto address = net::SocketAddress::numeric(text, hop_.address.port);
      const bool permitted = hop_.is_named || kind == AddressClass::global ||
                             (kind == AddressClass::private_network && target_.may_be_private);
      if (address && permitted) addresses_.insert(addresses_.begin(), *address);
    }
    step_ = Step::connect;
    if (!addresses_.empty()) return {};
    return refused(403, "address_refused",
                   fmt::format("{} resolves to a {} address, which the config does not name",
                               hop_.address.host, name_of(kind)),
                   kind == AddressClass::private_network
                       ? "private = true"
                       : fmt::format("connect_to = {{ \"{}\" = \"ADDRESS:PORT\" }}", hop_.address.text()));
  }

  Judged<void> connect() {
    if (socket_ && socket_->broken()) {
      socket_->receive();
      fault_ = socket_->fault();
      socket_.reset();
    }
    if (socket_ && socket_->connected()) return connected();
    if (timer_passed() && !addresses_.empty()) socket_.reset();
    while (!socket_ && !addresses_.empty()) {
      start_connecting(addresses_.back());
      addresses_.pop_back();
      set_timer(address_patience);
    }
    return socket_ ? Judged<void>()
                   : refused(502, "upstream_unreachable",
                             fmt::format("cannot connect to {}: {}", hop_.address.text(), fault_));
  }

  void start_connecting(const net::SocketAddress& address) {
    Fd socket(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    if (!socket || (::connect(socket.get(), address.get(), address.size()) != 0 && errno != EINPROGRESS)) {
      fault_ = std::strerror(errno);
      return;
    }
    const int on = 1;
    const int probe_after_seconds = 60;
    setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(socket.get(), SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(socket.get(), IPPROTO_TCP, TCP_KEEPIDLE, &probe_after_seconds, sizeof probe_after_seconds);
    socket_ = std::make_unique<Socket>(hub_.loop, std::move(socket), *this);
  }

  Judged<void> connected() {
    step_ = Step::secure;
    if (hop_.proxy == nullptr) return {};
    ViaProxy via;
    if (auto passable = check_proxy_secret(hub_, destination()); !passable) return passable;
    if (const auto secret = hub_.vault.credentials.find(hop_.proxy->secret);
        secret != hub_.vault.credentials.end()) {
      via.header_lines = fmt::format("Proxy-Authorization: Basic {}\r\n", to_base64(secret->second.reveal()));
    }
    if (destination().scheme == policy::Scheme::http) {
      start_http1_client(hub_, stream_, target_, std::move(socket_), std::move(via));
      finish();
      return {};
    }
    socket_->write(fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n",
                               policy::format_authority(destination().host, destination().port),
                               via.header_lines));
    proxy_reply_.emplace(net::HttpParser::Kind::reply_without_body, limits::head_size);
    step_ = Step::proxy;
    return {};
  }

  Judged<void> pass_proxy() {
    socket_->flush();
    socket_->receive();
    const bool is_readable = proxy_reply_->feed(socket_->input).has_value();
    const net::ParsedHttp& reply = proxy_reply_->message();
    if (is_readable && !reply.head_complete && !socket_->input_ended()) return {};
    if (!is_readable || !reply.head_complete || reply.status / 100 != 2) {
      return refused(502, "proxy_refused",
                     fmt::format("the proxy {} answered {}", hop_.address.text(),
                                 reply.head_complete ? std::to_string(reply.status) : "with no HTTP"));
    }
    step_ = Step::secure;
    return {};
  }

  Judged<void> secure() {
    bool is_http2 = target_.wants_http2;
    if (destination().scheme == policy::Scheme::https) {
      if (socket_->tls() == nullptr)
        socket_->start_tls(hub_.tls->connect(destination().host, target_.wants_http2));
      socket_->receive();
      // The last flight of a finished handshake shares a packet with the request.
      if (socket_->handshaking()) {
        socket_->flush();
        if (!socket_->broken() && !socket_->input_ended()) return {};
        const std::string& fault = socket_->fault();
        return refused(502, "upstream_unverified",
                       fmt::format("nothing was sent to {}: {}", destination().host,
                                   fault.empty() ? "it closed during the handshake" : fault),
                       fault.contains("verification") ? "upstream_ca = [\"its-authority.pem\"]" : "");
      }
      is_http2 = chose_http2(socket_->tls());
    }
    if (destination().scheme == policy::Scheme::tcp) {
      start_relay(hub_.loop, std::move(socket_), stream_, End::server);
    } else if (is_http2) {
      start_http2_client(hub_, stream_, target_, std::move(socket_));
    } else {
      start_http1_client(hub_, stream_, target_, std::move(socket_), std::nullopt);
    }
    finish();
    return {};
  }

  Hub& hub_;
  std::shared_ptr<Stream> stream_;
  Target target_;
  Instant give_up_;
  const Hop hop_;
  Step step_ = Step::resolve;
  std::vector<net::SocketAddress> addresses_;  ///< Checked, and not tried yet. The next is at the back.
  std::unique_ptr<Socket> socket_;
  std::optional<net::HttpParser> proxy_reply_;
  std::string fault_;
};

}  // namespace

Judged<void> check_proxy_secret(const Hub& hub, const policy::Destination& destination) {
  const Options& options = hub.upstreams.options;
  if (!options.proxy || options.proxy->secret.empty() ||
      hub.vault.credentials.contains(options.proxy->secret) || hub.stage == Stage::rehearsal ||
      next_hop(options, destination).proxy == nullptr) {
    return {};
  }
  return refused(403, "secret_revoked",
                 fmt::format("the proxy's secret `{}` was revoked", options.proxy->secret));
}

void start_dial(Hub& hub, const std::shared_ptr<Stream>& stream, const Target& target) {
  stream->server = hub.loop.spawn<Dialer>(hub, stream, target);
}

}  // namespace cofferdam::broker
