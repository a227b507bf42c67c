// The events about a secret at its issuer, outside any run.
#pragma once

#include <string>
#include <string_view>

#include "ledger/events/entry.hpp"

namespace cofferdam::events {

struct SecretRevokedAtIssuer {
  static constexpr std::string_view kind = "secret.revoked_at_issuer";
  static constexpr std::string_view meaning = "Its `revoke` command was run. It belongs to no run.";
  std::string secret;
  std::string fingerprint;
  bool confirmed = false;
  std::string evidence;

  void fields(Shape& shape) {
    shape.field("secret", secret, "its name");
    shape.field("fingerprint", fingerprint);
    shape.field("confirmed", confirmed, "the issuer then refused a request with it");
    shape.field("evidence", evidence);
  }
};

}  // namespace cofferdam::events
