// What each kind of condition means. The prover's witnesses are checked against this.
#include <algorithm>

#include "base/text.hpp"
#include "policy/condition.hpp"
#include "policy/pattern.hpp"

namespace cofferdam::policy {
namespace {

using Kind = Condition::Kind;

/// `all`, `any` and `negation`.
template <class Test>
bool combination_holds(const Condition& condition, const Test& test) {
  if (condition.kind == Kind::negation) return !test(*condition.parts[0]);
  const bool settles = condition.kind == Kind::any;
  for (const ConditionPtr& part : condition.parts) {
    if (test(*part) == settles) return settles;
  }
  return !settles;
}

bool size_fits(const Condition& condition, std::size_t size) {
  return condition.kind == Kind::min_size ? size >= condition.count : size <= condition.count;
}

std::size_t count_characters(std::string_view text) {
  std::size_t count = 0;
  for (std::size_t at = 0; at < text.size(); ++count) {
    if (static_cast<unsigned char>(text[at]) < 0x80) {
      ++at;
    } else {
      next_utf8(text, at);
    }
  }
  return count;
}

bool has_no_repeats(const std::vector<Json>& items) {
  std::vector<std::string> spellings;
  spellings.reserve(items.size());
  for (const Json& item : items) spellings.push_back(item.canonical());
  std::sort(spellings.begin(), spellings.end());
  return std::adjacent_find(spellings.begin(), spellings.end()) == spellings.end();
}

bool is_among(const Json& value, const std::vector<Json>& values) {
  return std::any_of(values.begin(), values.end(), [&](const Json& candidate) {
    return value.is_number() && candidate.is_number() ? compare_numbers(value, candidate) == 0
                                                      : value == candidate;
  });
}

bool holds_for_number(const Condition& condition, const Json& value, const Provenance* provenance) {
  switch (condition.kind) {
    case Kind::source:
      return provenance != nullptr && provenance->source_of(value) >= condition.source;
    case Kind::at_least:
      return compare_numbers(value, condition.values[0]) >= (condition.exclusive ? 1 : 0);
    case Kind::at_most:
      return compare_numbers(value, condition.values[0]) <= (condition.exclusive ? -1 : 0);
    case Kind::multiple_of:
      if (condition.divisor.exponent == 0 && condition.divisor.digits == "1") return is_whole_number(value);
      return Decimal::of(value).is_multiple_of(condition.divisor);
    default:
      return true;
  }
}

bool holds_for_array(const Condition& condition, const std::vector<Json>& items,
                     const Provenance* provenance) {
  switch (condition.kind) {
    case Kind::min_size:
    case Kind::max_size:
      return condition.type != Json::Type::array || size_fits(condition, items.size());
    case Kind::item:
      return condition.count >= items.size() ||
             holds(*condition.parts[0], items[condition.count], provenance);
    case Kind::every_item:
      for (std::size_t index = condition.count; index < items.size(); ++index) {
        if (!holds(*condition.parts[0], items[index], provenance)) return false;
      }
      return true;
    case Kind::unique_items:
      return has_no_repeats(items);
    default:
      return true;
  }
}

bool holds_for_object(const Condition& condition, const Json& object, const Provenance* provenance) {
  switch (condition.kind) {
    case Kind::min_size:
    case Kind::max_size:
      return condition.type != Json::Type::object || size_fits(condition, object.members().size());
    case Kind::member: {
      const Json* member = object.find(condition.name);
      return member == nullptr || holds(*condition.parts[0], *member, provenance);
    }
    case Kind::required:
      return object.find(condition.name) != nullptr;
    case Kind::every_member:
      for (const auto& [name, member] : object.members()) {
        if (holds_for_text(*condition.parts[0], name) && !holds(*condition.parts[1], member, provenance))
          return false;
      }
      return true;
    default:
      return true;
  }
}

}  // namespace

bool holds_for_text(const Condition& condition, std::string_view text, const Provenance* provenance) {
  switch (condition.kind) {
    case Kind::all:
    case Kind::any:
    case Kind::negation:
      return combination_holds(condition,
                               [&](const Condition& part) { return holds_for_text(part, text, provenance); });
    case Kind::has_type:
      return condition.type == Json::Type::string;
    case Kind::one_of: {
      // Among a few, comparing lengths first beats halving.
      const std::vector<std::string>& texts = condition.texts;
      if (texts.size() <= 16) return std::find(texts.begin(), texts.end(), text) != texts.end();
      return std::binary_search(texts.begin(), texts.end(), text);
    }
    case Kind::source:
      return provenance != nullptr && provenance->source_of(text) >= condition.source;
    case Kind::pattern:
      return condition.pattern->matches(text);
    case Kind::min_size:
    case Kind::max_size:
      return condition.type != Json::Type::string || size_fits(condition, count_characters(text));
    default:
      return true;
  }
}

bool holds(const Condition& condition, const Json& value, const Provenance* provenance) {
  if (value.is_string()) return holds_for_text(condition, value.text(), provenance);
  switch (condition.kind) {
    case Kind::all:
    case Kind::any:
    case Kind::negation:
      return combination_holds(condition,
                               [&](const Condition& part) { return holds(part, value, provenance); });
    case Kind::has_type:
      return value.type() == condition.type;
    case Kind::one_of:
      return is_among(value, condition.values);
    default:
      if (value.is_object()) return holds_for_object(condition, value, provenance);
      if (value.is_array()) return holds_for_array(condition, value.items(), provenance);
      return !value.is_number() || holds_for_number(condition, value, provenance);
  }
}

}  // namespace cofferdam::policy
