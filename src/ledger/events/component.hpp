// One named fact of an environment. A fingerprint is the digest of a list of them.
#pragma once

#include <string>

#include "base/json/record.hpp"

namespace cofferdam::events {

struct Component {
  std::string name;
  std::string value;

  void fields(Shape& shape) {
    shape.field("name", name);
    shape.field("value", value);
  }
  bool operator==(const Component&) const = default;
};

}  // namespace cofferdam::events
