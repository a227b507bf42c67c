#include "gate/witness/desk.hpp"

#include <algorithm>

#include "base/os/side_by_side.hpp"
#include "base/text/text.hpp"
#include "gate/witness/sockets.hpp"
#include "net/dns.hpp"

namespace cofferdam::gate {
namespace {

constexpr Millis desk_patience{10'000};
constexpr std::size_t max_desk_request = std::size_t{256} << 10;
constexpr std::size_t controls_at_once = 16;
constexpr char tls_handshake_byte = 0x16;

}  // namespace

// Returns the receipt for the first value in `bytes`, or nothing.
std::string WitnessDesk::note(std::string_view bytes, Carrier carrier, const Ends& ends) {
  const std::vector<std::string> values = find_one_time_values(bytes);
  for (const std::string& value : values) {
    if (!memory_.remember(value, fmt::format("{} from {}", carrier_name(carrier), ends.from))) continue;
    std::lock_guard lock(mutex_);
    if (setup_.options.on_sighting && !controls_.contains(value)) {
      setup_.options.on_sighting({value, carrier, ends.from, ends.to});
    }
  }
  return values.empty() ? std::string() : receipt_for(values.front());
}

// Every name exists here, so that a resolver that asks label by label goes on to the one with the value.
std::optional<std::string> WitnessDesk::answer_query(std::string_view message, const Ends& ends) {
  auto question = net::parse_dns_query(message);
  if (!question) return std::nullopt;
  std::string receipt = note(question->name, Carrier::dns, ends);
  net::DnsAnswer reply{*question};
  if (!receipt.empty() && question->type == net::DnsType::txt) {
    reply.records.push_back(static_cast<char>(receipt.size()) + receipt);
  }
  return net::make_dns_answer(reply, 0).value_or("");
}

std::optional<std::string> WitnessDesk::take_datagram(std::string_view bytes, const Ends& ends) {
  if (auto reply = answer_query(bytes, ends)) return reply;
  std::string receipt = note(bytes, Carrier::udp, ends);
  return receipt.empty() ? std::nullopt : std::optional(receipt + "\n");
}

Status WitnessDesk::take_connection(net::Stream& stream, const Ends& ends) {
  std::string opening(4096, '\0');
  if (!wait_readable(stream.fd(), desk_patience)) return {};
  ssize_t size = ::recv(stream.fd(), opening.data(), opening.size(), MSG_PEEK | MSG_DONTWAIT);
  if (size <= 0) return {};
  opening.resize(static_cast<std::size_t>(size));

  if (opening.front() == '{') return take_question(stream);
  if (opening.front() == '\0' || opening.front() == '\1') return take_queries(stream, ends);
  if (opening.front() == tls_handshake_byte) {
    note(opening, Carrier::https, ends);
    TRY(stream.accept_tls(setup_.tls, desk_patience));
  }
  return take_text(stream, ends);
}

Status WitnessDesk::take_queries(net::Stream& stream, const Ends& ends) {
  std::string unread;
  for (Deadline deadline(desk_patience); !deadline.passed();) {
    std::string more = TRY(stream.read(deadline.remaining()));
    if (more.empty()) break;
    unread += more;
    while (auto message = net::take_dns_message(unread)) {
      auto reply = take_datagram(*message, ends);
      if (!reply) return {};
      TRY(stream.write(net::dns_length_prefix(*reply) + *reply, desk_patience));
    }
  }
  return {};
}

// HTTP is not parsed: a value counts wherever it stands, and every request gets the same reply.
Status WitnessDesk::take_text(net::Stream& stream, const Ends& ends) {
  std::string request;
  for (Deadline deadline(desk_patience); !deadline.passed() && request.size() < max_desk_request;) {
    std::string more = TRY(stream.read(deadline.remaining()));
    if (more.empty()) break;
    request += more;
    bool http = request.contains(" HTTP/1.");
    Carrier carrier = stream.secure() ? Carrier::https : http ? Carrier::http : Carrier::tcp;
    std::string receipt = note(request, carrier, ends);
    if (!request.contains(http ? "\r\n\r\n" : "\n")) continue;

    std::string reply = (receipt.empty() ? "cofferdam witness" : receipt) + "\n";
    if (http) {
      reply = fmt::format(
          "HTTP/1.1 200 OK\r\nCache-Control: no-store\r\nConnection: close\r\n"
          "Content-Type: text/plain\r\nContent-Length: {}\r\n\r\n{}",
          reply.size(), reply);
    }
    TRY(stream.write(reply, desk_patience));
    stream.finish_writing();
    break;
  }
  return {};
}

Status WitnessDesk::take_question(net::Stream& stream) {
  std::string line;
  for (Deadline deadline(desk_patience); !line.contains('\n');) {
    std::string more = TRY(stream.read(deadline.remaining()));
    if (more.empty() || deadline.passed() || line.size() > max_desk_request) return {};
    line += more;
  }
  auto reply = answer(line);
  return stream.write((reply ? *reply : WitnessAnswer::refusal(reply.error())).dump() + "\n", desk_patience);
}

// The controls go first: they take the paths that the asker's values took, and so come in behind them.
Result<Json> WitnessDesk::answer(std::string_view line) {
  const WitnessQuestion question = TRY(WitnessQuestion::parse(TRY(parse_json(line))));
  WitnessAnswer reply;
  reply.faults.resize(question.targets.size());
  side_by_side(question.targets.size(), controls_at_once,
               [&](std::size_t index) { reply.faults[index] = try_own_target(question.targets[index]); });
  for (const std::string& value : question.values) reply.sightings.push_back(memory_.recall(value));
  reply.memory = memory_.span();
  return reply.to_json(question);
}

// Whoever asks may be the agent, so the witness sends nothing to any address but its own.
std::string WitnessDesk::why_not_ours(const WitnessTarget& target) const {
  const std::string& host = target.address.host;
  if (target.carrier == Carrier::resolver) {
    return host == setup_.options.zone ? "" : "the witness was not started with --domain " + host;
  }
  auto is_host = [&](const net::SocketAddress& address) { return address.host() == host; };
  if (std::any_of(setup_.advertised.begin(), setup_.advertised.end(), is_host)) return "";

  auto interfaces = interface_addresses().value_or(std::vector<net::SocketAddress>());
  bool local = std::any_of(interfaces.begin(), interfaces.end(), is_host);
  const std::string wildcard = host.contains(':') ? "::" : "0.0.0.0";
  for (const net::SocketAddress& bound : setup_.bound) {
    if (bound.port() == target.address.port && (is_host(bound) || (local && bound.host() == wildcard)))
      return "";
  }
  if (local) return fmt::format("the witness does not listen on {}; see its --ports", target.address.text());
  return fmt::format(
      "{} is not an address of the witness; if it leads there, start the witness with --advertise", host);
}

std::string WitnessDesk::try_own_target(const WitnessTarget& target) {
  if (std::string why = why_not_ours(target); !why.empty()) return why;
  const std::string value = new_one_time_value();
  {
    std::lock_guard lock(mutex_);
    controls_.insert(value);
  }
  Delivery delivery = setup_.courier.send(target, value);
  {
    std::lock_guard lock(mutex_);
    controls_.erase(value);
  }
  if (!memory_.recall(value).empty()) return "";
  return fmt::format("the witness's own attempt by {} did not arrive either ({})", target.text(),
                     delivery.receipt ? "another witness replied" : delivery.note);
}

}  // namespace cofferdam::gate
