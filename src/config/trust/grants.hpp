// What a config grants, in plain words.
#pragma once

#include <string>
#include <vector>

#include "base/json/json.hpp"

namespace cofferdam::config {

/// One safe line for each thing that `after` grants and `before` did not, and for each limit that it drops.
/// If the two documents differ in anything but order, there is a line.
std::vector<std::string> describe_changes(const Json& before, const Json& after);

}  // namespace cofferdam::config
