// A DSSE envelope around an in-toto statement, signed with Ed25519 or with ECDSA on P-256.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>
#include "base/error.hpp"

namespace cofferdam::assess {

class BundleKey {
 public:
  /// Both read PEM. A key of any other kind is bad input.
  static Result<BundleKey> load_private(const std::string& path);
  static Result<BundleKey> load_public(const std::string& path);

  /// The SHA-256 of the public key in DER, in hex.
  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] Result<std::string> sign(std::string_view message) const;
  [[nodiscard]] bool has_signed(std::string_view message, std::string_view signature) const;

 private:
  struct State;
  static Result<BundleKey> load(const std::string& path, bool is_private);

  std::shared_ptr<const State> state_;
  std::string id_;
};

Result<std::string> seal_envelope(std::string_view statement, const BundleKey& key);

struct OpenedEnvelope {
  std::string statement;
  std::string signer;  ///< The id of the key; empty if none was given.
};

/// Refuses unless one of `keys` has signed it. With no keys, no signature is looked at.
Result<OpenedEnvelope> open_envelope(std::string_view text, const std::vector<BundleKey>& keys);

}  // namespace cofferdam::assess
