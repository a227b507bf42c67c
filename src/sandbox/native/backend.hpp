// The back end that needs no other program: namespaces, Landlock and seccomp on the host's own kernel.
#pragma once

#include <memory>

#include "sandbox/backend.hpp"

namespace cofferdam::sandbox {

class NativeBackend final : public Backend {
 public:
  [[nodiscard]] Result<std::unique_ptr<Enclosure>> launch(const Spec& spec) const override;
  [[nodiscard]] Status check_mediation() const override;
};

}  // namespace cofferdam::sandbox
