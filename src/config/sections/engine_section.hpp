// [engine].
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/json/fields.hpp"
#include "config/origin.hpp"

namespace cofferdam::config {

struct EngineSection {
  bool inside = false;  ///< The sandbox gets a DOCKER_HOST of its own.
  /// What a client may ask for with `cap_add`, and go without. In capitals, with no "CAP_".
  std::vector<std::string> drop_capabilities;
  std::vector<std::string> drop_fields;  ///< Likewise, by their names in Docker's API.
  std::vector<std::string> images;       ///< Patterns of the images that a sandbox may pull and use.
  std::uint32_t containers = 0;          ///< How many may run at once; 0 for the usual number.
};

Result<EngineSection> read_engine_section(Fields& top, Origin& origin);

/// "SYS_ADMIN" for "cap_sys_admin".
std::string capability_name(std::string_view written);

}  // namespace cofferdam::config
