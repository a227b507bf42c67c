#include "policy/pattern/pattern.hpp"

#include <re2/re2.h>

#include "policy/rules_support.hpp"

namespace cofferdam::policy {
namespace {

Result<PatternPtr> compile_alone(const std::string& regex, Extent extent = Extent::whole) {
  return PatternCompiler().compile(regex, extent);
}

bool takes(const std::string& regex, std::string_view text) {
  return must(compile_alone(regex))->matches(text);
}

std::string random_regex(RandomRules& random, int depth) {
  if (depth == 0)
    return random.pick({"a", "b", " ", ".", "[ab]", "[^a]", "\\w", "\\W", "^", "$", "\\b", "\\B", ""});
  const std::string left = random_regex(random, depth - 1);
  const std::string right =
      random_regex(random, static_cast<int>(random.below(static_cast<std::size_t>(depth))));
  return random.pick({left + right, left + right, "(" + left + "|" + right + ")",
                      "(" + left + ")" + random.pick({"*", "+", "?", "{2}", "{0,2}", "{2,}", "*?", "{0}"})});
}

TEST(Pattern, AgreesWithRe2OnRandomExpressions) {
  std::vector<std::string> texts = {""};
  for (std::size_t index = 0; texts[index].size() < 4; ++index) {
    for (const char letter : {'a', 'b', ' '}) texts.push_back(texts[index] + letter);
  }
  RandomRules random(1);
  for (int round = 0; round < 400; ++round) {
    const std::string regex = random_regex(random, 4);
    const RE2 peer(regex);
    const PatternPtr whole = must(compile_alone(regex));
    const PatternPtr anywhere = must(compile_alone(regex, Extent::anywhere));
    const Pattern mirror(regex, Extent::anywhere, anywhere->automaton().reversed());
    for (const std::string& text : texts) {
      ASSERT_EQ(whole->matches(text), RE2::FullMatch(text, peer)) << regex << " on '" << text << "'";
      ASSERT_EQ(anywhere->matches(text), RE2::PartialMatch(text, peer)) << regex << " in '" << text << "'";
      ASSERT_EQ(mirror.matches(std::string(text.rbegin(), text.rend())), anywhere->matches(text)) << regex;
    }
  }
}

TEST(Pattern, ReadsCharactersAndNotBytes) {
  EXPECT_TRUE(takes(".", "\U0001F600"));
  EXPECT_TRUE(takes(R"(\ud83d\ude00\u{1F600}\xe9)", "\U0001F600\U0001F600é"));
  EXPECT_TRUE(takes(R"(\p{Letter}\p{Script=Greek}\P{L})", "éπ1"));
  EXPECT_FALSE(takes(R"(\p{Lu})", "é"));
  EXPECT_FALSE(takes(R"(\d)", "\u0663"));
  EXPECT_TRUE(takes(R"(a\0[\b]\cJ)", std::string("a\0\b\n", 4)));
}

TEST(Pattern, ANewlineEndsNothing) {
  EXPECT_FALSE(must(compile_alone("^a$", Extent::anywhere))->matches("a\n"));
  EXPECT_FALSE(must(compile_alone("^a$", Extent::anywhere))->matches("b\na"));
  EXPECT_FALSE(takes("a.", "a\n"));
  EXPECT_TRUE(takes("(?s)a.", "a\n"));
}

TEST(Pattern, IgnoringCaseAppliesBeforeANegation) {
  EXPECT_TRUE(takes("(?i)a[b-c]", "AC"));
  EXPECT_FALSE(takes("(?i)[^a]", "A"));
}

TEST(Pattern, RefusesWhatIsNotRegularOrIsAmbiguous) {
  for (const char* regex : {R"((a)\1)",
                            R"(\k<a>)",
                            "(?=a)",
                            "(?<!a)b",
                            "(?>a)",
                            "a++",
                            "a**",
                            "a{,3}",
                            "a{3,2}",
                            "(a",
                            "a)",
                            "[a",
                            "[z-a]",
                            R"([\d-z])",
                            "[[:alpha:]]",
                            R"(\A)",
                            R"(\p{Klingon})",
                            R"(\u12)",
                            R"(\u{110000})",
                            "\\",
                            "a(?i)"}) {
    EXPECT_TRUE(contains(error_of(compile_alone(regex)), "at character")) << regex;
  }
}

TEST(Pattern, TakesLinearTimeOnWhatStallsABacktracker) {
  const std::string text = std::string(100'000, 'a') + "!";
  for (const char* regex : {"(a+)+", "(a|aa)*", "(a*)*b", "(.*a){12}"}) EXPECT_FALSE(takes(regex, text));
}

TEST(Pattern, MatchesWhenTheTableWouldExplode) {
  EXPECT_TRUE(takes("[ab]*a[ab]{30}", "bba" + std::string(30, 'b')));
  EXPECT_FALSE(takes("[ab]*a[ab]{30}", "bab" + std::string(30, 'b')));
}

TEST(Pattern, EachLimitHolds) {
  EXPECT_TRUE(compile_alone("a{10000}"));
  EXPECT_TRUE(contains(error_of(compile_alone("a{10001}")), "over 10000"));
  EXPECT_TRUE(contains(error_of(compile_alone("(a{10000}){5}")), "more than 50000 states"));
  EXPECT_TRUE(contains(error_of(compile_alone("(((){9999}){9999}){9999}")), "states"));
  EXPECT_TRUE(compile_alone(std::string(max_regex_size, 'a')));
  EXPECT_TRUE(contains(error_of(compile_alone(std::string(max_regex_size + 1, 'a'))), "longer than"));
  const auto nested = [](std::size_t depth) { return std::string(depth, '(') + std::string(depth, ')'); };
  EXPECT_TRUE(compile_alone(nested(max_regex_depth)));
  EXPECT_TRUE(contains(error_of(compile_alone(nested(max_regex_depth + 1))), "deeper"));
}

TEST(Pattern, ThePatternsOfAPolicyShareALimit) {
  PatternCompiler compiler(100);
  EXPECT_TRUE(compiler.compile("a{60}", Extent::whole));
  EXPECT_TRUE(compiler.compile("a{60}", Extent::whole));
  EXPECT_TRUE(contains(error_of(compiler.compile("b{60}", Extent::whole)), "together"));
}

TEST(Pattern, EscapedTextTakesOnlyItself) {
  const std::string text = R"(a.*\[x]{2}(?|^$)+)";
  EXPECT_TRUE(takes(escape_regex(text), text));
  EXPECT_EQ(Glob::parse(escape_glob(text)).pieces, std::vector{text});
}

}  // namespace
}  // namespace cofferdam::policy
