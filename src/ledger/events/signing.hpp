// What was signed for a run with the user's key.
#pragma once

#include <string>
#include <vector>
#include "ledger/events/entry.hpp"

namespace cofferdam::events {

struct GitSigned {
  static constexpr std::string_view kind = "git.signed";
  static constexpr std::string_view meaning =
      "A commit or a tag was [signed](git.md#signing). The run gets the signature after this.";
  std::string type;
  std::string object;
  std::vector<std::string> parents;
  std::string person;
  std::string subject;
  std::string sha256;
  std::string key;

  void fields(Shape& shape) {
    shape.field("type", type, "`commit` or `tag`");
    shape.field("object", object, "the commit's tree, or what the tag points to");
    shape.sparse("parents", parents);
    shape.field("person", person, "the committer or the tagger");
    shape.field("subject", subject, "the first line of a commit's message, or the tag's name");
    shape.field("sha256", sha256, "of the object without its signature");
    shape.field("key", key, "as the config names it");
  }
};

struct GitUnsigned {
  static constexpr std::string_view kind = "git.unsigned";
  static constexpr std::string_view meaning = "A signature was asked for, and refused or not to be had.";
  std::string reason;

  void fields(Shape& shape) { shape.field("reason", reason); }
};

}  // namespace cofferdam::events
