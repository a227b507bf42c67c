#include "secrets/decode/embedded_stream.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <string>

#include "base/text/encoding.hpp"

namespace cofferdam::secrets {
namespace {

constexpr std::string_view gzip_signature = "\x1f\x8b\x08";
constexpr std::string_view zstd_signature = "\x28\xb5\x2f\xfd";
constexpr std::string_view zip_signature = "PK\x03\x04";
constexpr std::string_view base64_gzip_signature = "H4sI";

bool is_signature(std::string_view text) {
  if (text[0] == 'x') return std::string_view("\x01\x5e\x9c\xda").contains(text[1]);
  return text.starts_with(gzip_signature) || text.starts_with(zstd_signature) ||
         text.starts_with(zip_signature) || text.starts_with(base64_gzip_signature);
}

using Lanes = std::uint8_t __attribute__((vector_size(16)));

/// Whether the first two bytes of a signature stand at any of the sixteen places from `at`.
bool may_hold_signature(const char* at) {
  Lanes first;
  Lanes second;
  std::memcpy(&first, at, sizeof first);
  std::memcpy(&second, at + 1, sizeof second);
  const auto hits =
      ((first == 'x') & ((second == 0x01) | (second == 0x5e) | (second == 0x9c) | (second == 0xda))) |
      ((first == 0x1f) & (second == 0x8b)) | ((first == 0x28) & (second == 0xb5)) |
      ((first == 'P') & (second == 'K')) | ((first == 'H') & (second == '4'));
  std::uint64_t low = 0;
  std::uint64_t high = 0;
  std::memcpy(&low, &hits, sizeof low);
  std::memcpy(&high, reinterpret_cast<const char*>(&hits) + sizeof low, sizeof high);
  return (low | high) != 0;
}

/// Steps over the header of a zip entry and inflates what follows. A stored entry needs no help.
class ZipEntryReader final : public Decompressor {
 public:
  Result<std::string_view> read(std::string_view& input) override {
    if (header_.size() < header_size) {
      const std::string_view part = input.substr(0, header_size - header_.size());
      header_ += part;
      input.remove_prefix(part.size());
      if (header_.size() < header_size) return std::string_view();
      if (number_at(method_offset) != deflated) return bad_input("the zip entry is not deflated");
      to_skip_ = number_at(name_size_offset) + number_at(extra_size_offset);
    }
    const std::size_t skipped = std::min(to_skip_, input.size());
    input.remove_prefix(skipped);
    to_skip_ -= skipped;
    return data_->read(input);
  }
  [[nodiscard]] bool complete() const override { return data_->complete(); }

 private:
  static constexpr std::size_t header_size = 30;
  static constexpr std::size_t method_offset = 8;
  static constexpr std::size_t name_size_offset = 26;
  static constexpr std::size_t extra_size_offset = 28;
  static constexpr std::size_t deflated = 8;

  [[nodiscard]] std::size_t number_at(std::size_t offset) const {
    return static_cast<unsigned char>(header_[offset]) +
           std::size_t{256} * static_cast<unsigned char>(header_[offset + 1]);
  }

  std::string header_;
  std::size_t to_skip_ = 0;
  std::unique_ptr<Decompressor> data_ = make(Coding::deflate, After::other);
};

/// Decodes base64 up to the first character that is not part of it. Line breaks may be raw or JSON escapes.
class Base64Reader final : public Decompressor {
 public:
  Result<std::string_view> read(std::string_view& input) override {
    for (; !ended_ && !input.empty() && digits_.size() < max_piece; input.remove_prefix(1)) {
      const char byte = input[0];
      const bool escaped = std::exchange(after_backslash_, byte == '\\');
      if (byte == '\\' || byte == '\r' || byte == '\n' || (escaped && (byte == 'n' || byte == 'r'))) continue;
      ended_ = !is_digit(byte);
      if (!ended_) digits_ += byte == '-' ? '+' : byte == '_' ? '/' : byte;
    }
    // A last, short group can only hold part of gzip's trailer.
    const std::size_t whole = digits_.size() / 4 * 4;
    bytes_ = from_base64(std::string_view(digits_).substr(0, whole)).value_or("");
    digits_.erase(0, whole);
    return bytes_;
  }
  [[nodiscard]] bool complete() const override { return ended_; }

 private:
  static bool is_digit(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           std::string_view("+/-_").contains(byte);
  }

  std::string digits_;
  std::string bytes_;
  bool after_backslash_ = false;
  bool ended_ = false;
};

}  // namespace

std::size_t find_signature(std::string_view text) {
  if (text.size() < signature_size) return std::string_view::npos;
  const std::size_t places = text.size() - signature_size + 1;
  for (std::size_t at = 0; at < places;) {
    while (at + sizeof(Lanes) <= places && !may_hold_signature(text.data() + at)) at += sizeof(Lanes);
    for (const std::size_t end = std::min(places, at + sizeof(Lanes)); at < end; ++at) {
      if (is_signature(text.substr(at))) return at;
    }
  }
  return std::string_view::npos;
}

std::unique_ptr<Decompressor> open_embedded(std::string_view signature) {
  if (signature.starts_with(zip_signature)) return std::make_unique<ZipEntryReader>();
  if (signature.starts_with(base64_gzip_signature)) return std::make_unique<Base64Reader>();
  Coding coding = Coding::deflate;
  if (signature.starts_with(gzip_signature)) coding = Coding::gzip;
  if (signature.starts_with(zstd_signature)) coding = Coding::zstd;
  return Decompressor::make(coding, Decompressor::After::other);
}

}  // namespace cofferdam::secrets
