// Writes a yes into a config, for later runs. The rest of the file stays as it is, comments and all.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>
#include "base/json/json.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::config {

struct Amendment {
  Json routes = Json::array();       ///< `[[route]]` tables.
  std::vector<std::uint16_t> ports;  ///< For `publish` in [network].
};

/// `text` with what it lacks of the amendment. The result is read back, and is an error unless it says just
/// that. Pure.
Result<std::string> amended_text(std::string_view text, const Amendment& amendment);

/// The config file of a live run. Not thread-safe.
class ConfigFile {
 public:
  /// `written` is what the run read from it.
  ConfigFile(std::string path, Json written, const Environment& host)
      : path_(std::move(path)), written_(std::move(written)), host_(host) {}

  enum class Step { check, write };
  /// If the file is trusted, it stays so. Refuses if its settings were edited meanwhile and are not trusted,
  /// since the yes would cover those too.
  Status amend(const Amendment& amendment, Step step);

 private:
  std::string path_;
  Json written_;
  const Environment& host_;
};

}  // namespace cofferdam::config
