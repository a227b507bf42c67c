// What a fingerprint is made of. A run, a check and a drill of one config all take it from here.
#pragma once

#include "config/sections/config.hpp"
#include "gate/notes/fingerprint.hpp"

namespace cofferdam::run {

/// `document` is the config's, before a front fitted it to one run. `image` is the digest of the root that
/// stands in for the host's programs, or empty.
gate::Setup observe_setup(const config::Config& config, const Json& document, const std::string& image,
                          const Environment& host);

/// The name of the component that holds `image`.
inline constexpr const char* image_component = "image";

}  // namespace cofferdam::run
