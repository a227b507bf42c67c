// Options whose values are counts or durations.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/clock.hpp"
#include "cli/command.hpp"

namespace cofferdam::cli {

/// From 1 to `max`, or `usual` if the option was not given.
Result<unsigned> count_option(const Arguments& arguments, std::string_view name, unsigned usual,
                              unsigned max);
/// Longer than zero, or `usual` if the option was not given.
Result<Millis> duration_option(const Arguments& arguments, std::string_view name, Millis usual);

}  // namespace cofferdam::cli
