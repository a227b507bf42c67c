#include "base/text/encoding.hpp"

#include <nettle/base64.h>
#include <nettle/memops.h>
#include <nettle/sha2.h>
#include <sys/random.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <cstdlib>

namespace cofferdam {
namespace {

std::optional<char> hex_byte(std::string_view pair) {
  unsigned char byte = 0;
  if (pair.size() != 2 || std::from_chars(pair.begin(), pair.end(), byte, 16).ptr != pair.end())
    return std::nullopt;
  return static_cast<char>(byte);
}

std::uint8_t* as_bytes(std::string& text) {
  return reinterpret_cast<std::uint8_t*>(text.data());
}

const std::uint8_t* bytes_in(std::string_view text) {
  return reinterpret_cast<const std::uint8_t*>(text.data());
}

}  // namespace

std::string to_hex(std::string_view bytes) {
  std::string text;
  for (const unsigned char byte : bytes)
    text += {"0123456789abcdef"[byte >> 4], "0123456789abcdef"[byte & 15]};
  return text;
}

std::optional<std::string> from_hex(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); at += 2) {
    const auto byte = hex_byte(text.substr(at, 2));
    if (!byte) return std::nullopt;
    bytes += *byte;
  }
  return bytes;
}

std::string to_base64(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4, '\0');
  base64_encode_raw(text.data(), bytes.size(), bytes_in(bytes));
  return text;
}

std::string to_base64url(std::string_view bytes) {
  std::string text = to_base64(bytes);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  std::erase(text, '=');
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  for (int i = 0; i < 2 && text.ends_with('='); ++i) text.remove_suffix(1);
  std::string standard(text);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  const auto in_alphabet = [](unsigned char c) { return std::isalnum(c) != 0 || c == '+' || c == '/'; };
  if (text.size() % 4 == 1 || !std::ranges::all_of(standard, in_alphabet)) return std::nullopt;
  std::size_t size = BASE64_DECODE_LENGTH(standard.size());
  std::string bytes(size, '\0');
  base64_decode_ctx decoder{};
  base64_decode_init(&decoder);
  if (base64_decode_update(&decoder, &size, as_bytes(bytes), standard.size(), standard.data()) != 1)
    return std::nullopt;
  bytes.resize(size);
  return bytes;
}

std::string percent_encode(std::string_view bytes, std::string_view keep) {
  std::string text;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    if (std::isalnum(byte) != 0 || std::string_view("-._~").contains(c) || keep.contains(c)) {
      text += c;
    } else {
      text += {'%', "0123456789ABCDEF"[byte >> 4], "0123456789ABCDEF"[byte & 15]};
    }
  }
  return text;
}

std::optional<std::string> percent_decode(std::string_view text) {
  std::string bytes;
  for (std::size_t at = 0; at < text.size(); at += text[at] == '%' ? 3 : 1) {
    const auto byte = text[at] == '%' ? hex_byte(text.substr(at + 1, 2)) : text[at];
    if (!byte) return std::nullopt;
    bytes += *byte;
  }
  return bytes;
}

struct Sha256::State {
  sha256_ctx context;
};

Sha256::Sha256() : state_(std::make_unique<State>()) {
  sha256_init(&state_->context);
}

Sha256::~Sha256() = default;

Sha256& Sha256::update(std::string_view bytes) {
  if (!bytes.empty()) sha256_update(&state_->context, bytes.size(), bytes_in(bytes));
  return *this;
}

std::string Sha256::finish() {
  std::string digest(SHA256_DIGEST_SIZE, '\0');
  sha256_digest(&state_->context, digest.size(), as_bytes(digest));
  return digest;
}

std::string sha256(std::string_view bytes) {
  return Sha256().update(bytes).finish();
}

std::string sha256_hex(std::string_view bytes) {
  return to_hex(sha256(bytes));
}

bool equal_in_constant_time(std::string_view left, std::string_view right) {
  return left.size() == right.size() && memeql_sec(left.data(), right.data(), left.size()) != 0;
}

std::string random_bytes(std::size_t count) {
  std::string bytes(count, '\0');
  for (std::size_t filled = 0; filled < count;) {
    const ssize_t got = getrandom(bytes.data() + filled, count - filled, 0);
    if (got < 0 && errno != EINTR) std::abort();  // Nothing can safely go on with a guessable value.
    if (got > 0) filled += static_cast<std::size_t>(got);
  }
  return bytes;
}

std::string random_hex(std::size_t digits) {
  return to_hex(random_bytes((digits + 1) / 2)).substr(0, digits);
}

}  // namespace cofferdam
