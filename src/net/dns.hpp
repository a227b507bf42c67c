// DNS messages with one question, on the wire. No I/O. Over TCP, a message follows its `dns_length_prefix`.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace cofferdam::net {

/// Any other value may arrive too.
enum class DnsType : std::uint16_t { a = 1, txt = 16, aaaa = 28 };
/// "A", "AAAA", "TXT" and the like, or "TYPE999".
std::string dns_type_name(DnsType type);

enum class DnsCode : std::uint8_t { ok = 0, malformed = 1, failure = 2, no_such_name = 3, refused = 5 };

struct DnsQuestion {
  std::uint16_t id = 0;
  /// In the case it was asked in, with no trailing dot. A byte that is not a letter, a digit, "-" or "_" is
  /// spelled "\DDD", so the text is printable and a dot always ends a label.
  std::string name;
  DnsType type = DnsType::a;
  bool recursion_desired = true;

  friend bool operator==(const DnsQuestion&, const DnsQuestion&) = default;
};

struct DnsAnswer {
  DnsQuestion question;
  DnsCode code = DnsCode::ok;
  std::vector<std::string> records;  ///< The data of each record of the question's type: 4 bytes for A.
};

/// Takes only a standard query of class IN with one question. What follows the question (EDNS) is ignored.
Result<DnsQuestion> parse_dns_query(std::string_view message);
/// Fails only for a name that DNS cannot carry, which a parsed question never has.
Result<std::string> make_dns_query(const DnsQuestion& question);

/// Records of other types, such as aliases, are skipped.
Result<DnsAnswer> parse_dns_answer(std::string_view message);
Result<std::string> make_dns_answer(const DnsAnswer& answer, std::uint32_t seconds_to_live = 60);
/// The reply to a query that `parse_dns_query` refused; nothing if it is too short or is itself a reply.
std::optional<std::string> make_dns_format_error(std::string_view message);

/// The two bytes that precede `message` on a stream.
std::string dns_length_prefix(std::string_view message);
/// Removes the first message from the bytes read from a stream; nothing if it is not whole yet.
std::optional<std::string> take_dns_message(std::string& stream);

}  // namespace cofferdam::net
