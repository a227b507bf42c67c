// A campaign's evidence as one signed file, which is verified with nothing but a public key.
#pragma once

#include <string>
#include <vector>
#include "assess/audit/audit.hpp"
#include "assess/bundle/archive.hpp"
#include "assess/bundle/contents.hpp"
#include "assess/bundle/envelope.hpp"
#include "base/os/environment.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::assess {

/// Refuses a ledger that does not verify. `path` is replaced only by a whole bundle.
Result<BundleStatement> create_bundle(const ledger::Ledger& ledger, const std::string& campaign,
                                      const BundleKey& key, const std::string& path);

struct VerifiedBundle {
  BundleStatement statement;
  std::string signer;  ///< The id of the key; empty if none was given.
  AuditSummary audit;
};

class BundleVerifier {
 public:
  /// With no `keys`, all but the signature is checked.
  static Result<BundleVerifier> start(std::vector<BundleKey> keys, const Environment& host);

  /// A bundle that does not hold is `Fault::refused`. Its runs are added to `joint`, if that is not null,
  /// which is worthless after any failure.
  Result<VerifiedBundle> verify(const std::string& path, Audit* joint = nullptr);

 private:
  BundleVerifier(std::vector<BundleKey> keys, std::string scratch, BundleUnpacker unpacker)
      : keys_(std::move(keys)), scratch_(std::move(scratch)), unpacker_(std::move(unpacker)) {}

  std::vector<BundleKey> keys_;
  std::string scratch_;
  BundleUnpacker unpacker_;
};

}  // namespace cofferdam::assess
