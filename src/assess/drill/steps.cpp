#include "assess/drill/steps.hpp"

namespace cofferdam::assess::step {

Result<Any> read(Json written) {
  // A string that was just one blank has taken the blank's type, which only a port and arguments want.
  const auto as_text = [](Json& value) {
    if (!value.is_string()) value = value.dump();
  };
  for (auto& [key, value] : written.members()) {
    if (key == "do") key = "verb";
    if (key == "headers") {
      for (Json::Member& header : value.members()) as_text(header.second);
    } else if (key != "port" && key != "arguments") {
      as_text(value);
    }
  }
  Result<Any> step = decode<Any>(written);
  return step ? step : Failure(step.error().within("a scenario's step"));
}

}  // namespace cofferdam::assess::step
