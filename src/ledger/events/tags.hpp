// What a front calls a run, so that it can be found among many.
#pragma once

#include <string>

#include "base/json/record.hpp"

namespace cofferdam::events {

struct Tags {
  std::string campaign;
  std::string job;
  Json metadata;

  void fields(Shape& shape) {
    shape.sparse("campaign", campaign, "that it belongs to");
    shape.sparse("job", job, "its id in a batch, or its container's name");
    shape.sparse("metadata", metadata, "the job's own, or its container's labels");
  }
};

/// For `--campaign`: 1 to 128 bytes of UTF-8, with no control character and no space at either end.
Status check_campaign_name(std::string_view name);

}  // namespace cofferdam::events
