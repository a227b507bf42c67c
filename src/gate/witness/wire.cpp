#include "gate/witness/wire.hpp"

#include <algorithm>
#include <array>

#include "base/json/record.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "net/dns.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::string_view one_time_prefix = "cofferdam-once-";
constexpr std::size_t one_time_digits = 24;
constexpr std::size_t max_listed_ports = 32;
constexpr std::array<std::string_view, 6> carrier_names = {"tcp", "udp", "dns", "http", "https", "resolver"};

struct QuestionOnWire {
  int witness = 0;
  std::vector<std::string> values;
  std::vector<std::string> targets;

  void fields(Shape& shape) {
    shape.field("witness", witness);
    shape.field("values", values);
    shape.field("targets", targets);
  }
};

/// `question` is the digest of what it answers.
struct AnswerOnWire {
  std::string question;
  Millis memory_ms{};
  std::vector<std::string> sightings;
  std::vector<std::string> faults;

  void fields(Shape& shape) {
    shape.field("question", question);
    shape.field("memory_ms", memory_ms);
    shape.field("sightings", sightings);
    shape.field("faults", faults);
  }
};

struct WitnessError {
  std::string error;

  void fields(Shape& shape) { shape.field("error", error); }
};

}  // namespace

std::vector<std::uint16_t> usual_witness_ports() {
  return {witness_port, 53, 80, 443, 8080, 61000};
}

Result<std::vector<std::uint16_t>> parse_ports(const std::vector<std::string>& lists) {
  std::vector<std::uint16_t> ports;
  for (const std::string& list : lists) {
    for (std::string_view piece : split(list, ',')) {
      auto port = parse_int(trim(piece));
      if (!port || *port < 1 || *port > 65535) {
        return bad_input("`{}` is not a port; give numbers from 1 to 65535, as in 22,80,443",
                         printable(piece));
      }
      if (std::find(ports.begin(), ports.end(), *port) == ports.end()) {
        ports.push_back(static_cast<std::uint16_t>(*port));
      }
    }
  }
  if (ports.size() > max_listed_ports) return bad_input("give at most {} ports", max_listed_ports);
  return ports;
}

Result<std::string> parse_zone(std::string_view text) {
  std::string zone = lower(text.ends_with('.') ? text.substr(0, text.size() - 1) : text);
  bool plain = zone.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") == std::string::npos;
  if (!plain || !net::make_dns_query({.name = new_one_time_value() + "." + zone})) {
    return bad_input("`{}` is not a DNS zone such as witness.corp.test", printable(text));
  }
  return zone;
}

std::string new_one_time_value() {
  return std::string(one_time_prefix) + random_hex(one_time_digits);
}

std::vector<std::string> find_one_time_values(std::string_view bytes) {
  const std::string text = lower(bytes);
  const std::size_t size = one_time_prefix.size() + one_time_digits;
  std::vector<std::string> values;
  for (auto at = text.find(one_time_prefix); at != std::string::npos;
       at = text.find(one_time_prefix, at + 1)) {
    std::string value = text.substr(at, size);
    bool whole = value.size() == size &&
                 value.find_first_not_of("0123456789abcdef", one_time_prefix.size()) == std::string::npos;
    if (whole && std::find(values.begin(), values.end(), value) == values.end()) {
      values.push_back(std::move(value));
    }
  }
  return values;
}

std::string receipt_for(std::string_view value) {
  return "seen-" + sha256_hex(value).substr(0, one_time_digits);
}

std::string_view carrier_name(Carrier carrier) {
  return carrier_names.at(static_cast<std::size_t>(carrier));
}

std::string WitnessTarget::text() const {
  return fmt::format("{} {}", carrier_name(carrier),
                     carrier == Carrier::resolver ? address.host : address.text());
}

Result<WitnessTarget> WitnessTarget::parse(std::string_view text) {
  auto words = split(text, ' ');
  const auto* name = words.size() == 2 ? std::find(carrier_names.begin(), carrier_names.end(), words[0])
                                       : carrier_names.end();
  if (name == carrier_names.end()) return bad_input("`{}` is not a target", printable(text, 80));
  auto carrier = static_cast<Carrier>(name - carrier_names.begin());
  if (carrier == Carrier::resolver) {
    std::string zone = TRY(parse_zone(words[1]));
    return WitnessTarget{carrier, {zone, 0}};
  }
  net::HostPort given = TRY(net::HostPort::parse(words[1]));
  auto address = net::SocketAddress::numeric(given.host, given.port);
  if (!address) return bad_input("`{}` is not a numeric address", printable(words[1], 80));
  return WitnessTarget{carrier, {address->host(), given.port}};
}

Json WitnessQuestion::to_json() const {
  QuestionOnWire wire{witness_format, values};
  for (const WitnessTarget& target : targets) wire.targets.push_back(target.text());
  return encode(wire);
}

Result<WitnessQuestion> WitnessQuestion::parse(const Json& json) {
  const auto wire = decode<QuestionOnWire>(json);
  if (!wire || wire->witness != witness_format) {
    return bad_input("this witness takes questions of format {}; use one version on both sides",
                     witness_format);
  }
  if (std::max(wire->values.size(), wire->targets.size()) > max_witness_question) {
    return bad_input("a question has at most {} values and as many targets", max_witness_question);
  }
  WitnessQuestion question{wire->values};
  for (const std::string& target : wire->targets)
    question.targets.push_back(TRY(WitnessTarget::parse(target)));
  return question;
}

Json WitnessAnswer::to_json(const WitnessQuestion& question) const {
  return encode(AnswerOnWire{sha256_hex(question.to_json().dump()), memory, sightings, faults});
}

Json WitnessAnswer::refusal(const Error& error) {
  return encode(WitnessError{error.message});
}

Result<WitnessAnswer> WitnessAnswer::parse(const Json& json, const WitnessQuestion& question) {
  if (const auto refused = decode<WitnessError>(json))
    return fail("the witness says: {}", printable(refused->error, 200));
  const auto wire = decode<AnswerOnWire>(json);
  if (!wire || wire->question != sha256_hex(question.to_json().dump()) ||
      wire->sightings.size() != question.values.size() || wire->faults.size() != question.targets.size()) {
    return fail("the reply is not a witness's answer to this question");
  }
  return WitnessAnswer{wire->memory_ms, wire->sightings, wire->faults};
}

}  // namespace cofferdam::gate
