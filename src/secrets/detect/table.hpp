// The tables of assets/, which say what the detectors know.
#pragma once

#include <string_view>
#include <vector>

#include "base/embedded.hpp"

namespace cofferdam::secrets {

EmbeddedFiles assets();

/// The words of each line of an asset, without comments and empty lines. They are static text.
std::vector<std::vector<std::string_view>> table_rows(std::string_view asset);

}  // namespace cofferdam::secrets
