#include "policy/routes/names.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "net/sockets.hpp"

namespace cofferdam::policy {
namespace {

constexpr std::size_t max_host_size = 253;
constexpr std::size_t max_label_size = 63;

bool is_host_label(std::string_view label) {
  return !label.empty() && label.size() <= max_label_size &&
         std::ranges::all_of(label, [](char c) { return is_unreserved(c) && c != '~'; });
}

/// Resolvers read "127.1", "2130706433" and "0x7f.1" as addresses.
bool is_numeric_label(std::string_view label) {
  return label.starts_with("0x") || label.find_first_not_of("0123456789") == std::string_view::npos;
}

/// Decodes needless escapes, and adds one for each byte that is neither unreserved nor in `raw`.
Result<std::string> respell_escapes(std::string_view text, std::string_view raw) {
  std::string spelled;
  spelled.reserve(text.size());
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (is_unreserved(c) || raw.contains(c)) {
      spelled += c;
    } else if (c == '%') {
      const auto byte = from_hex(text.substr(at + 1, 2));
      if (!byte || byte->size() != 1) return bad_input("a `%` is not followed by two hex digits");
      spelled += is_unreserved(byte->front()) ? std::string_view(*byte) : text.substr(at, 3);
      at += 2;
    } else if (static_cast<unsigned char>(c) <= ' ' || c == '\x7f' || c == '#') {
      return bad_input("the target holds a space, a control character or a `#`");
    } else {
      spelled += percent_encode(text.substr(at, 1));
    }
  }
  return spelled;
}

/// Looks at the path as a server would that decodes it before it splits it.
Status check_decoded_path(std::string_view path) {
  for (const char c : path) {
    if (static_cast<unsigned char>(c) < ' ' || c == '\x7f')
      return bad_input("the path holds a control character");
    if (c == '\\' || c == ';') return bad_input("the path holds a `{}`, which servers read differently", c);
  }
  if (path.contains("//")) return bad_input("the path holds an empty segment");
  if (path.contains("/./") || path.contains("/../") || path.ends_with("/.") || path.ends_with("/..")) {
    return bad_input("the path holds a `.` or `..` segment");
  }
  if (path.contains('%')) {
    const std::string folded = lower(path);
    for (const std::string_view escape : {"%2e", "%2f", "%5c", "%3b", "%25", "%00", "%u"}) {
      if (folded.contains(escape)) return bad_input("the path is escaped twice");
    }
  }
  // Lenient decoders have taken an overlong sequence for a dot or a slash.
  if (!is_utf8(path)) return bad_input("the path is not UTF-8");
  return {};
}

}  // namespace

bool is_unreserved(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '.' ||
         c == '_' || c == '~';
}

Result<Host> Host::parse(std::string_view text) {
  std::string name = lower(text);
  if (name.find_first_not_of("0123456789abcdef:.") == std::string::npos) {
    if (const auto address = net::SocketAddress::numeric(name, 0)) return Host(address->host());
  }
  if (name.ends_with('.')) name.pop_back();
  const auto labels = split(name, '.');
  if (name.empty() || name.size() > max_host_size || !std::ranges::all_of(labels, is_host_label)) {
    return bad_input("\"{}\" is not a host name", printable(text, 80));
  }
  if (is_numeric_label(labels.back())) {
    return bad_input("\"{}\" is neither a host name nor an address in its usual form", printable(text, 80));
  }
  return Host(std::move(name));
}

Result<Authority> Authority::parse(std::string_view text) {
  const bool bracketed = text.starts_with('[');
  const std::size_t end = bracketed ? text.find(']') : std::min(text.find(':'), text.size());
  if (end == std::string_view::npos) return bad_input("\"{}\" lacks a `]`", printable(text, 80));
  const std::string_view host = bracketed ? text.substr(1, end - 1) : text.substr(0, end);
  const std::string_view rest = text.substr(bracketed ? end + 1 : end);
  if (bracketed && !host.contains(':'))
    return bad_input("\"{}\" is not an IPv6 address", printable(text, 80));

  Authority authority{TRY(Host::parse(host)), std::nullopt};
  if (rest.empty()) return authority;
  const auto port = rest.starts_with(':') && !rest.contains('+') ? parse_int(rest.substr(1)) : std::nullopt;
  if (!port || *port < 1 || *port > 65535) return bad_input("\"{}\" has no valid port", printable(text, 80));
  authority.port = static_cast<std::uint16_t>(*port);
  return authority;
}

std::string format_authority(std::string_view host, std::uint16_t port, std::uint16_t usual_port) {
  std::string text = host.contains(':') ? fmt::format("[{}]", host) : std::string(host);
  return port == usual_port ? text : fmt::format("{}:{}", text, port);
}

Result<std::string> parse_host_pattern(std::string_view text) {
  if (!text.starts_with("*.")) return TRY(Host::parse(text)).text();
  const Host suffix = TRY(Host::parse(text.substr(2)));
  if (is_address(suffix.text())) return bad_input("a wildcard cannot stand before an address");
  return "*." + suffix.text();
}

bool host_matches(std::string_view pattern, std::string_view host) {
  if (!pattern.starts_with('*')) return pattern == host;
  return host.size() >= pattern.size() && host.ends_with(pattern.substr(1));
}

bool is_address(std::string_view host) {
  return host.contains(':') || host.find_first_not_of("0123456789.") == std::string_view::npos;
}

Result<RequestTarget> RequestTarget::parse(std::string_view text) {
  if (!text.starts_with('/')) return bad_input("the target does not start with `/`");
  const std::size_t mark = text.find('?');
  RequestTarget target;
  target.path = TRY(respell_escapes(text.substr(0, mark), "/!$&'()*+,=:@"));
  if (target.path.contains('%')) {
    TRY(check_decoded_path(percent_decode(target.path).value_or("//")));
    target.has_encoded_slash = target.path.contains("%2f") || target.path.contains("%2F");
  } else {
    TRY(check_decoded_path(target.path));
  }
  if (mark != std::string_view::npos) {
    target.query = TRY(respell_escapes(text.substr(mark + 1), "/!$&'()*+,;=:@?[]{}|^"));
  }
  return target;
}

}  // namespace cofferdam::policy
