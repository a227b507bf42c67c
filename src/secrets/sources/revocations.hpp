// Values that no run may use. They are listed by fingerprint, so a revocation holds under any name and ends
// by itself when the source gives a new value.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::secrets {

struct Revocation {
  std::string name;
  std::string fingerprint;
  Time time;
};

/// A list that is damaged, or of a newer version, is an error: it may name any value.
Result<std::vector<Revocation>> load_revocations(const Environment& host);
/// Durable on return. Safe against other processes.
Status add_revocations(const Environment& host, const std::string& name,
                       const std::vector<std::string>& fingerprints);
/// Takes back the revocations made under `name`, and says how many there were.
Result<std::size_t> remove_revocations(const Environment& host, std::string_view name);

bool is_revoked(const std::vector<Revocation>& revocations, std::string_view fingerprint);

}  // namespace cofferdam::secrets
