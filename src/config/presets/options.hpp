// The options of one preset: read from [preset.NAME], or found on the machine, or left at their defaults.
#pragma once

#include <string>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/environment.hpp"
#include "net/sockets.hpp"

namespace cofferdam::config {

/// An address whose host may start with "*.".
Result<net::Url> parse_address_pattern(const std::string& text);

/// The first entry of the option's `detect` list that holds for `host` and for the config `written`; JSON
/// null if none does. It runs no program.
const Json& detect_option(const Json& option, const Json& written, const Environment& host);

/// A value for each of `options`, from `given`. An address becomes `{url, text, scheme, host, port, path,
/// parent}`.
Result<Json> read_preset_options(const std::string& preset, const Json& options, const Json& given,
                                 const Json& written, const Environment& host);

}  // namespace cofferdam::config
