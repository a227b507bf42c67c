#include "base/json/json.hpp"

#include <random>

#include "base/json/commented.hpp"
#include "base/json/document.hpp"
#include "base/json/fields.hpp"
#include "support/testing.hpp"

namespace cofferdam {
namespace {

Json random_json(std::mt19937& random, int depth) {
  const char* numbers[] = {"0", "-0.0", "1e400", "18446744073709551617", "0.10", "-3E-7"};
  const char* pieces[] = {"a", "\"", "\\", "\n", "\x1b", "é", "\U000E0041", "\u202E", "😀"};
  const auto text = [&] { return std::string(pieces[random() % 9]) + pieces[random() % 9]; };
  Json value;
  switch (random() % (depth > 0 ? 6 : 4)) {
    case 1:
      return random() % 2 == 0;
    case 2:
      return Json::number(numbers[random() % 6]);
    case 3:
      return text();
    case 4:
      for (auto left = random() % 4; left > 0; --left) value.push(random_json(random, depth - 1));
      return value;
    case 5:
      for (auto left = random() % 4; left > 0; --left) value.set(text(), random_json(random, depth - 1));
      return value;
    default:
      return value;
  }
}

TEST(Json, ACommentMayStandAnywhereButInAString) {
  const Json wanted = must(parse_json(R"({"a": ["\"//", "/*"], "b": 1})"));
  const char* text = "/* \"x\n*/{\"a\": /* y\n z */ [\"\\\"//\", // w\r\n\"/*\"],\n\"b\": 1} // v";
  EXPECT_EQ(must(parse_commented_json(text)), wanted);
  EXPECT_TRUE(contains(error_of(parse_commented_json("{} /*/")), "no */"));
  EXPECT_TRUE(contains(error_of(parse_commented_json(R"({"a":/-/b})")), "column 6"));
  EXPECT_EQ(parse_commented_json("/*\n*/\n?").error().line, 3U);
}

TEST(Json, EverySpellingReadsBackAsTheSameValue) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    const Json value = random_json(random, 3);
    EXPECT_EQ(json(value.dump()).dump(), value.dump());
    EXPECT_EQ(must(parse_json(value.pretty(), {.track_lines = true})).dump(), value.dump());
    EXPECT_EQ(json(value.canonical()), value);
  }
}

TEST(Json, NumbersKeepTheirTextAndCompareExactly) {
  EXPECT_EQ(json("[9007199254740993,1.50]").dump(), "[9007199254740993,1.50]");
  EXPECT_NE(json("9007199254740993"), json("9007199254740992"));
  EXPECT_EQ(json("100"), json("1.0e2"));
  EXPECT_NE(json("1"), json("true"));
  EXPECT_EQ(json(R"({"b":10,"a":0.0})").canonical(), json(R"({"a":-0,"b":1e1})").canonical());
}

TEST(Json, RefusesWhatReadersDisagreeOn) {
  EXPECT_TRUE(contains(error_of(parse_json(R"({"a":1,"\u0061":2})")), "duplicate key"));
  EXPECT_TRUE(parse_json(R"({"name":1,"Name":2})"));
  EXPECT_TRUE(
      contains(error_of(parse_json(R"({"name":1,"Name":2})", {.refuse_case_twins = true})), "only in case"));
  EXPECT_FALSE(parse_json(R"({"params":1,"param\u017f":2})", {.refuse_case_twins = true}));
  for (const char* text : {"", "{} {}", "[1,]", "NaN", "01", "\"\xff\"", R"("\ud80")", "{\"a\":1"}) {
    EXPECT_FALSE(parse_json(text)) << text;
    EXPECT_FALSE(parse_json(text, {.track_lines = true})) << text;
  }
}

TEST(Json, ALoneSurrogateIsTheReplacementCharacter) {
  for (const auto& [written, read] : {std::pair(R"("cut \ud83d")", "cut \uFFFD"),
                                      {R"("\uDE00\uD83D")", "\uFFFD\uFFFD"},
                                      {R"("\ud83d\ud83d\ude00\ude00")", "\uFFFD\U0001F600\uFFFD"},
                                      {R"("\ud83d\u0073k")", "\uFFFDsk"},
                                      {R"("\\ud83d\ude00")", "\\ud83d\uFFFD"}}) {
    EXPECT_EQ(json(written).text(), read);
  }
  EXPECT_TRUE(contains(error_of(parse_json(R"({"a\ud800":1,"a\ud801":2})")), "duplicate key"));
  EXPECT_TRUE(contains(error_of(parse_json(R"(["\ud800",])")), "column 11"));
}

TEST(Json, UsualMistakesAreNamed) {
  for (const auto& [text, cause] :
       {std::pair("[1,\n]", "remove the comma"), std::pair("{ // why\n}", "no comments"),
        std::pair("```json\n{}", "```"), std::pair("{'a': 1}", "double quotes"), std::pair("\n", "empty")}) {
    EXPECT_TRUE(contains(error_of(parse_json(text, {.track_lines = true})), cause));
  }
}

TEST(Json, NestingStopsJustPastTheLimit) {
  EXPECT_TRUE(parse_json(std::string(64, '[') + std::string(64, ']')));
  EXPECT_TRUE(contains(error_of(parse_json(std::string(65, '[') + std::string(65, ']'))), "deeper than 64"));
}

TEST(Json, IsSafeOnATerminal) {
  EXPECT_EQ(Json("\x1b\x7f\u009b\U000E0041\xff").dump(), "\"\\u001b\\u007f\\u009b\\udb40\\udc41\uFFFD\"");
}

TEST(Json, CanBeAssignedAPartOfItself) {
  Json value = json(R"({"inner":{"a":[1]}})");
  value = std::move(*value.find("inner"));
  value = value["a"];
  EXPECT_EQ(value, json("[1]"));
}

TEST(Document, HowAFileWasSavedMakesNoDifference) {
  const Scratch scratch;
  const Json expected = json(R"({"a":"é"})");
  const std::string utf16(
      "\xFF\xFE"
      "a\0=\0\"\0\xE9\0\"\0",
      12);
  for (const std::string& saved :
       {std::string("\xEF\xBB\xBF\r\n\r\na = \"é\"\r\n"), std::string("\n{\"a\": \"é\"}"), utf16}) {
    EXPECT_EQ(must(load_document(scratch.write("fïle", saved))), expected);
  }
}

TEST(Document, ErrorsNameTheFileAndTheLine) {
  const Scratch scratch;
  EXPECT_TRUE(contains(error_of(load_document(scratch.write("a.toml", "a = 1\n\nb = \u201Cx\u201D"))),
                       "a.toml:3: invalid TOML"));
  EXPECT_TRUE(contains(error_of(load_document(scratch.write("a.json", "{\n\"a\": 1,\n}"))),
                       "a.json:3: invalid JSON"));
  EXPECT_TRUE(contains(error_of(load_document(scratch.write("b.toml", "\na = \"\xE9\""))),
                       "b.toml:2: this is not UTF-8"));
  EXPECT_TRUE(contains(error_of(load_json_lines(scratch.write("c", "1\n\n{\n"))), "c:3: invalid JSON"));
  EXPECT_EQ(load_document(scratch.path("absent")).error().fault, Fault::bad_input);
}

TEST(Json, EachByteIsEscapedAlikeWhereverItStands) {
  for (int byte = 0; byte < 256; ++byte) {
    const std::string alone = Json(std::string(1, static_cast<char>(byte))).dump();
    for (std::size_t place = 0; place < 17; ++place) {
      const std::string before(place, 'a');
      const std::string after(16 - place, 'z');
      EXPECT_EQ(Json(before + static_cast<char>(byte) + after).dump(),
                '"' + before + alone.substr(1, alone.size() - 2) + after + '"');
    }
  }
}

TEST(Document, ALetterOfAnyScriptOutsideAStringIsASyntaxError) {
  for (const char* text : {"a = \uFEDF", "[rules\u048B]", "\u00E9 = 1", "a = 1 \u3042"}) {
    EXPECT_TRUE(contains(error_of(parse_toml(text)), "invalid TOML")) << text;
  }
}

TEST(Document, DeepTomlIsRefusedWithoutExhaustingTheStack) {
  std::string key = "a";
  for (int part = 0; part < 4096; ++part) key += ".a";
  EXPECT_TRUE(contains(error_of(parse_toml(key + " = 1")), "deeper than 64"));
  EXPECT_TRUE(contains(error_of(parse_toml(key + ".a = 1")), "more than 4096 dots"));
}

TEST(Fields, AnUnknownKeyComesBeforeOtherFaultsWithASuggestion) {
  const Json table = must(parse_toml("port = 0\n\nhots = \"x\""));
  Fields fields(table, "[[route]]");
  fields.required_text("host");
  fields.integer("port", 1, 65535);
  EXPECT_EQ(fields.finish().error().in_file("f").message,
            "f:3: unknown key `hots` in [[route]]; did you mean `host`?");
}

TEST(Fields, AValueOfTheWrongTypeIsNamed) {
  const Json table = must(parse_toml("read = \"/x\""));
  Fields fields(table, "[files]");
  EXPECT_TRUE(fields.texts("read").empty());
  EXPECT_TRUE(contains(error_of(fields.finish()), "`read` in [files] must be a list of strings"));
}

}  // namespace
}  // namespace cofferdam
