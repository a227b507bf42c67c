#include "gate/witness/server.hpp"

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <list>
#include <system_error>
#include <thread>

#include "base/text/text.hpp"
#include "gate/witness/desk.hpp"
#include "gate/witness/sockets.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::size_t max_witness_connections = 512;
constexpr Millis witness_control_timeout{15'000};

}  // namespace

class WitnessServer::State {
 public:
  State() = default;
  State(const State&) = delete;
  ~State() {
    stop_.write.reset();
    if (loop_.joinable()) loop_.join();
    for (Visit& visit : visits_) ::shutdown(visit.stream.fd(), SHUT_RDWR);
  }

  Status start(WitnessServerOptions options) {
    TRY(options.listen.empty() ? bind_usual(options.ports) : bind_given(options));
    for (const std::string& place : options.control) {
      Fd& listener = controls_.emplace_back(TRY(listen_for_questions(place)));
      TRY(set_nonblocking(listener.get()));
      control_places.push_back(place.contains('/') ? place : TRY(net::local_address(listener.get())).text());
    }
    for (const std::string& host : options.advertised) {
      for (const net::SocketAddress& address :
           TRY(net::resolve_host(TRY(net::HostPort::parse(host, witness_port))))) {
        advertised.push_back(address);
      }
    }
    zone = options.zone;
    net::CertificateAuthority authority = TRY(net::CertificateAuthority::make("Cofferdam witness"));
    net::TlsContext tls = TRY(net::TlsContext::server(TRY(authority.issue({"witness.invalid"}))));
    Courier courier = TRY(Courier::make(witness_control_timeout, options.name_servers));
    desk_.emplace(WitnessDesk::Setup{std::move(options), addresses, advertised, tls, courier});
    stop_ = TRY(make_pipe());
    loop_ = std::jthread([this] { serve(); });
    return {};
  }

  std::vector<net::SocketAddress> addresses;
  std::vector<net::SocketAddress> advertised;
  std::vector<std::string> control_places;
  std::vector<std::string> skipped;
  std::string zone;

 private:
  /// A connection and the thread that serves it.
  struct Visit {
    explicit Visit(Fd socket) : stream(std::move(socket)) {}
    net::Stream stream;
    std::atomic<bool> done = false;
    std::jthread thread;
  };

  Status bind_port(const std::string& host, std::uint16_t port) {
    auto same = [&](const net::SocketAddress& bound) { return bound.host() == host && bound.port() == port; };
    if (std::any_of(addresses.begin(), addresses.end(), same)) return {};
    ports_.push_back(TRY(bind_witness_port(*net::SocketAddress::numeric(host, port))));
    addresses.push_back(ports_.back().address);
    return {};
  }

  Status bind_given(const WitnessServerOptions& options) {
    for (const net::HostPort& place : options.listen) {
      const std::string host = TRY(net::resolve_host(place)).front().host();
      TRY(bind_port(host, place.port));
      for (std::uint16_t port : options.ports) TRY(bind_port(host, port));
    }
    return {};
  }

  Status bind_usual(const std::vector<std::uint16_t>& asked_for) {
    std::vector<std::uint16_t> ports = usual_witness_ports();
    ports.insert(ports.end(), asked_for.begin(), asked_for.end());
    for (std::uint16_t port : ports) {
      Status bound = bind_port("0.0.0.0", port);
      bool needed = port == witness_port || std::count(asked_for.begin(), asked_for.end(), port) > 0;
      if (!bound && needed) return bound;
      if (bound) bound = bind_port("::", port);
      if (!bound && bound.error().code != EAFNOSUPPORT) skipped.push_back(bound.error().message);
    }
    return {};
  }

  void serve() {
    std::vector<pollfd> watched{{stop_.read.get(), POLLIN}};
    for (const WitnessPort& port : ports_) {
      watched.push_back({port.datagrams.get(), POLLIN});
      watched.push_back({port.stream.get(), POLLIN});
    }
    for (const Fd& control : controls_) watched.push_back({control.get(), POLLIN});

    while (::poll(watched.data(), watched.size(), -1) < 0 || watched.front().revents == 0) {
      auto next = watched.begin() + 1;
      for (const WitnessPort& port : ports_) {
        if ((next++)->revents != 0) receive(port);
        if ((next++)->revents != 0) admit(port.stream, false);
      }
      for (const Fd& control : controls_) {
        if ((next++)->revents != 0) admit(control, true);
      }
    }
  }

  void receive(const WitnessPort& port) {
    std::string bytes(4096, '\0');
    sockaddr_storage storage{};
    socklen_t storage_size = sizeof storage;
    auto* sender = reinterpret_cast<sockaddr*>(&storage);
    ssize_t size = ::recvfrom(port.datagrams.get(), bytes.data(), bytes.size(), 0, sender, &storage_size);
    auto from = size < 0 ? std::nullopt : net::SocketAddress::from(sender, storage_size);
    if (!from) return;
    bytes.resize(static_cast<std::size_t>(size));
    if (auto reply = desk_->take_datagram(bytes, {from->text(), port.address.text()})) {
      ::sendto(port.datagrams.get(), reply->data(), reply->size(), 0, from->get(), from->size());
    }
  }

  void admit(const Fd& listener, bool questions_only) {
    visits_.remove_if([](const Visit& visit) { return visit.done.load(); });
    Fd connection(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!connection) return;
    if (visits_.size() >= max_witness_connections) return desk_->turned_away();
    Visit& visit = visits_.emplace_back(std::move(connection));
    try {
      visit.thread = std::jthread([this, &visit, questions_only] { attend(visit, questions_only); });
    } catch (const std::system_error&) {
      visits_.pop_back();
      desk_->turned_away();
    }
  }

  // An error here is the visitor's own affair: it hung up or spoke nonsense.
  void attend(Visit& visit, bool questions_only) {
    auto text_of = [](const Result<net::SocketAddress>& address) {
      return address ? address->text() : "unknown";
    };
    const int fd = visit.stream.fd();
    std::ignore = questions_only ? desk_->take_question(visit.stream)
                                 : desk_->take_connection(visit.stream, {text_of(net::peer_address(fd)),
                                                                         text_of(net::local_address(fd))});
    ::shutdown(fd, SHUT_RDWR);
    visit.done = true;
  }

  std::vector<WitnessPort> ports_;
  std::vector<Fd> controls_;
  std::optional<WitnessDesk> desk_;
  Pipe stop_;
  std::list<Visit> visits_;
  std::jthread loop_;
};

WitnessServer::WitnessServer(std::unique_ptr<State> state) : state_(std::move(state)) {}
WitnessServer::WitnessServer(WitnessServer&&) noexcept = default;
WitnessServer::~WitnessServer() = default;

Result<WitnessServer> WitnessServer::start(WitnessServerOptions options) {
  auto state = std::make_unique<State>();
  TRY(state->start(std::move(options)));
  return WitnessServer(std::move(state));
}

std::vector<net::SocketAddress> WitnessServer::addresses() const {
  return state_->addresses;
}

std::vector<std::string> WitnessServer::control_places() const {
  return state_->control_places;
}

std::vector<std::string> WitnessServer::skipped() const {
  return state_->skipped;
}

std::vector<std::string> WitnessServer::probe_arguments() const {
  std::vector<net::SocketAddress> known = state_->advertised;
  for (const net::SocketAddress& address :
       interface_addresses().value_or(std::vector<net::SocketAddress>())) {
    if (!address.is_loopback()) known.push_back(address);
  }
  std::vector<std::string> words;
  std::vector<std::string> more_ports;
  for (int family : {AF_INET, AF_INET6}) {
    auto in_family = [&](const net::SocketAddress& address) { return address.family() == family; };
    auto bound = std::find_if(state_->addresses.begin(), state_->addresses.end(), in_family);
    if (bound == state_->addresses.end()) continue;
    auto other = std::find_if(known.begin(), known.end(), in_family);
    bool wildcard = bound->host() == "0.0.0.0" || bound->host() == "::";
    if (wildcard && other == known.end()) continue;
    if (words.empty()) {
      for (auto next = bound + 1; next != state_->addresses.end(); ++next) {
        if (next->host() == bound->host()) more_ports.push_back(std::to_string(next->port()));
      }
    }
    words.insert(words.end(),
                 {"--witness", net::HostPort{(wildcard ? other : bound)->host(), bound->port()}.text()});
  }
  if (words.empty()) words = {"--witness", fmt::format("ADDRESS:{}", state_->addresses.front().port())};
  if (!more_ports.empty()) words.insert(words.end(), {"--ports", join(more_ports, ",")});
  if (!state_->zone.empty()) words.insert(words.end(), {"--domain", state_->zone});
  return words;
}

}  // namespace cofferdam::gate
