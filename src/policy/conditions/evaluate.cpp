// What each kind of condition means. The prover's witnesses are checked against this.
#include <algorithm>
#include <cstring>

#include "base/text/text.hpp"
#include "policy/conditions/condition.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::policy {
namespace {

using Kind = Condition::Kind;

template <std::size_t width>
[[gnu::always_inline]] inline bool same_ends(std::string_view left, std::string_view right) {
  const std::size_t last = left.size() - width;
  return std::memcmp(left.data(), right.data(), width) == 0 &&
         std::memcmp(left.data() + last, right.data() + last, width) == 0;
}

/// Names and listed values are short, so a call of memcmp would cost more than the comparison.
[[gnu::always_inline]] inline bool same_text(std::string_view left, std::string_view right) {
  const std::size_t size = left.size();
  if (size != right.size()) return false;
  if (size < 4 || size > 16) return left == right;
  return size < 8 ? same_ends<4>(left, right) : same_ends<8>(left, right);
}

[[gnu::always_inline]] inline const Json* member_named(const Json& object, std::string_view name) {
  for (const auto& [key, member] : object.members()) {
    if (same_text(key, name)) return &member;
  }
  return nullptr;
}

[[gnu::always_inline]] inline bool has_text(const Condition& condition, std::string_view text) {
  // Among a few, comparing lengths first beats halving.
  const std::vector<std::string>& texts = condition.texts;
  if (texts.size() > 16) return std::binary_search(texts.begin(), texts.end(), text);
  for (const std::string& listed : texts) {
    if (same_text(listed, text)) return true;
  }
  return false;
}

/// As `holds_for_text`, with no call for the commonest leaves: most of a tree is leaves.
[[gnu::always_inline]] inline bool part_holds_for_text(const Condition& part, std::string_view text,
                                                       const Provenance* provenance) {
  if (part.kind == Kind::has_type) return part.type == Json::Type::string;
  if (part.kind == Kind::pattern) return part.pattern->matches(text);
  if (part.kind == Kind::one_of) return has_text(part, text);
  if (part.kind == Kind::negation && part.parts[0]->kind == Kind::one_of)
    return !has_text(*part.parts[0], text);
  return holds_for_text(part, text, provenance);
}

/// The same for `holds`.
[[gnu::always_inline]] inline bool part_holds(const Condition& part, const Json& value,
                                              const Provenance* provenance) {
  if (part.kind == Kind::has_type) return value.type() == part.type;
  if (value.is_string()) return part_holds_for_text(part, value.text(), provenance);
  if (part.kind == Kind::required) return !value.is_object() || member_named(value, part.name) != nullptr;
  if (part.kind != Kind::member) return holds(part, value, provenance);
  const Json* member = member_named(value, part.name);
  if (member == nullptr) return true;
  const Condition& inner = *part.parts[0];
  return member->is_string() ? part_holds_for_text(inner, member->text(), provenance)
                             : holds(inner, *member, provenance);
}

/// `all`, `any` and `negation`.
template <auto test, class Value>
bool combination_holds(const Condition& condition, const Value& value, const Provenance* provenance) {
  if (condition.kind == Kind::negation) return !test(*condition.parts[0], value, provenance);
  const bool settles = condition.kind == Kind::any;
  for (const ConditionPtr& part : condition.parts) {
    if (test(*part, value, provenance) == settles) return settles;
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
    case Kind::member:
    case Kind::required:
      return part_holds(condition, object, provenance);
    case Kind::every_member:
      for (const auto& [name, member] : object.members()) {
        if (part_holds_for_text(*condition.parts[0], name, nullptr) &&
            !holds(*condition.parts[1], member, provenance))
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
      return combination_holds<part_holds_for_text>(condition, text, provenance);
    case Kind::has_type:
    case Kind::one_of:
    case Kind::pattern:
      return part_holds_for_text(condition, text, provenance);
    case Kind::source:
      return provenance != nullptr && provenance->source_of(text) >= condition.source;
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
      return combination_holds<part_holds>(condition, value, provenance);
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
