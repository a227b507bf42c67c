// What an overlay of some layers would show, worked out without mounting it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cofferdam::image {

/// The host's path of what shows at `path`, by the image's own symlinks. `layers` are folders that do not
/// change meanwhile, lowest first. Nothing if there is none, or the way to it is closed to us.
std::optional<std::string> locate_in_layers(const std::vector<std::string>& layers, const std::string& path);

/// Empty unless that is a regular file of at most `limit` bytes.
std::string read_in_layers(const std::vector<std::string>& layers, const std::string& path,
                           std::size_t limit);

}  // namespace cofferdam::image
