#include "policy/conditions/schema_form.hpp"

#include "base/json/document.hpp"
#include "policy/rules_support.hpp"

namespace cofferdam::policy {
namespace {

Result<ConditionPtr> schema_alone(const Json& schema) {
  PatternCompiler patterns;
  return read_schema(schema, patterns);
}

bool passes_schema(std::string_view schema, std::string_view value) {
  return holds(*must(schema_alone(json(schema))), json(value));
}

TEST(Schema, AgreesWithTheOfficialSuite) {
  const std::string folder = "../shared/data/json-schema-suite/";
  if (!is_folder(folder)) GTEST_SKIP() << "the suite is not beside the checkout";
  std::size_t cases = 0;
  std::size_t refused = 0;
  for (const FolderEntry& entry : must(list_folder(folder))) {
    if (!entry.name.ends_with(".json")) continue;
    const Json groups = must(load_document(folder + entry.name));
    for (const Json& group : groups.items()) {
      const Result<ConditionPtr> condition = schema_alone(group["schema"]);
      if (!condition) {
        EXPECT_TRUE(contains(condition.error().message, "`unevaluatedProperties` is not supported"));
        ++refused;
        continue;
      }
      for (const Json& test : group["tests"].items()) {
        EXPECT_EQ(holds(**condition, test["data"]), test["valid"].is_true())
            << group["description"].text() << ": " << test["description"].text();
        ++cases;
      }
    }
  }
  EXPECT_GT(cases, 500U);
  std::printf("%zu cases; %zu groups refused\n", cases, refused);
}

TEST(Schema, NumbersAreExact) {
  EXPECT_FALSE(passes_schema(R"({"maximum": 9007199254740992})", "9007199254740993"));
  EXPECT_FALSE(passes_schema(R"({"const": 9007199254740992})", "9007199254740993"));
  EXPECT_FALSE(passes_schema(R"({"maximum": 1500})", "1500.0000000000000000001"));
  EXPECT_FALSE(passes_schema(R"({"minimum": 0})", "-1e-350"));
  EXPECT_TRUE(passes_schema(R"({"multipleOf": 0.01})", "19.99"));
  EXPECT_FALSE(passes_schema(R"({"multipleOf": 3})", "1e300"));
  EXPECT_TRUE(passes_schema(R"({"type": "integer", "const": 100})", "1.0e2"));
  EXPECT_FALSE(passes_schema(R"({"type": "integer"})", "1e-1"));
  EXPECT_FALSE(passes_schema(R"({"uniqueItems": true})", "[1.0, 10e-1]"));
}

TEST(Schema, DecimalsOfAnySizeCompare) {
  EXPECT_LT(compare_numbers(Json::number("1e400"), Json::number("1e99999999999999999999999")), 0);
  EXPECT_EQ(compare_numbers(Json::number("-0.0"), Json::number("0e5")), 0);
  EXPECT_EQ(Decimal::parse("-12.50e-3").plain(), "-0.0125");
}

TEST(Schema, AKeywordThatWouldBeIgnoredIsRefused) {
  EXPECT_TRUE(contains(error_of(schema_alone(json(R"({"properties": {"a": {"maxLenght": 1}}})"))),
                       "did you mean `maxLength`"));
  for (const char* schema :
       {R"({"minContains": 2})", R"({"dependentRequired": {}})", R"({"unevaluatedItems": false})",
        R"({"$id": "x"})", R"({"$defs": {"unused": {"nope": 1}}})", R"({"then": {"nope": 1}})"}) {
    EXPECT_TRUE(contains(error_of(schema_alone(json(schema))), "is not supported")) << schema;
  }
  EXPECT_TRUE(passes_schema(R"({"title": "x", "format": "email", "default": 1})", R"("no address")"));
}

TEST(Schema, AMalformedKeywordIsRefused) {
  for (const char* schema :
       {R"({"type": "text"})", R"({"maximum": "5"})", R"({"maxLength": -1})", R"({"minItems": 1.5})",
        R"({"enum": 1})", R"({"items": [{}]})", R"({"anyOf": []})", R"({"required": "a"})",
        R"({"required": [1]})", R"({"pattern": 1})", R"({"multipleOf": 0})", R"({"exclusiveMinimum": true})",
        R"({"properties": []})", R"({"uniqueItems": 1})", "null"}) {
    EXPECT_FALSE(schema_alone(json(schema))) << schema;
  }
}

TEST(Schema, ReferencesStayInsideAndDoNotLoop) {
  EXPECT_FALSE(passes_schema(R"({"$defs": {"a/b": {"type": "string"}}, "$ref": "#/$defs/a~1b"})", "1"));
  EXPECT_TRUE(contains(error_of(schema_alone(json(R"({"items": {"$ref": "#"}})"))), "refers to itself"));
  EXPECT_TRUE(contains(error_of(schema_alone(json(R"({"$ref": "https://x.test/s"})"))), "into this schema"));
  EXPECT_TRUE(contains(error_of(schema_alone(json(R"({"$ref": "#/$defs/none"})"))), "points at nothing"));
}

/// Each definition refers `fan_out` times to the next.
std::string chained_definitions(int length, int fan_out) {
  std::string definitions;
  for (int link = 0; link < length; ++link) {
    const std::string next = fmt::format(R"({{"$ref": "#/$defs/{}"}})", link + 1);
    definitions +=
        fmt::format(R"("{}": {}, )", link, fan_out == 1 ? next : R"({"anyOf": [)" + next + "," + next + "]}");
  }
  return fmt::format(R"("schema": {{"$defs": {{{}"{}": {{"minimum": 1}}}}, "$ref": "#/$defs/0"}})",
                     definitions, length);
}

TEST(Schema, DefinitionsThatWereReadBeforeCountTowardsTheDepth) {
  const auto chain = [](int length) {
    std::string definitions = R"("0": {"minimum": 1})";
    for (int link = 1; link <= length; ++link)
      definitions += fmt::format(R"(, "{}": {{"items": {{"$ref": "#/$defs/{}"}}}})", link, link - 1);
    return try_rules(rule_for_t("allow", R"("schema": {"$defs": {)" + definitions + "}}"));
  };
  EXPECT_TRUE(chain(63));
  EXPECT_TRUE(contains(error_of(chain(64)), "deeper than 128"));
}

TEST(Schema, EachLimitHolds) {
  EXPECT_TRUE(try_rules(rule_for_t("allow", chained_definitions(16, 2))));
  EXPECT_TRUE(contains(error_of(try_rules(rule_for_t("allow", chained_definitions(17, 2)))),
                       "more than 200000 conditions"));
  EXPECT_TRUE(try_rules(rule_for_t("allow", chained_definitions(126, 1))));
  EXPECT_TRUE(
      contains(error_of(try_rules(rule_for_t("allow", chained_definitions(127, 1)))), "deeper than 128"));
  const auto with_number = [](const char* key, const std::string& text) {
    return schema_alone(Json::object({{key, Json::number(text)}}));
  };
  EXPECT_TRUE(with_number("const", std::string(100, '1')));
  EXPECT_FALSE(with_number("const", std::string(101, '1')));
  EXPECT_TRUE(with_number("minimum", "1e-400"));
  EXPECT_FALSE(with_number("minimum", "1e-401"));
  EXPECT_TRUE(with_number("multipleOf", std::string(18, '9')));
  EXPECT_FALSE(with_number("multipleOf", std::string(19, '9')));
}

}  // namespace
}  // namespace cofferdam::policy
