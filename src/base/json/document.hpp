// Files that people write, in JSON, JSON Lines or TOML. All become Json values that know their lines.
// A byte-order mark, UTF-16, CRLF and blank lines make no difference.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam {

inline constexpr std::size_t max_document_size = std::size_t{64} << 20;

/// Dates and times become strings.
Result<Json> parse_toml(std::string_view text);
/// JSON if the text starts with "{" or is a JSON array, and TOML otherwise.
Result<Json> parse_document(std::string_view text);

/// Reads a text file as UTF-8 with no byte-order mark. "-" is standard input. A missing file is bad input.
Result<std::string> read_text(const std::string& path, std::size_t limit = max_document_size);
/// Errors name the file and the line.
Result<Json> load_document(const std::string& path);
Result<std::vector<Json>> load_json_lines(const std::string& path, JsonOptions options = {});

}  // namespace cofferdam
