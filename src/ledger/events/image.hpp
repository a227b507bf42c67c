// The event of a run that has an image.
#pragma once

#include <string>
#include <string_view>
#include "ledger/events/entry.hpp"

namespace cofferdam::events {

struct ImageUsed {
  static constexpr std::string_view kind = "image";
  static constexpr std::string_view meaning = "The run's root is an [image](images.md)'s.";
  std::string reference;
  std::string id;
  std::string user;

  void fields(Shape& shape) {
    shape.field("reference", reference, "as it was given");
    shape.field("id", id, "the digest of the image's config");
    shape.field("user", user, "of commands that name none");
  }
};

}  // namespace cofferdam::events
