// Streaming decompression of HTTP's content codings, in bounded memory.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "base/error.hpp"

namespace cofferdam::secrets {

/// `deflate` is taken with or without its zlib wrapper.
enum class Coding : std::uint8_t { gzip, deflate, brotli, zstd };

/// From one Content-Encoding token, in any case. Nothing for "identity" and for what is unknown.
std::optional<Coding> parse_coding(std::string_view token);

/// The caller pulls, so a small input that expands hugely cannot fill memory. Not thread-safe.
///
///     do {
///       piece = TRY(decompressor->read(input));
///       use(piece);
///     } while (!piece.empty());
class Decompressor {
 public:
  static constexpr std::size_t max_piece = std::size_t{32} << 10;

  /// What follows the end of the data: more of the same, as HTTP allows, or something that is left unread.
  enum class After : std::uint8_t { more, other };
  static std::unique_ptr<Decompressor> make(Coding coding, After after = After::more);
  virtual ~Decompressor() = default;

  /// Takes bytes off the front of `input` and returns the next piece, which lasts until the next call. Empty
  /// when more input is needed, or at the end. Damaged data is bad input.
  virtual Result<std::string_view> read(std::string_view& input) = 0;
  /// Whether the input so far ends where the compressed data does. If not at the end, it was cut short.
  [[nodiscard]] virtual bool complete() const = 0;
};

}  // namespace cofferdam::secrets
