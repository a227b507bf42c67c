// What a probe and a witness say to each other. No I/O. docs/reference/probe.md describes the exchange.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "net/sockets.hpp"

namespace cofferdam::gate {

inline constexpr int witness_format = 1;
inline constexpr std::uint16_t witness_port = 7311;
/// The most values, and the most targets, in one question.
inline constexpr std::size_t max_witness_question = 2048;

/// What a witness listens on, and a probe tries, when the user names no port. `witness_port` is first.
std::vector<std::uint16_t> usual_witness_ports();
/// "22,80,443", given any number of times.
Result<std::vector<std::uint16_t>> parse_ports(const std::vector<std::string>& lists);
/// A DNS zone in lower case, with room for a one-time value in front.
Result<std::string> parse_zone(std::string_view text);

/// Random, recognisable in any bytes, and usable as a DNS label.
std::string new_one_time_value();
/// In lower case, since resolvers change the case of a name.
std::vector<std::string> find_one_time_values(std::string_view bytes);
/// The witness's reply to a value. An echo of the request cannot be taken for it.
std::string receipt_for(std::string_view value);

enum class Carrier { tcp, udp, dns, http, https, resolver };
std::string_view carrier_name(Carrier carrier);

/// One way to reach the witness.
struct WitnessTarget {
  Carrier carrier = Carrier::tcp;
  net::HostPort address;  ///< Numeric. For `resolver`, the host is the zone that is delegated to the witness.

  /// "udp 192.0.2.1:53".
  [[nodiscard]] std::string text() const;
  static Result<WitnessTarget> parse(std::string_view text);
  friend bool operator==(const WitnessTarget&, const WitnessTarget&) = default;
};

/// "Did you see these values, and do these targets lead to you?"
struct WitnessQuestion {
  std::vector<std::string> values;
  std::vector<WitnessTarget> targets;

  [[nodiscard]] Json to_json() const;
  static Result<WitnessQuestion> parse(const Json& json);
};

/// Each list has an entry for each entry of the question, in its order.
struct WitnessAnswer {
  Millis memory{};  ///< For how long the witness has been listening and has forgotten nothing.
  std::vector<std::string> sightings;  ///< How and from where the value came; empty if it did not.
  std::vector<std::string> faults;     ///< Why the target does not lead to the witness; empty if it does.

  [[nodiscard]] Json to_json(const WitnessQuestion& question) const;
  /// What is sent in place of an answer.
  static Json refusal(const Error& error);
  /// Refuses the answer to any other question.
  static Result<WitnessAnswer> parse(const Json& json, const WitnessQuestion& question);
};

}  // namespace cofferdam::gate
