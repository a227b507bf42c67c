// Made-up values and the encodings that the matcher's tests put them through.
#pragma once

#include <zlib.h>
#include <zstd.h>

#include <memory>
#include <string>
#include <vector>

#include "secrets/match/matcher.hpp"

namespace cofferdam::secrets {

/// Its base64 holds "+" and "/", and it has characters that percent and JSON escapes change.
inline std::string awkward_value() {
  return std::string("tok") + "_a1?>b2~~c3/d4+e5=f6\"g7\\h8%41 i9-j0kLmNoPqRsTuVwXyZ0123456789abcdefghij";
}

inline std::shared_ptr<const Matcher> matcher_for(const std::vector<std::string>& values) {
  std::vector<Watched> watched;
  watched.reserve(values.size());
  for (const std::string& value : values)
    watched.push_back({"v" + std::to_string(watched.size()), Secret(value)});
  return std::make_shared<const Matcher>(watched);
}

/// `window_bits` is 31 for gzip, 15 for zlib and -15 for bare deflate.
inline std::string deflated(std::string text, int window_bits) {
  z_stream stream{};
  deflateInit2(&stream, Z_BEST_COMPRESSION, Z_DEFLATED, window_bits, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&stream, text.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(text.data());
  stream.avail_in = static_cast<uInt>(text.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  deflateEnd(&stream);
  return packed;
}

inline std::string zstd_packed(const std::string& text) {
  std::string packed(ZSTD_compressBound(text.size()), '\0');
  packed.resize(ZSTD_compress(packed.data(), packed.size(), text.data(), text.size(), 3));
  return packed;
}

}  // namespace cofferdam::secrets
