// The operator's config is the most that a caller can have.
#pragma once

#include <optional>
#include <string>

#include "base/json/json.hpp"
#include "config/sections/config.hpp"

namespace cofferdam::service {

/// What a caller asks for in place of the operator's. Null keeps the operator's.
struct Wish {
  Json policy;        ///< `{"rules": [...]}`.
  Json routes;        ///< A list of `[[route]]` tables.
  std::string image;  ///< A name or an id. Empty keeps the operator's.
};

/// Why a wish is not granted.
struct Excess {
  std::string reason;
  Json comparison;  ///< `{verdict, witness}`.
};

/// Nothing only if the prover shows the wish to be within `ceiling`. A malformed wish is bad input.
Result<std::optional<Excess>> find_excess(const config::Config& ceiling, const Wish& wish);

/// A caller may name an image that the operator has stored, or with `images` in [engine] only one of those,
/// which is then pulled if need be. Anything else is refused.
Status check_image(const config::Config& ceiling, const std::string& reference, const Environment& host);

}  // namespace cofferdam::service
