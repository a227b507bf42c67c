// What a witness does with each datagram and connection.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gate/witness/courier.hpp"
#include "gate/witness/memory.hpp"
#include "gate/witness/server.hpp"

namespace cofferdam::gate {

/// Thread-safe.
class WitnessDesk {
 public:
  struct Setup {
    WitnessServerOptions options;
    std::vector<net::SocketAddress> bound;
    std::vector<net::SocketAddress> advertised;
    net::TlsContext tls;
    Courier courier;
  };
  struct Ends {
    std::string from;
    std::string to;
  };

  explicit WitnessDesk(Setup setup) : setup_(std::move(setup)), memory_(setup_.options.capacity) {}

  /// The reply, if any. Only a sender of a value gets more bytes back than it sent.
  std::optional<std::string> take_datagram(std::string_view bytes, const Ends& ends);
  /// The first byte tells the protocol.
  Status take_connection(net::Stream& stream, const Ends& ends);
  Status take_question(net::Stream& stream);
  /// A connection was closed unread, so the witness can no longer swear to what came before.
  void turned_away() { memory_.note_gap(); }

 private:
  std::string note(std::string_view bytes, Carrier carrier, const Ends& ends);
  std::optional<std::string> answer_query(std::string_view message, const Ends& ends);
  Status take_queries(net::Stream& stream, const Ends& ends);
  Status take_text(net::Stream& stream, const Ends& ends);
  Result<Json> answer(std::string_view line);
  [[nodiscard]] std::string why_not_ours(const WitnessTarget& target) const;
  std::string try_own_target(const WitnessTarget& target);

  Setup setup_;
  WitnessMemory memory_;
  std::mutex mutex_;
  std::set<std::string> controls_;  ///< Our own values while they are underway.
};

}  // namespace cofferdam::gate
