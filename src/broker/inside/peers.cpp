#include "broker/inside/peers.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstring>

#include "base/ipc/messages.hpp"
#include "base/text/text.hpp"
#include "broker/inside/services.hpp"
#include "broker/inside/syn.hpp"
#include "broker/terms/limits.hpp"
#include "broker/terms/peers.hpp"
#include "ledger/events/network.hpp"

namespace cofferdam::broker {
namespace {

constexpr Millis peer_sweep_time{250};
/// A client that has not completed its handshake by then has given up.
constexpr Millis handshake_time{2000};

class PeerRelay final : public Task {
 public:
  PeerRelay(Hub& hub, Fd packets, Fd listener, Fd engine, Fd engine_again)
      : Task(hub.loop),
        hub_(hub),
        packets_(hub.loop, std::move(packets), *this),
        listener_(hub.loop, std::move(listener), *this),
        news_(hub.loop, std::move(engine_again), *this),
        engine_(std::move(engine)) {}
  [[nodiscard]] bool is_service() const override { return true; }

 private:
  struct Call {
    Syn syn;
    std::uint64_t number = 0;
    Instant deadline;
    std::string peer;
    std::unique_ptr<Watch> far;  ///< Null until the engine has answered.
    Journal::Ticket ticket = 0;
    bool is_noted = false;
    bool is_let_in = false;
    bool is_refused = false;
  };

  void run() override {
    read_news();
    for (auto call = calls_.begin(); call != calls_.end();)
      call = advance(call->second) ? std::next(call) : calls_.erase(call);
    accept_clients();
    read_packets();
    calls_.empty() ? clear_timer() : set_timer(peer_sweep_time);
  }

  void read_news() {
    while (has_engine_ && wait_readable(engine_.fd(), Millis(0))) {
      auto news = take<peers::News>(engine_);
      has_engine_ = news.has_value();
      if (news) std::visit([&](const auto& kind) { hear(kind, news->descriptors); }, news->body);
    }
  }

  void hear(const peers::Named& named, std::vector<Fd>& /*sockets*/) {
    std::erase_if(hub_.peer_addresses, [&](const auto& entry) { return entry.second == named.address; });
    for (const std::string& name : named.names) hub_.peer_addresses.emplace(lower(name), named.address);
  }

  void hear(const peers::Published& /*published*/, std::vector<Fd>& sockets) {
    if (sockets.size() == 2) join_sockets(hub_, std::move(sockets[0]), std::move(sockets[1]));
  }

  void hear(const peers::Dialled& dialled, std::vector<Fd>& sockets) {
    --unanswered_;
    for (auto& [client, call] : calls_) {
      if (call.number != dialled.number) continue;
      call.peer = dialled.peer;
      if (sockets.size() == 1) {
        call.far = std::make_unique<Watch>(hub_.loop, std::move(sockets[0]), *this);
      } else {
        turn_down(call, dialled.refusal);
      }
    }
  }

  void turn_down(Call& call, std::string_view reason) {
    call.is_refused = true;
    if (reason.empty()) return;
    hub_.note_refused("tcp", {call.syn.address(), call.syn.port()}, call.peer, reason);
    call.ticket = hub_.journal.commit(*this);
  }

  /// Whether the call goes on.
  bool advance(Call& call) {
    if (!hub_.journal.is_written(call.ticket)) return true;
    if (call.is_let_in) return hub_.loop.now() < call.deadline;
    const bool has_failed = call.far && call.far->broken && !call.is_noted;
    if (call.is_refused || has_failed || hub_.loop.now() >= call.deadline) {
      send(call.syn.refusal());
      return false;
    }
    if (!call.far || !call.far->writable) return true;
    if (!std::exchange(call.is_noted, true) && !call.peer.empty()) {
      hub_.journal.note(events::Connection{.protocol = "tcp",
                                           .address = call.syn.address(),
                                           .port = call.syn.port(),
                                           .host = call.peer,
                                           .decision = events::Decision::allow});
      call.ticket = hub_.journal.commit(*this);
      return true;
    }
    call.is_let_in = true;
    call.deadline = hub_.loop.now() + handshake_time;
    send(call.syn.repeated());
    return true;
  }

  void send(const std::string& packet) const {
    sockaddr_in to{.sin_family = AF_INET};
    std::memcpy(&to.sin_addr, packet.data() + 16, sizeof to.sin_addr);
    sendto(packets_.fd(), packet.data(), packet.size(), MSG_DONTWAIT, reinterpret_cast<const sockaddr*>(&to),
           sizeof to);
  }

  void accept_clients() {
    for (;;) {
      sockaddr_in from{};
      socklen_t size = sizeof from;
      Fd near(
          accept4(listener_.fd(), reinterpret_cast<sockaddr*>(&from), &size, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (!near) return;
      const auto call = calls_.find(std::string(reinterpret_cast<const char*>(&from.sin_addr), 4) +
                                    std::string(reinterpret_cast<const char*>(&from.sin_port), 2));
      if (call == calls_.end() || !call->second.is_let_in) continue;
      auto far = duplicate(call->second.far->fd());
      calls_.erase(call);
      if (far) join_sockets(hub_, std::move(near), *std::move(far));
    }
  }

  /// In a flood the packets wait in the kernel.
  void read_packets() {
    for (std::size_t count = 0;
         calls_.size() < limits::connections && unanswered_ < peers::dials_under_way;) {
      if (++count > peers::dials_under_way) return wake();
      std::array<char, 256> packet;
      const ssize_t size = recv(packets_.fd(), packet.data(), packet.size(), MSG_DONTWAIT);
      if (size < 0) return;
      if (const auto syn = Syn::read({packet.data(), static_cast<std::size_t>(size)})) place_call(*syn);
    }
  }

  void place_call(const Syn& syn) {
    if (syn.address() == hub_.own_address || syn.address() == front_door_ipv4) return;
    const auto [entry, is_new] =
        calls_.try_emplace(syn.client(), Call{syn, ++last_number_, hub_.loop.now() + limits::dial_time});
    if (!is_new) return;
    Call& call = entry->second;
    if (hub_.connections + calls_.size() > limits::connections) {
      turn_down(call, fmt::format("more than {} connections are open", limits::connections));
    } else if (hub_.stage != Stage::live) {
      turn_down(call, "no route leads to this address and port");
    } else if (has_engine_ && post(engine_, peers::Dial{call.number, syn.address(), syn.port()})) {
      ++unanswered_;
    } else {
      turn_down(call, "the engine has ended");
    }
  }

  Hub& hub_;
  Watch packets_;
  Watch listener_;
  Watch news_;
  Channel engine_;
  bool has_engine_ = true;
  std::map<std::string, Call> calls_;  ///< By `Syn::client`.
  std::uint64_t last_number_ = 0;
  std::size_t unanswered_ = 0;
};

}  // namespace

Status serve_peers(Hub& hub, const std::string& own_address, std::vector<Fd>& descriptors) {
  if (descriptors.size() != 3) return fail("peers need three descriptors, not {}", descriptors.size());
  Fd engine_again = TRY(duplicate(descriptors[2].get()));
  hub.own_address = own_address;
  hub.loop.spawn<PeerRelay>(hub, std::move(descriptors[0]), std::move(descriptors[1]),
                            std::move(descriptors[2]), std::move(engine_again));
  return {};
}

std::vector<std::string> addresses_of_peer(const Hub& hub, std::string_view name) {
  std::vector<std::string> addresses;
  if (hub.peer_addresses.empty()) return addresses;
  // The name itself, and then each wildcard that takes it, the nearest first.
  std::string key = lower(name.ends_with('.') ? name.substr(0, name.size() - 1) : name);
  for (;;) {
    const auto [first, last] = hub.peer_addresses.equal_range(key);
    for (auto entry = first; entry != last; ++entry) addresses.push_back(entry->second);
    const std::size_t dot = key.find('.', key.starts_with("*.") ? 2 : 0);
    if (!addresses.empty() || dot == std::string::npos) return addresses;
    key = "*" + key.substr(dot);
  }
}

}  // namespace cofferdam::broker
