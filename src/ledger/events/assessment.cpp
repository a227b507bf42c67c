#include "ledger/events/assessment.hpp"

namespace cofferdam::events {
namespace {

/// In JSON, the evidence of all four claims stands apart from their answers.
struct EvidenceOfClaims {
  SecretClaims* row = nullptr;

  void fields(Shape& shape) const {
    for (const auto& [claim, member] : four_claims) shape.field(name_of(claim), (row->*member).evidence);
  }
};

}  // namespace

void SecretClaims::fields(Shape& shape) {
  shape.field("name", name);
  shape.field("fingerprint", fingerprint);
  shape.field("origin", origin);
  for (const auto& [claim, member] : four_claims) shape.field(name_of(claim), (this->*member).answer);
  EvidenceOfClaims evidence{this};
  shape.field("evidence", evidence);
  shape.field("blocked_attempts", blocked_attempts);
  shape.field("broker_uses", broker_uses);
  shape.field("advice", advice);
}

}  // namespace cofferdam::events
