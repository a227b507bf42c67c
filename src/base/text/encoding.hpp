// Byte encodings, digests and randomness. None of these starts OpenSSL's providers, which is slow.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace cofferdam {

std::string to_hex(std::string_view bytes);
std::optional<std::string> from_hex(std::string_view text);
std::string to_base64(std::string_view bytes);
/// The URL-safe alphabet, with no padding.
std::string to_base64url(std::string_view bytes);
/// Takes either alphabet, with or without padding.
std::optional<std::string> from_base64(std::string_view text);
/// Escapes all but letters, digits, "-._~" and the characters of `keep`.
std::string percent_encode(std::string_view bytes, std::string_view keep = "");
std::optional<std::string> percent_decode(std::string_view text);

class Sha256 {
 public:
  Sha256();
  ~Sha256();
  Sha256& update(std::string_view bytes);
  /// The 32 bytes of the digest. Call once.
  std::string finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

std::string sha256(std::string_view bytes);
std::string sha256_hex(std::string_view bytes);
bool equal_in_constant_time(std::string_view left, std::string_view right);

/// From the kernel's generator.
std::string random_bytes(std::size_t count);
std::string random_hex(std::size_t digits);

}  // namespace cofferdam
