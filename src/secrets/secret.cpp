#include "secrets/secret.hpp"

#include <cstring>

#include "base/error.hpp"
#include "base/text/encoding.hpp"

namespace cofferdam::secrets {

std::string fingerprint(std::string_view value) {
  // The label keeps this from being a prefix of the plain SHA-256, which some services store as the verifier.
  return to_hex(Sha256().update("cofferdam fingerprint\n").update(value).finish()).substr(0, 16);
}

Secret& Secret::operator=(Secret&& other) noexcept {
  const Secret old(std::move(*this));
  bytes_ = std::move(other.bytes_);
  return *this;
}

Secret::~Secret() {
  if (!bytes_.empty()) explicit_bzero(bytes_.data(), bytes_.size());
}

void wipe(std::string& text) {
  explicit_bzero(text.data(), text.size());
  text.clear();
}

std::string make_placeholder(std::string_view prefix) {
  // The mark comes last because Claude Code remembers an accepted key by its last twenty characters.
  return fmt::format("{}{}_{}", prefix, random_hex(24), placeholder_mark);
}

bool is_placeholder(std::string_view token) {
  return token.ends_with(placeholder_mark);
}

}  // namespace cofferdam::secrets
