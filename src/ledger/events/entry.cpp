#include "ledger/events/entry.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "ledger/events/catalog.hpp"

namespace cofferdam::events {
namespace {

constexpr std::string_view count_key = "count";
constexpr std::string_view folded_key = "folded";
constexpr std::string_view abridged_key = "abridged";
constexpr Coding passing_over_others{.ignore_unknown = true};
/// Longer than any host's name.
constexpr std::size_t longest_abridged_text = 256;
constexpr std::size_t start_of_abridged_text = 128;

Status check_fields(std::string_view kind, const Json& fields) {
  if (!fields.is_object()) return wrong_type(fields, "an object");
  if (const Json* count = fields.find(count_key); count != nullptr && count->to_int().value_or(0) < 1)
    return bad_input("`count` is not a positive integer");
  if (fields[folded_key].is_true()) {
    TRY(decode<Gist>(fields, passing_over_others));
    return {};
  }
  const Declaration* declared = find_declaration(kind);
  return declared == nullptr ? Status() : declared->check(fields);
}

/// True if anything changed.
bool redact_within(Json& value, const std::function<std::string(std::string_view)>& redact) {
  bool changed = false;
  const auto redacted = [&](const std::string& text) {
    std::string result = redact(text);
    changed = changed || result != text;
    return result;
  };
  if (value.is_string()) value = redacted(value.text());
  for (Json& item : value.items()) changed = redact_within(item, redact) || changed;
  for (auto& [key, member] : value.members()) {
    key = redacted(key);
    changed = redact_within(member, redact) || changed;
  }
  return changed;
}

std::string cut_text(const std::string& text) {
  return fmt::format("{}... [{} bytes, sha256 {}]", text.substr(0, start_of_abridged_text), text.size(),
                     sha256_hex(text));
}

void cut_long_texts(Json& value) {
  if (value.text().size() > longest_abridged_text) value = cut_text(value.text());
  for (Json& item : value.items()) cut_long_texts(item);
  for (Json::Member& member : value.members()) cut_long_texts(member.second);
}

}  // namespace

void Gist::Sort::fields(Shape& shape) {
  shape.field("decision", decision);
  shape.sparse("rule", rule);
  shape.sparse("code", code);
  shape.sparse("secret", secret);
  shape.sparse("by", by);
  shape.field("blocked", blocked);
  shape.field("approved", approved);
  shape.sparse("place", place);
  shape.sparse("store", store);
}

void Gist::Subject::fields(Shape& shape) {
  shape.sparse("tool", tool);
  shape.sparse("host", host);
  shape.sparse("name", name);
  shape.sparse("address", address);
  shape.field("port", port);
  shape.sparse("source", source);
  shape.sparse("fingerprint", fingerprint);
}

void Gist::fields(Shape& shape) {
  sort.fields(shape);
  subject.fields(shape);
}

Entry Entry::read(std::string kind, Json fields) {
  Entry entry(std::move(kind), std::move(fields));
  if (const Status checked = check_fields(entry.kind_, entry.fields_); !checked)
    entry.fault_ = checked.error().message;
  return entry;
}

Entry Entry::fold(std::string kind, const Gist& gist, std::int64_t count) {
  Json fields = encode(gist);
  fields.members().emplace(fields.members().begin(), folded_key, true);
  fields.set(count_key, count);
  return {std::move(kind), std::move(fields)};
}

Gist Entry::gist() const {
  if (!fault_.empty()) return {};
  Gist gist = decode<Gist>(fields_, passing_over_others).value_or(Gist());
  Gist::Subject& subject = gist.subject;
  for (std::string* text : {&subject.tool, &subject.host, &subject.name, &subject.address, &subject.source}) {
    if (text->size() > longest_abridged_text) *text = cut_text(*text);
  }
  return gist;
}

std::optional<Decision> Entry::decision() const {
  const Json* named = fields_.find("decision");
  if (named == nullptr || !fault_.empty()) return std::nullopt;
  return decode<std::optional<Decision>>(*named).value_or(std::nullopt);
}

bool Entry::is_folded() const {
  return fields_[folded_key].is_true();
}

std::int64_t Entry::count() const {
  return fault_.empty() ? fields_[count_key].to_int().value_or(1) : 1;
}

void Entry::set_count(std::int64_t count) {
  fields_.set(count_key, count);
}

std::string Entry::likeness() const {
  if (fields_.find(count_key) == nullptr) return kind_ + fields_.dump();
  Json uncounted = fields_;
  uncounted.erase(count_key);
  return kind_ + uncounted.dump();
}

void Entry::redact(const std::function<std::string(std::string_view)>& redact) {
  for (auto& [key, value] : fields_.members()) {
    const Json before = value.is_string() ? value : Json();
    // A password may be "broker" or "brokered". Such a word tells nothing of it, and a claim rests on it.
    if (redact_within(value, redact) && before.is_string() && !check_fields(kind_, fields_)) value = before;
  }
}

void Entry::abridge(std::size_t size) {
  cut_long_texts(fields_);
  fields_.set(abridged_key, true);
  while (fields_.dump().size() > size) {
    const auto bulk = [](const Json::Member& member) {
      const Json& value = member.second;
      return value.items().empty() && value.members().empty() ? 0 : value.dump().size();
    };
    const auto largest = std::ranges::max_element(fields_.members(), {}, bulk);
    if (bulk(*largest) == 0) return;
    largest->second.items().clear();
    largest->second.members().clear();
  }
}

}  // namespace cofferdam::events
