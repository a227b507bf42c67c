// What a front that starts many runs tells the gate of each, beyond its config.
#pragma once

#include <optional>
#include <string>

#include "base/json/record.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::run {

struct Briefing {
  /// The config's document before the front fitted it to this run; null if it did not. The fingerprint is of
  /// this, so that runs which differ only in their folders have one.
  Json common_config;
  /// What the command will be given. The gate searches both for credentials.
  Variables variables;
  std::string input;
  /// When the batch or the engine started. A proof that alerts arrive counts only if it is later.
  std::optional<Time> front_started;

  void fields(Shape& shape) {
    shape.field("common_config", common_config);
    shape.field("variables", variables);
    shape.field("input", input);
    shape.field("front_started", front_started);
  }
};

}  // namespace cofferdam::run
