// What the planner's model may answer.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"

namespace cofferdam::authority {

/// Values for the `later` conditions of one name.
struct Filling {
  std::string name;
  std::vector<Json> values;

  void fields(Shape& shape) {
    shape.field("name", name);
    shape.field("values", values);
  }
};

/// One shape serves every step, since a provider's cache is lost when the schema changes.
struct PlannerReply {
  std::optional<bool> update;
  std::optional<std::string> plan;
  std::vector<Filling> fill;
  std::vector<Json> add;
  std::optional<std::vector<Json>> rules;
  std::optional<bool> settled;

  /// Anything but one such object, bare or in a fence, is an error. The rules come back as a policy has them.
  static Result<PlannerReply> parse(std::string_view text);

  void fields(Shape& shape) {
    shape.field("update", update);
    shape.field("plan", plan);
    shape.sparse("fill", fill);
    shape.sparse("add", add);
    shape.field("rules", rules);
    shape.field("settled", settled);
  }
};

}  // namespace cofferdam::authority
