// Tells a commit or a tag, as git hands it to a signer, from anything else. Pure.
#pragma once

#include <string>
#include <string_view>
#include <vector>
#include "base/error.hpp"
#include "base/json/record.hpp"

namespace cofferdam::workspace {

inline constexpr std::size_t max_signable = std::size_t{4} << 20;

/// Its texts are printable and short.
struct Signable {
  bool is_tag = false;
  std::string object;  ///< A commit's tree, or what a tag points to.
  std::vector<std::string> parents;
  std::string person;
  std::string subject;

  void fields(Shape& shape) {
    shape.field("is_tag", is_tag);
    shape.field("object", object);
    shape.field("parents", parents);
    shape.field("person", person);
    shape.field("subject", subject);
  }
};

/// Takes only the headers that git writes, in their order. So no push certificate, login challenge or file
/// passes.
Result<Signable> read_signable(std::string_view text);

}  // namespace cofferdam::workspace
