#include "net/dns.hpp"

#include "base/text/text.hpp"

namespace cofferdam::net {
namespace {

constexpr std::size_t dns_header_size = 12;
constexpr std::size_t dns_max_label = 63;
constexpr std::size_t dns_max_name = 255;
constexpr unsigned dns_class_internet = 1;
constexpr unsigned dns_flag_reply = 0x8000;
constexpr unsigned dns_mask_opcode = 0x7800;
constexpr unsigned dns_flag_authoritative = 0x0400;
constexpr unsigned dns_flag_recursion_desired = 0x0100;
constexpr unsigned dns_flag_recursion_available = 0x0080;
constexpr unsigned dns_mask_code = 0x000f;
constexpr unsigned dns_pointer = 0xc000;

void append_dns_number(std::string& message, std::size_t number) {
  message += static_cast<char>(number >> 8);
  message += static_cast<char>(number);
}

unsigned dns_number_at(std::string_view message, std::size_t at) {
  return static_cast<unsigned char>(message[at]) * 256U + static_cast<unsigned char>(message[at + 1]);
}

/// Walks a message, and never past its end.
struct DnsReader {
  std::string_view rest;

  Result<std::string_view> bytes(std::size_t count) {
    if (count > rest.size()) return bad_input("the DNS message is cut short");
    std::string_view taken = rest.substr(0, count);
    rest.remove_prefix(count);
    return taken;
  }
  Result<unsigned> byte() { return static_cast<unsigned char>(TRY(bytes(1))[0]); }
  Result<unsigned> number() { return dns_number_at(TRY(bytes(2)), 0); }

  /// The first name of a message has nothing before it to point at, so a pointer is refused.
  Result<std::string> first_name() {
    std::string name;
    std::size_t size = 1;
    for (unsigned length = TRY(byte()); length != 0; length = TRY(byte())) {
      size += length + 1;
      if (length > dns_max_label || size > dns_max_name) return bad_input("the DNS name is too long");
      if (!name.empty()) name += '.';
      for (char c : TRY(bytes(length))) {
        bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
        if (plain || c == '-' || c == '_') {
          name += c;
        } else {
          name += fmt::format("\\{:03}", static_cast<unsigned char>(c));
        }
      }
    }
    return name;
  }

  Status skip_name() {
    unsigned length = TRY(byte());
    for (; length != 0 && length <= dns_max_label; length = TRY(byte())) TRY(bytes(length));
    if (length != 0) TRY(byte());
    return {};
  }
};

struct DnsOpening {
  DnsQuestion question;
  unsigned flags = 0;
  unsigned answers = 0;
};

Result<DnsOpening> read_dns_opening(DnsReader& reader) {
  std::string_view header = TRY(reader.bytes(dns_header_size));
  DnsOpening opening{.flags = dns_number_at(header, 2), .answers = dns_number_at(header, 6)};
  if ((opening.flags & dns_mask_opcode) != 0) return bad_input("the DNS message is not a standard query");
  if (dns_number_at(header, 4) != 1) return bad_input("the DNS message does not have exactly one question");
  opening.question.id = static_cast<std::uint16_t>(dns_number_at(header, 0));
  opening.question.recursion_desired = (opening.flags & dns_flag_recursion_desired) != 0;
  opening.question.name = TRY(reader.first_name());
  opening.question.type = static_cast<DnsType>(TRY(reader.number()));
  if (TRY(reader.number()) != dns_class_internet) return bad_input("the DNS question is not of class IN");
  return opening;
}

Result<std::string> encode_dns_label(std::string_view text) {
  std::string label;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\') {
      label += text[at];
      continue;
    }
    auto value = at + 3 < text.size() ? parse_int(text.substr(at + 1, 3)) : std::nullopt;
    if (!value || *value < 0 || *value > 255) return bad_input("a DNS name has a bad escape");
    label += static_cast<char>(*value);
    at += 3;
  }
  if (label.empty() || label.size() > dns_max_label) return bad_input("a DNS label has 1 to 63 bytes");
  return static_cast<char>(label.size()) + label;
}

Result<std::string> write_dns_opening(const DnsQuestion& question, unsigned flags, std::size_t answers) {
  std::string name;
  if (!question.name.empty()) {
    for (std::string_view label : split(question.name, '.')) name += TRY(encode_dns_label(label));
  }
  name += '\0';
  if (name.size() > dns_max_name) return bad_input("the DNS name is too long");

  std::string message;
  append_dns_number(message, question.id);
  append_dns_number(message, flags | (question.recursion_desired ? dns_flag_recursion_desired : 0));
  append_dns_number(message, 1);
  append_dns_number(message, answers);
  message.append(4, '\0');
  message += name;
  append_dns_number(message, static_cast<unsigned>(question.type));
  append_dns_number(message, dns_class_internet);
  return message;
}

}  // namespace

std::string dns_type_name(DnsType type) {
  static constexpr std::pair<unsigned, const char*> names[] = {
      {1, "A"},    {2, "NS"},    {5, "CNAME"}, {6, "SOA"},   {12, "PTR"},   {15, "MX"},
      {16, "TXT"}, {28, "AAAA"}, {33, "SRV"},  {64, "SVCB"}, {65, "HTTPS"}, {255, "ANY"}};
  for (const auto& [number, name] : names) {
    if (number == static_cast<unsigned>(type)) return name;
  }
  return fmt::format("TYPE{}", static_cast<unsigned>(type));
}

Result<DnsQuestion> parse_dns_query(std::string_view message) {
  DnsReader reader{message};
  DnsOpening opening = TRY(read_dns_opening(reader));
  if ((opening.flags & dns_flag_reply) != 0) return bad_input("the DNS message is a reply, not a query");
  return opening.question;
}

Result<std::string> make_dns_query(const DnsQuestion& question) {
  return write_dns_opening(question, 0, 0);
}

Result<DnsAnswer> parse_dns_answer(std::string_view message) {
  DnsReader reader{message};
  DnsOpening opening = TRY(read_dns_opening(reader));
  if ((opening.flags & dns_flag_reply) == 0) return bad_input("the DNS message is a query, not a reply");
  DnsAnswer answer{opening.question, static_cast<DnsCode>(opening.flags & dns_mask_code)};
  for (unsigned index = 0; index < opening.answers; ++index) {
    TRY(reader.skip_name());
    auto type = static_cast<DnsType>(TRY(reader.number()));
    TRY(reader.bytes(6));  // The class and the time to live.
    unsigned size = TRY(reader.number());
    std::string_view data = TRY(reader.bytes(size));
    if (type == answer.question.type) answer.records.emplace_back(data);
  }
  return answer;
}

Result<std::string> make_dns_answer(const DnsAnswer& answer, std::uint32_t seconds_to_live) {
  unsigned flags = dns_flag_reply | dns_flag_authoritative | dns_flag_recursion_available |
                   static_cast<unsigned>(answer.code);
  std::string message = TRY(write_dns_opening(answer.question, flags, answer.records.size()));
  for (const std::string& record : answer.records) {
    append_dns_number(message, dns_pointer | dns_header_size);
    append_dns_number(message, static_cast<unsigned>(answer.question.type));
    append_dns_number(message, dns_class_internet);
    append_dns_number(message, seconds_to_live >> 16);
    append_dns_number(message, seconds_to_live);
    append_dns_number(message, record.size());
    message += record;
  }
  return message;
}

std::optional<std::string> make_dns_format_error(std::string_view message) {
  if (message.size() < dns_header_size || (dns_number_at(message, 2) & dns_flag_reply) != 0) {
    return std::nullopt;
  }
  std::string reply(message.substr(0, 2));
  append_dns_number(reply, dns_flag_reply | static_cast<unsigned>(DnsCode::malformed));
  reply.resize(dns_header_size);
  return reply;
}

std::string dns_length_prefix(std::string_view message) {
  std::string prefix;
  append_dns_number(prefix, message.size());
  return prefix;
}

std::optional<std::string> take_dns_message(std::string& stream) {
  if (stream.size() < 2 || stream.size() - 2 < dns_number_at(stream, 0)) return std::nullopt;
  std::string message = stream.substr(2, dns_number_at(stream, 0));
  stream.erase(0, 2 + message.size());
  return message;
}

}  // namespace cofferdam::net
