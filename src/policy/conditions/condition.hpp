// The one tree that both `args` and `schema` become, and that the evaluator and the prover both read.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json.hpp"
#include "policy/conditions/decimal.hpp"
#include "policy/conditions/provenance.hpp"

namespace cofferdam::policy {

class Pattern;
struct Condition;
using ConditionPtr = std::shared_ptr<const Condition>;

/// Of one rule's condition, with each reference and each shared part counted wherever it is used.
inline constexpr std::size_t max_condition_weight = 200'000;

/// A test of one JSON value. As in JSON Schema, a test that is about one type passes a value of any other.
struct Condition {
  enum class Kind : std::uint8_t {
    all,           ///< Each of `parts` holds. With none, it is always true.
    any,           ///< One of `parts` holds. With none, it is never true.
    negation,      ///< `parts[0]` does not hold.
    has_type,      ///< The value is of `type`.
    one_of,        ///< The value is among `texts` or `values`.
    source,        ///< A string or number came from `source`, or from a better one.
    at_least,      ///< A number is at least `values[0]`, or above it if `exclusive`.
    at_most,       ///< A number is at most `values[0]`, or below it if `exclusive`.
    multiple_of,   ///< A number is a multiple of `divisor`.
    pattern,       ///< A string matches `pattern`.
    min_size,      ///< A value of `type` has at least `count` characters, items or members.
    max_size,      ///< The same, at most.
    item,          ///< An array's item at `count`, if it has one, passes `parts[0]`.
    every_item,    ///< An array's items from `count` on pass `parts[0]`.
    unique_items,  ///< No two of an array's items are equal.
    member,        ///< An object's member `name`, if it has one, passes `parts[0]`.
    required,      ///< An object has the member `name`.
    every_member,  ///< An object's members whose names pass `parts[0]` have values that pass `parts[1]`.
  };

  Kind kind = Kind::all;
  Json::Type type = Json::Type::null;
  Source source = Source::unknown;
  bool exclusive = false;
  bool uses_provenance = false;  ///< It or a part is a `source`.
  std::uint64_t count = 0;
  std::size_t weight = 1;  ///< The nodes that a walk may visit. Saturates above `max_condition_weight`.
  std::vector<ConditionPtr> parts;
  std::string name;
  std::vector<std::string> texts;  ///< Sorted.
  std::vector<Json> values;        ///< No strings.
  Decimal divisor;
  std::shared_ptr<const Pattern> pattern;
  std::string phrase;  ///< What completes "the value must ...".

  [[nodiscard]] bool is_always() const { return kind == Kind::all && parts.empty(); }
  [[nodiscard]] bool is_never() const { return kind == Kind::any && parts.empty(); }
};

bool holds(const Condition& condition, const Json& value, const Provenance* provenance = nullptr);
/// As `holds`, for a string such as a member's name.
bool holds_for_text(const Condition& condition, std::string_view text,
                    const Provenance* provenance = nullptr);

/// These make conditions, and fold the constant ones away.
namespace should {

ConditionPtr always();
ConditionPtr never();
ConditionPtr all(std::vector<ConditionPtr> parts);
ConditionPtr any(std::vector<ConditionPtr> parts);
ConditionPtr exactly_one(const std::vector<ConditionPtr>& parts);
ConditionPtr fail(ConditionPtr part);

ConditionPtr have_type(Json::Type type);
ConditionPtr be_integer();
ConditionPtr be_one_of(const std::vector<Json>& values);
ConditionPtr come_from(Source source);

ConditionPtr be_at_least(const Json& bound, bool exclusive = false);
ConditionPtr be_at_most(const Json& bound, bool exclusive = false);
ConditionPtr be_multiple_of(const Json& divisor);
ConditionPtr match(std::shared_ptr<const Pattern> pattern, std::string_view phrase);
ConditionPtr have_min_size(Json::Type type, std::uint64_t count);
ConditionPtr have_max_size(Json::Type type, std::uint64_t count);

ConditionPtr have_item(std::uint64_t index, ConditionPtr part);
ConditionPtr have_every_item(ConditionPtr part, std::uint64_t from = 0);
ConditionPtr have_some_item(ConditionPtr part);
ConditionPtr have_unique_items();

ConditionPtr have_member(const std::string& name, ConditionPtr part);
ConditionPtr have_required(const std::string& name);
ConditionPtr have_every_member(ConditionPtr names, ConditionPtr part);

}  // namespace should

}  // namespace cofferdam::policy
