#include "policy/conditions/condition.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text/text.hpp"

namespace cofferdam::policy::should {
namespace {

using Kind = Condition::Kind;

constexpr std::size_t max_phrase = 200;
/// A short `all` within another is merged into it, for a flatter walk. A long one may be widely shared.
constexpr std::size_t max_merged_parts = 8;

ConditionPtr finish(Condition condition, std::string phrase) {
  for (const ConditionPtr& part : condition.parts) {
    condition.weight = std::min(condition.weight + part->weight, max_condition_weight + 1);
    condition.uses_provenance = condition.uses_provenance || part->uses_provenance;
  }
  condition.phrase = phrase.size() > max_phrase ? printable(phrase, max_phrase) : std::move(phrase);
  return std::make_shared<const Condition>(std::move(condition));
}

/// `all` or `any`.
ConditionPtr combine(Kind kind, std::vector<ConditionPtr> parts) {
  const bool is_all = kind == Kind::all;
  Condition combined{.kind = kind};
  std::string phrase;
  for (ConditionPtr& part : parts) {
    if (is_all ? part->is_never() : part->is_always()) return part;
    if (is_all ? part->is_always() : part->is_never()) continue;
    if (!phrase.empty() && phrase.size() <= max_phrase) phrase += is_all ? " and " : ", or ";
    if (phrase.size() <= max_phrase) phrase += part->phrase;
    if (is_all && part->kind == Kind::all && part->parts.size() <= max_merged_parts) {
      combined.parts.insert(combined.parts.end(), part->parts.begin(), part->parts.end());
    } else {
      combined.parts.push_back(std::move(part));
    }
  }
  if (combined.parts.size() == 1) return combined.parts[0];
  if (combined.parts.empty()) phrase = is_all ? "be anything" : "be left out";
  return finish(std::move(combined), std::move(phrase));
}

std::string size_in_words(Json::Type type, std::uint64_t count) {
  if (type == Json::Type::string) return counted(count, "character");
  return counted(count, type == Json::Type::array ? "item" : "member");
}

}  // namespace

ConditionPtr always() {
  return all({});
}

ConditionPtr never() {
  return any({});
}

ConditionPtr all(std::vector<ConditionPtr> parts) {
  return combine(Kind::all, std::move(parts));
}

ConditionPtr any(std::vector<ConditionPtr> parts) {
  return combine(Kind::any, std::move(parts));
}

ConditionPtr exactly_one(const std::vector<ConditionPtr>& parts) {
  if (parts.size() < 2) return any(parts);
  // By halves, which is far smaller than setting each part against all the others.
  const auto middle = parts.begin() + std::ssize(parts) / 2;
  const std::vector<ConditionPtr> left(parts.begin(), middle);
  const std::vector<ConditionPtr> right(middle, parts.end());
  return any({all({exactly_one(left), fail(any(right))}), all({exactly_one(right), fail(any(left))})});
}

ConditionPtr fail(ConditionPtr part) {
  if (part->is_always()) return never();
  if (part->is_never()) return always();
  if (part->kind == Kind::negation) return part->parts[0];
  const bool is_compound = part->kind == Kind::all || part->kind == Kind::any;
  std::string phrase = is_compound ? "not (" + part->phrase + ")" : "not " + part->phrase;
  return finish({.kind = Kind::negation, .parts = {std::move(part)}}, std::move(phrase));
}

ConditionPtr have_type(Json::Type type) {
  static constexpr std::array phrases = {"be null",     "be true or false", "be a number",
                                         "be a string", "be an array",      "be an object"};
  return finish({.kind = Kind::has_type, .type = type}, phrases.at(static_cast<std::size_t>(type)));
}

ConditionPtr be_integer() {
  const ConditionPtr whole = finish({.kind = Kind::multiple_of, .divisor = {.digits = "1"}}, "be whole");
  return all({have_type(Json::Type::number), whole});
}

ConditionPtr be_one_of(const std::vector<Json>& values) {
  if (values.empty()) return never();
  Condition condition{.kind = Kind::one_of};
  std::string listed;
  for (const Json& value : values) {
    if (listed.size() <= max_phrase) listed += (listed.empty() ? "" : ", ") + value.dump();
    if (value.is_string()) {
      condition.texts.push_back(value.text());
    } else {
      condition.values.push_back(value);
    }
  }
  std::sort(condition.texts.begin(), condition.texts.end());
  return finish(std::move(condition), (values.size() == 1 ? "be " : "be one of ") + listed);
}

ConditionPtr come_from(Source source) {
  return finish({.kind = Kind::source, .source = source, .uses_provenance = true},
                source == Source::task ? "come from the task" : "come from the task or a trusted result");
}

ConditionPtr be_at_least(const Json& bound, bool exclusive) {
  return finish({.kind = Kind::at_least, .exclusive = exclusive, .values = {bound}},
                (exclusive ? "be more than " : "be at least ") + bound.number_text());
}

ConditionPtr be_at_most(const Json& bound, bool exclusive) {
  return finish({.kind = Kind::at_most, .exclusive = exclusive, .values = {bound}},
                (exclusive ? "be less than " : "be at most ") + bound.number_text());
}

ConditionPtr be_multiple_of(const Json& divisor) {
  return finish({.kind = Kind::multiple_of, .divisor = Decimal::of(divisor)},
                "be a multiple of " + divisor.number_text());
}

ConditionPtr match(std::shared_ptr<const Pattern> pattern, std::string_view phrase) {
  return finish({.kind = Kind::pattern, .pattern = std::move(pattern)}, printable(phrase));
}

ConditionPtr have_min_size(Json::Type type, std::uint64_t count) {
  if (count == 0) return always();
  return finish({.kind = Kind::min_size, .type = type, .count = count},
                "have at least " + size_in_words(type, count));
}

ConditionPtr have_max_size(Json::Type type, std::uint64_t count) {
  return finish({.kind = Kind::max_size, .type = type, .count = count},
                "have at most " + size_in_words(type, count));
}

ConditionPtr have_item(std::uint64_t index, ConditionPtr part) {
  if (part->is_always()) return part;
  std::string phrase = fmt::format("have item {} {}", index, part->phrase);
  return finish({.kind = Kind::item, .count = index, .parts = {std::move(part)}}, std::move(phrase));
}

ConditionPtr have_every_item(ConditionPtr part, std::uint64_t from) {
  if (part->is_always()) return part;
  std::string phrase = (from == 0 ? "have every item " : "have every later item ") + part->phrase;
  return finish({.kind = Kind::every_item, .count = from, .parts = {std::move(part)}}, std::move(phrase));
}

ConditionPtr have_some_item(ConditionPtr part) {
  std::string phrase = "have some item " + part->phrase;
  const ConditionPtr none = all({have_type(Json::Type::array), have_every_item(fail(std::move(part)))});
  return finish({.kind = Kind::negation, .parts = {none}}, std::move(phrase));
}

ConditionPtr have_unique_items() {
  return finish({.kind = Kind::unique_items}, "have no item twice");
}

ConditionPtr have_member(const std::string& name, ConditionPtr part) {
  if (part->is_always()) return part;
  std::string phrase = "have `" + printable(name) + "` " + part->phrase;
  return finish({.kind = Kind::member, .parts = {std::move(part)}, .name = name}, std::move(phrase));
}

ConditionPtr have_required(const std::string& name) {
  return finish({.kind = Kind::required, .name = name}, "have `" + printable(name) + "`");
}

ConditionPtr have_every_member(ConditionPtr names, ConditionPtr part) {
  if (names->is_never() || part->is_always()) return always();
  std::string phrase = "have members whose names " + names->phrase + " " + part->phrase;
  return finish({.kind = Kind::every_member, .parts = {std::move(names), std::move(part)}},
                std::move(phrase));
}

}  // namespace cofferdam::policy::should
