// An offer to change the rules or the routes of a live run, and what became of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "authority/approvals/question.hpp"

namespace cofferdam::authority {

struct Proposal {
  std::string by = "user";  ///< "planner", or a user's name.
  /// That person has said yes already. It counts only where the approver is a person.
  bool approved = false;
  /// Only compare: ask nobody and change nothing.
  bool dry_run = false;
  /// Refuse unless what is in force still has this version.
  std::optional<std::int64_t> version;

  void fields(Shape& shape) {
    shape.defaulted("by", by);
    shape.sparse("approved", approved);
    shape.sparse("dry_run", dry_run);
    shape.field("version", version);
  }
};

struct Update {
  bool applied = false;
  std::int64_t version = 0;  ///< In force afterwards.
  std::string approved_by;   ///< If it was applied; "prover" for a narrowing.
  std::string reason;        ///< Why it was not.
  Question question;         ///< Of no type if it was refused before it could be compared.

  void fields(Shape& shape) {
    question.fields(shape);
    shape.field("applied", applied);
    shape.field("version", version);
    shape.sparse("approved_by", approved_by);
    shape.sparse("reason", reason);
  }
};

}  // namespace cofferdam::authority
