#include "prover/identities.hpp"

#include <algorithm>

#include "policy/pattern/pattern.hpp"

namespace cofferdam::prover {
namespace {

std::int64_t decimal_places(const Json& value) {
  std::int64_t places = value.is_number() ? -policy::Decimal::of(value).exponent : 0;
  for (const Json& item : value.items()) places = std::max(places, decimal_places(item));
  for (const Json::Member& member : value.members()) places = std::max(places, decimal_places(member.second));
  return places;
}

}  // namespace

Identity Identities::of(const ConditionPtr& condition) {
  if (const auto known = by_address_.find(condition); known != by_address_.end()) return known->second;
  Identity identity{.places = std::max<std::int64_t>(0, -condition->divisor.exponent)};
  std::string structure = fmt::format("{} {} {} {} {} {}e{}", static_cast<int>(condition->kind),
                                      static_cast<int>(condition->type), static_cast<int>(condition->source),
                                      condition->exclusive, condition->count, condition->divisor.digits,
                                      condition->divisor.exponent);
  const auto add_text = [&](char tag, const std::string& text) {
    structure += fmt::format(" {}{}:{}", tag, text.size(), text);
  };
  add_text('n', condition->name);
  if (condition->pattern)
    add_text(condition->pattern->extent() == policy::Extent::whole ? 'w' : 'a', condition->pattern->source());
  for (const std::string& text : condition->texts) add_text('t', text);
  for (const Json& value : condition->values) {
    add_text('v', value.canonical());
    identity.places = std::max(identity.places, decimal_places(value));
  }
  for (const ConditionPtr& part : condition->parts) {
    const Identity inner = of(part);
    structure.append(" p").append(std::to_string(inner.number));
    identity.places = std::max(identity.places, inner.places);
  }
  identity.number = by_structure_.try_emplace(std::move(structure), by_structure_.size()).first->second;
  return by_address_[condition] = identity;
}

}  // namespace cofferdam::prover
