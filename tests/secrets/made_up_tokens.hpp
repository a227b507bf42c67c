// Credentials of the right shape that no service ever issued.
#pragma once

#include <string>
#include <string_view>

#include "base/text/encoding.hpp"

namespace cofferdam::secrets {

/// The same `size` and `seed` give the same text.
inline std::string made_up_text(
    std::size_t size, int seed = 0,
    std::string_view letters = "abcdefghijkmnpqrstuvwABCDEFGHJKLMNPQRSTUVW123456789") {
  std::string text;
  for (std::string state = sha256(std::to_string(seed)); text.size() < size; state = sha256(state)) {
    text += letters[static_cast<unsigned char>(state[0]) % letters.size()];
  }
  return text;
}

inline std::string made_up_github_token(int seed = 0) {
  return "ghp_" + made_up_text(36, seed);
}

}  // namespace cofferdam::secrets
