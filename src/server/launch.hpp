// What a holder is told: which run to open, and which commands to start in it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/environment.hpp"
#include "base/json.hpp"

namespace cofferdam::server {

/// The descriptor on which a holder finds its parent.
inline constexpr int holder_descriptor = 3;

/// Most members mean what those of `run::Request` and `config::Config` do.
struct Launch {
  Json document;
  std::string folder;
  std::string config_path;
  std::vector<std::string> referenced;
  std::vector<std::string> command;
  std::string directory;
  std::string owner;
  std::string name;
  std::string snapshot;
  std::string task;
  bool review = false;
  Json policy;          ///< Narrows the config's; null for none.
  std::string history;  ///< The file through which runs pass on their use counts and taint; empty for none.

  [[nodiscard]] Json to_json() const;
  static Launch from_json(const Json& value);
};

struct Execution {
  std::vector<std::string> words;
  Variables variables;
  std::string directory;  ///< Empty for the sandbox's.
  std::string input;
  std::optional<Millis> timeout;

  /// Without `input`, which travels as a file.
  [[nodiscard]] Json to_json() const;
  static Execution from_json(const Json& value);
};

}  // namespace cofferdam::server
