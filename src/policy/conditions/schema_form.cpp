#include "policy/conditions/schema_form.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "policy/conditions/operands.hpp"

namespace cofferdam::policy {
namespace {

using Type = Json::Type;

constexpr std::size_t max_schema_depth = 128;

constexpr std::array<std::string_view, 13> schema_annotations = {
    "$schema",  "$comment",  "title",  "description",     "default",          "examples",     "deprecated",
    "readOnly", "writeOnly", "format", "contentEncoding", "contentMediaType", "contentSchema"};

Result<ConditionPtr> read_type_name(const Json& name) {
  static constexpr std::array<std::string_view, 6> names = {"null",   "boolean", "number",
                                                            "string", "array",   "object"};
  if (name.text() == "integer") return should::be_integer();
  const auto* found = std::find(names.begin(), names.end(), name.text());
  if (found != names.end()) return should::have_type(static_cast<Type>(found - names.begin()));
  return bad_value(name, "{} is no type; use null, boolean, integer, number, string, array or object",
                   printable(name.dump(), 40));
}

Result<std::uint64_t> read_size(const Json& value, std::string_view key) {
  // Up to here a double holds every integer.
  constexpr double largest = 9e15;
  if (!is_whole_number(value) || value.to_double() < 0 || value.to_double() > largest) {
    return bad_value(value, "`{}` must be a whole number from 0 to 9e15", key);
  }
  return static_cast<std::uint64_t>(value.to_double());
}

class SchemaReader {
 public:
  SchemaReader(const Json& root, PatternCompiler& patterns) : root_(root), patterns_(patterns) {}

  Result<ConditionPtr> read(const Json& schema) {
    if (schema.is_bool()) return schema.is_true() ? should::always() : should::never();
    if (!schema.is_object())
      return bad_value(schema, "a schema must be an object, true or false, not {}", schema.type_name());
    const auto [place, is_new] = read_.try_emplace(&schema);
    Known& known = place->second;
    if (!is_new && !known.condition)
      return bad_value(schema, "this schema refers to itself, which is not supported");
    // One that was read before still adds its own depth.
    deepest_ = std::max(deepest_, depth_ + known.height);
    if (deepest_ > max_schema_depth)
      return bad_value(schema, "schemas nest deeper than {}", max_schema_depth);
    if (!is_new) return known.condition;

    const std::size_t outer = std::exchange(deepest_, ++depth_);
    std::vector<ConditionPtr> parts;
    for (const auto& [key, value] : schema.members())
      parts.push_back(TRY(read_keyword({schema, key, value})));
    --depth_;
    known = {should::all(std::move(parts)), deepest_ - depth_};
    deepest_ = std::max(deepest_, outer);
    return known.condition;
  }

 private:
  struct Known {
    ConditionPtr condition;  ///< Null while it is being read.
    std::size_t height = 1;
  };
  struct Keyword {
    const Json& schema;
    const std::string& key;
    const Json& value;
  };
  using Handler = Result<ConditionPtr> (SchemaReader::*)(const Keyword&);

  Result<ConditionPtr> read_keyword(const Keyword& keyword) {
    using Self = SchemaReader;
    static constexpr auto handlers = std::to_array<std::pair<std::string_view, Handler>>({
        {"type", &Self::type},
        {"enum", &Self::literals},
        {"const", &Self::literals},
        {"minimum", &Self::bound},
        {"maximum", &Self::bound},
        {"exclusiveMinimum", &Self::bound},
        {"exclusiveMaximum", &Self::bound},
        {"multipleOf", &Self::multiple},
        {"pattern", &Self::pattern},
        {"minLength", &Self::size},
        {"maxLength", &Self::size},
        {"minItems", &Self::size},
        {"maxItems", &Self::size},
        {"minProperties", &Self::size},
        {"maxProperties", &Self::size},
        {"prefixItems", &Self::prefix_items},
        {"items", &Self::items},
        {"contains", &Self::contains},
        {"uniqueItems", &Self::unique_items},
        {"required", &Self::required},
        {"properties", &Self::by_name},
        {"patternProperties", &Self::by_name},
        {"dependentSchemas", &Self::by_name},
        {"$defs", &Self::by_name},
        {"additionalProperties", &Self::additional_properties},
        {"propertyNames", &Self::property_names},
        {"allOf", &Self::combination},
        {"anyOf", &Self::combination},
        {"oneOf", &Self::combination},
        {"not", &Self::negation},
        {"if", &Self::branch},
        {"then", &Self::branch},
        {"else", &Self::branch},
        {"$ref", &Self::reference},
    });
    for (const auto& [name, handler] : handlers) {
      if (name == keyword.key) return (this->*handler)(keyword);
    }
    if (std::count(schema_annotations.begin(), schema_annotations.end(), keyword.key) != 0)
      return should::always();
    std::vector<std::string> known;
    known.reserve(handlers.size());
    for (const auto& entry : handlers) known.emplace_back(entry.first);
    return bad_value(keyword.value, "the schema keyword `{}` is not supported{}", printable(keyword.key, 80),
                     did_you_mean(keyword.key, known));
  }

  Result<std::vector<ConditionPtr>> read_list(const Keyword& keyword) {
    if (keyword.value.items().empty())
      return bad_value(keyword.value, "`{}` must list at least one schema", keyword.key);
    std::vector<ConditionPtr> parts;
    for (const Json& schema : keyword.value.items()) parts.push_back(TRY(read(schema)));
    return parts;
  }

  Result<ConditionPtr> search_for(const Json& regex) {
    return should::match(TRY(compile_written(patterns_, regex, regex.text(), Extent::anywhere)),
                         "match the pattern `" + regex.text() + "`");
  }

  Result<ConditionPtr> names_matching(const Json::Member& entry) {
    Json regex = entry.first;
    regex.set_line(entry.second.line());
    return search_for(regex);
  }

  Result<ConditionPtr> type(const Keyword& keyword) {
    if (!keyword.value.is_array()) return read_type_name(keyword.value);
    std::vector<ConditionPtr> types;
    for (const Json& name : keyword.value.items()) types.push_back(TRY(read_type_name(name)));
    return should::any(std::move(types));
  }

  Result<ConditionPtr> literals(const Keyword& keyword) {
    TRY(check_literal(keyword.value));
    if (keyword.key == "const") return should::be_one_of({keyword.value});
    TRY(expect_type(keyword.value, Type::array, keyword.key, "a list"));
    return should::be_one_of(keyword.value.items());
  }

  Result<ConditionPtr> bound(const Keyword& keyword) {
    TRY(check_number(keyword.value, keyword.key));
    const bool exclusive = keyword.key.starts_with("exclusive");
    return keyword.key.ends_with("inimum") ? should::be_at_least(keyword.value, exclusive)
                                           : should::be_at_most(keyword.value, exclusive);
  }

  Result<ConditionPtr> multiple(const Keyword& keyword) {
    TRY(check_number(keyword.value, keyword.key));
    const Decimal divisor = Decimal::of(keyword.value);
    if (divisor.negative || divisor.is_zero() || divisor.digits.size() > Decimal::max_divisor_digits) {
      return bad_value(keyword.value, "`multipleOf` must be above 0 and have at most {} digits",
                       Decimal::max_divisor_digits);
    }
    return should::be_multiple_of(keyword.value);
  }

  Result<ConditionPtr> pattern(const Keyword& keyword) {
    TRY(expect_type(keyword.value, Type::string, keyword.key, "a string"));
    return search_for(keyword.value);
  }

  Result<ConditionPtr> size(const Keyword& keyword) {
    const std::uint64_t count = TRY(read_size(keyword.value, keyword.key));
    Type sized = Type::object;
    if (keyword.key.ends_with("Length")) sized = Type::string;
    if (keyword.key.ends_with("Items")) sized = Type::array;
    return keyword.key.starts_with("min") ? should::have_min_size(sized, count)
                                          : should::have_max_size(sized, count);
  }

  Result<ConditionPtr> prefix_items(const Keyword& keyword) {
    std::vector<ConditionPtr> parts = TRY(read_list(keyword));
    for (std::size_t index = 0; index < parts.size(); ++index)
      parts[index] = should::have_item(index, parts[index]);
    return should::all(std::move(parts));
  }

  Result<ConditionPtr> items(const Keyword& keyword) {
    return should::have_every_item(TRY(read(keyword.value)), keyword.schema["prefixItems"].items().size());
  }

  Result<ConditionPtr> contains(const Keyword& keyword) {
    return should::have_some_item(TRY(read(keyword.value)));
  }

  Result<ConditionPtr> unique_items(const Keyword& keyword) {
    TRY(expect_type(keyword.value, Type::boolean, keyword.key, "true or false"));
    return keyword.value.is_true() ? should::have_unique_items() : should::always();
  }

  Result<ConditionPtr> required(const Keyword& keyword) {
    TRY(expect_type(keyword.value, Type::array, keyword.key, "a list of names"));
    std::vector<ConditionPtr> parts;
    for (const Json& name : keyword.value.items()) {
      TRY(expect_type(name, Type::string, keyword.key, "a list of names"));
      parts.push_back(should::have_required(name.text()));
    }
    return should::all(std::move(parts));
  }

  /// The keywords that hold a schema for each name. Those of `$defs` are only checked.
  Result<ConditionPtr> by_name(const Keyword& keyword) {
    TRY(expect_type(keyword.value, Type::object, keyword.key, "an object"));
    std::vector<ConditionPtr> parts;
    for (const Json::Member& entry : keyword.value.members()) {
      const ConditionPtr part = TRY(read(entry.second));
      if (keyword.key == "properties") {
        parts.push_back(should::have_member(entry.first, part));
      } else if (keyword.key == "patternProperties") {
        parts.push_back(should::have_every_member(TRY(names_matching(entry)), part));
      } else if (keyword.key == "dependentSchemas") {
        parts.push_back(should::any({should::have_member(entry.first, should::never()), part}));
      }
    }
    return should::all(std::move(parts));
  }

  Result<ConditionPtr> additional_properties(const Keyword& keyword) {
    std::vector<Json> names;
    for (const Json::Member& entry : keyword.schema["properties"].members()) names.emplace_back(entry.first);
    std::vector<ConditionPtr> covered = {should::be_one_of(names)};
    for (const Json::Member& entry : keyword.schema["patternProperties"].members()) {
      covered.push_back(TRY(names_matching(entry)));
    }
    return should::have_every_member(should::fail(should::any(std::move(covered))), TRY(read(keyword.value)));
  }

  Result<ConditionPtr> property_names(const Keyword& keyword) {
    return should::have_every_member(should::fail(TRY(read(keyword.value))), should::never());
  }

  Result<ConditionPtr> combination(const Keyword& keyword) {
    std::vector<ConditionPtr> parts = TRY(read_list(keyword));
    if (keyword.key == "oneOf") return should::exactly_one(parts);
    return keyword.key == "allOf" ? should::all(std::move(parts)) : should::any(std::move(parts));
  }

  Result<ConditionPtr> negation(const Keyword& keyword) { return should::fail(TRY(read(keyword.value))); }

  /// `if` means nothing alone; `then` and `else` each make an implication from it.
  Result<ConditionPtr> branch(const Keyword& keyword) {
    const ConditionPtr outcome = TRY(read(keyword.value));
    const Json* test = keyword.schema.find("if");
    if (test == nullptr || keyword.key == "if") return should::always();
    const ConditionPtr passes = TRY(read(*test));
    return should::any({keyword.key == "then" ? should::fail(passes) : passes, outcome});
  }

  Result<ConditionPtr> reference(const Keyword& keyword) {
    const std::string pointer = percent_decode(keyword.value.text()).value_or("");
    if (pointer != "#" && !pointer.starts_with("#/")) {
      return bad_value(keyword.value, "`$ref` must point into this schema, as in `#/$defs/name`");
    }
    const Json* target = &root_;
    const std::vector<std::string_view> steps = split(pointer, '/');
    for (std::size_t step = 1; step < steps.size() && target != nullptr; ++step) {
      const std::string name = replace_all(replace_all(steps[step], "~1", "/"), "~0", "~");
      const std::int64_t index = parse_int(name).value_or(-1);
      const bool is_item = index >= 0 && index < std::ssize(target->items());
      target = is_item ? &target->items()[static_cast<std::size_t>(index)] : target->find(name);
    }
    if (target == nullptr)
      return bad_value(keyword.value, "`$ref` points at nothing: {}", printable(pointer, 80));
    return read(*target);
  }

  const Json& root_;
  PatternCompiler& patterns_;
  std::map<const Json*, Known> read_;  ///< Null while a schema is being read.
  std::size_t depth_ = 0;
  std::size_t deepest_ = 0;  ///< Beneath the schema that is being read.
};

}  // namespace

Result<ConditionPtr> read_schema(const Json& schema, PatternCompiler& patterns) {
  return SchemaReader(schema, patterns).read(schema);
}

}  // namespace cofferdam::policy
