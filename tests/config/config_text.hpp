// Configs for tests, from TOML text.
#pragma once

#include <string_view>

#include "base/json/document.hpp"
#include "config/sections/config.hpp"
#include "support/testing.hpp"

namespace cofferdam::config {

inline Result<Config> config_from_toml(const Scratch& scratch, std::string_view text) {
  return load_config(scratch.write(config_file_name, text), scratch.host);
}

}  // namespace cofferdam::config
