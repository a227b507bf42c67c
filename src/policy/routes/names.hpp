// Host names and request targets, each parsed once into the one spelling that is both judged and sent.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace cofferdam::policy {

/// A DNS name in lower case with no trailing dot, or an IP address in its canonical form.
class Host {
 public:
  Host() = default;
  /// Refuses controls, `%`, non-ASCII, and spellings such as "127.1" that only some readers take for
  /// addresses.
  static Result<Host> parse(std::string_view text);

  /// An IPv6 address has no brackets.
  [[nodiscard]] const std::string& text() const { return text_; }
  bool operator==(const Host&) const = default;

 private:
  explicit Host(std::string text) : text_(std::move(text)) {}
  std::string text_;
};

/// "host", "host:443" or "[::1]:443".
struct Authority {
  Host host;
  std::optional<std::uint16_t> port;

  static Result<Authority> parse(std::string_view text);
};

/// The inverse of `Authority::parse`. The port is left out if it is `usual_port`.
std::string format_authority(std::string_view host, std::uint16_t port, std::uint16_t usual_port = 0);

/// A host, or "*." and a name, in canonical form.
Result<std::string> parse_host_pattern(std::string_view text);
/// "*.a.test" takes "b.a.test", "c.b.a.test" and the pattern "*.b.a.test", but not "a.test".
bool host_matches(std::string_view pattern, std::string_view host);
/// Whether a canonical host is an IP address.
bool is_address(std::string_view host);

/// A path and query that every server splits into the same segments. Needless escapes are decoded and missing
/// ones added. Whatever servers disagree on is refused: dot segments, "//", ";", backslashes and fragments.
struct RequestTarget {
  std::string path;
  std::string query;  ///< Without its "?".
  bool has_encoded_slash = false;

  static Result<RequestTarget> parse(std::string_view text);
  [[nodiscard]] std::string text() const { return query.empty() ? path : path + '?' + query; }
};

/// Whether a character means the same in a URL whether or not it is escaped.
bool is_unreserved(char character);

}  // namespace cofferdam::policy
