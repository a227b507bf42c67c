// The back end with a second kernel. The native one builds the mounts and the network, and the distribution's
// `runsc` then runs the guest on them. So the host's kernel sees only what gVisor asks of it, and whoever
// breaks out of gVisor is still in those namespaces.
#pragma once

#include "sandbox/backend.hpp"

namespace cofferdam::sandbox {

class GvisorBackend final : public Backend {
 public:
  /// `runsc` is nothing if it is not installed.
  explicit GvisorBackend(std::optional<std::string> runsc) : runsc_(std::move(runsc)) {}

  [[nodiscard]] bool has_own_kernel() const override { return true; }
  [[nodiscard]] Result<std::unique_ptr<Enclosure>> launch(const Spec& spec) const override;
  [[nodiscard]] Status check_mediation() const override { return refuse("gVisor has no seccomp listener"); }

 private:
  std::optional<std::string> runsc_;
};

}  // namespace cofferdam::sandbox
