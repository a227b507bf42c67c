// The sandbox's only name server.
#include <arpa/inet.h>

#include <array>

#include "broker/inside/peers.hpp"
#include "broker/inside/services.hpp"
#include "broker/io/socket.hpp"
#include "broker/terms/limits.hpp"
#include "broker/terms/peers.hpp"
#include "broker/upstream/address.hpp"
#include "ledger/events/network.hpp"
#include "net/dns.hpp"

namespace cofferdam::broker {
namespace {

/// Short, so that a route which is added to a live run is soon found.
constexpr std::uint32_t dns_seconds_to_live = 5;
constexpr std::size_t dns_queries_in_a_run = 128;
/// So many fit a datagram of 512 bytes.
constexpr std::size_t dns_most_records = 12;

struct DnsReply {
  std::string message;  ///< Empty for none.
  bool is_denial = true;
};

/// Programs look up other names to learn where they are, and must go on hearing that there are none.
bool leads_to_front_door(const Hub& hub, std::string_view name) {
  const auto host = policy::Host::parse(name);
  return hub.is_door_open() && host && host->text().contains('.') && !is_local_name(host->text()) &&
         !policy::is_address(host->text()) && !hub.vault.revealing_form(name);
}

DnsReply answer_dns_query(Hub& hub, std::string_view message, std::string_view protocol,
                          const std::string& server) {
  const auto question = net::parse_dns_query(message);
  if (!question) {
    hub.note_refused(protocol, {server, dns_port}, "", "not a DNS query: " + question.error().message);
    return {net::make_dns_format_error(message).value_or("")};
  }
  // A route's name comes first, so that no container can stand in for a routed server.
  std::vector<std::string> addresses = {address_inside(hub.listeners, question->name)};
  if (addresses[0].empty()) addresses = addresses_of_peer(hub, question->name);
  const bool is_about_peer = std::erase(addresses, peers::absent_address) > 0 ||
                             (!hub.own_address.empty() && question->name.ends_with(".19.198.in-addr.arpa"));
  // Waiting for a peer, or asking who has called, is no attempt to get out.
  if (is_about_peer && addresses.empty()) {
    hub.check_name(question->name);
    return {net::make_dns_answer({*question, net::DnsCode::no_such_name}, 0).value_or("")};
  }
  const bool is_routed = !addresses.empty();
  if (!is_routed && leads_to_front_door(hub, question->name)) {
    addresses = {front_door_ipv4};
    hub.last_stranger = policy::Host::parse(question->name)->text();
  }
  addresses.resize(std::min(addresses.size(), dns_most_records));
  net::DnsAnswer answer{*question, addresses.empty() ? net::DnsCode::no_such_name : net::DnsCode::ok};
  for (const std::string& address : addresses) {
    if (in_addr ipv4{}; question->type == net::DnsType::a && inet_pton(AF_INET, address.c_str(), &ipv4) == 1)
      answer.records.emplace_back(reinterpret_cast<const char*>(&ipv4), sizeof ipv4);
  }
  hub.journal.note(events::Dns{.name = hub.check_name(question->name),
                               .type = std::string(net::dns_type_name(question->type)),
                               .decision = is_routed ? events::Decision::allow : events::Decision::deny,
                               .reason = is_routed ? "" : "no route has this name"});
  return {net::make_dns_answer(answer, is_routed ? dns_seconds_to_live : 0).value_or(""),
          !is_routed || hub.journal.is_crowded()};
}

class DnsDatagrams final : public Task {
 public:
  DnsDatagrams(Hub& hub, Fd socket, std::string address)
      : Task(hub.loop), hub_(hub), watch_(hub.loop, std::move(socket), *this), address_(std::move(address)) {}
  [[nodiscard]] bool is_service() const override { return true; }

 private:
  struct Pending {
    DnsReply reply;
    sockaddr_storage peer{};
    socklen_t peer_size = sizeof peer;
  };

  void run() override {
    if (!hub_.journal.is_written(ticket_)) return;
    for (const Pending& pending : std::exchange(denials_, {})) send(pending);
    for (std::size_t count = 1; count <= dns_queries_in_a_run; ++count) {
      Pending pending;
      std::array<char, 4096> message;
      const ssize_t size = recvfrom(watch_.fd(), message.data(), message.size(), MSG_DONTWAIT,
                                    reinterpret_cast<sockaddr*>(&pending.peer), &pending.peer_size);
      if (size < 0) break;
      pending.reply =
          answer_dns_query(hub_, {message.data(), static_cast<std::size_t>(size)}, "udp", address_);
      pending.reply.is_denial ? denials_.push_back(std::move(pending)) : send(pending);
      if (count == dns_queries_in_a_run) wake();
    }
    if (!denials_.empty()) ticket_ = hub_.journal.commit(*this);
  }

  void send(const Pending& pending) const {
    const std::string& message = pending.reply.message;
    if (message.empty()) return;
    sendto(watch_.fd(), message.data(), message.size(), MSG_DONTWAIT,
           reinterpret_cast<const sockaddr*>(&pending.peer), pending.peer_size);
  }

  Hub& hub_;
  Watch watch_;
  std::string address_;
  std::vector<Pending> denials_;  ///< They wait for the ledger.
  Journal::Ticket ticket_ = 0;
};

class DnsStream final : public Task {
 public:
  DnsStream(Hub& hub, Fd socket, std::string address)
      : Task(hub.loop),
        hub_(hub),
        socket_(hub.loop, std::move(socket), *this),
        address_(std::move(address)),
        place_(hub.connections) {
    set_timer(limits::head_time);
  }

 private:
  void run() override {
    if (!hub_.journal.is_written(ticket_)) return;
    socket_.flush();
    if (socket_.backlog() == 0) {
      auto query = net::take_dns_message(socket_.input);
      if (!query) {
        socket_.receive();
        query = net::take_dns_message(socket_.input);
      }
      if (query) {
        const std::string reply = answer_dns_query(hub_, *query, "tcp", address_).message;
        socket_.write(net::dns_length_prefix(reply) + reply);
        ticket_ = hub_.journal.commit(*this);
        return;
      }
    }
    if (!socket_.input_ended() && !socket_.broken() && !timer_passed()) return;
    if (!socket_.input.empty()) hub_.note_refused("tcp", {address_, dns_port}, "", "not a whole DNS query");
    finish();
  }

  Hub& hub_;
  Socket socket_;
  std::string address_;
  Share place_;
  Journal::Ticket ticket_ = 0;
};

}  // namespace

std::string address_inside(const std::vector<Listener>& listeners, std::string_view name) {
  const auto host = policy::Host::parse(name);
  const Listener* best = nullptr;
  for (const Listener& listener : listeners) {
    if (!host || !policy::host_matches(listener.host, host->text())) continue;
    if (best == nullptr || (best->host != listener.host && policy::host_matches(best->host, listener.host)))
      best = &listener;
  }
  return best != nullptr ? best->address : "";
}

void serve_dns_datagrams(Hub& hub, Fd socket, std::string address) {
  hub.loop.spawn<DnsDatagrams>(hub, std::move(socket), std::move(address));
}

void serve_dns_stream(Hub& hub, Fd socket, std::string address) {
  hub.loop.spawn<DnsStream>(hub, std::move(socket), std::move(address));
}

}  // namespace cofferdam::broker
