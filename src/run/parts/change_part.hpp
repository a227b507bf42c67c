// The fingerprint of the run's setup, for the other parts.
#pragma once

#include "gate/notes/fingerprint.hpp"
#include "gate/notes/proof_term.hpp"
#include "run/context/part.hpp"

namespace cofferdam::run {

class ChangePart : public Part {
 public:
  /// From `attach` on, on the session's own thread. A part with a slow check repeats it if the setup is new.
  virtual Result<gate::SetupChange> change() = 0;
  /// For how long a slow proof counts. Valid once `change` has been called.
  virtual gate::ProofTerm proof_term() = 0;

  /// Until a setup has passed and is remembered, each gate compares it with the last that was.
  virtual Status remember() = 0;
};

}  // namespace cofferdam::run
