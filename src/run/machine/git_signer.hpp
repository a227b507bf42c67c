// How git inside reaches the signer outside. A client connects, sends an object and shuts its side down. The
// answer is a signature, or else a line that says why there is none.
#pragma once

#include <cstdint>
#include <string_view>

namespace cofferdam::run {

inline constexpr const char* signer_address = "127.0.0.1";
inline constexpr std::uint16_t signer_port = 27718;
inline constexpr const char* signer_client_inside = "/run/cofferdam/git/cofferdam";
inline constexpr std::string_view signature_start = "-----BEGIN ";

}  // namespace cofferdam::run
