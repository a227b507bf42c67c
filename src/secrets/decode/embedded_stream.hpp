// Compressed data that nobody declared, recognised by its first bytes.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "secrets/decode/decompressor.hpp"

namespace cofferdam::secrets {

/// How many bytes tell whether such data starts at a place.
inline constexpr std::size_t signature_size = 4;

/// The offset of the first whole signature in `text`, or npos.
std::size_t find_signature(std::string_view text);
/// A reader for the data that starts with `signature`, which is its first input. It stops at that data's end.
std::unique_ptr<Decompressor> open_embedded(std::string_view signature);

}  // namespace cofferdam::secrets
