#include "secrets/match/matcher.hpp"

#include <algorithm>
#include <random>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "secrets/known_values.hpp"
#include "support/testing.hpp"

namespace cofferdam::secrets {
namespace {

std::string wrapped_at(const std::string& text, std::size_t width, std::string_view line_break) {
  std::string lines;
  for (std::size_t at = 0; at < text.size(); at += width) lines.append(text, at, width).append(line_break);
  return lines;
}

std::string each_byte_as(const std::string& text, fmt::string_view format) {
  std::string escaped;
  for (const unsigned char byte : text) escaped += fmt::format(fmt::runtime(format), byte);
  return escaped;
}

std::vector<std::string> encodings_of(const std::string& value) {
  std::vector<std::string> texts = {value,
                                    to_hex(value),
                                    each_byte_as(value, "{:02X}"),
                                    wrapped_at(to_hex(value), 60, "\n"),
                                    percent_encode(value),
                                    percent_encode(percent_encode(value)),
                                    replace_all(percent_encode(value), "%20", "+"),
                                    each_byte_as(value, "%{:02x}"),
                                    each_byte_as(value, "\\u{:04X}"),
                                    Json(value).dump(),
                                    replace_all(Json(value).dump(), "/", "\\/"),
                                    Json(Json(value).dump()).dump()};
  for (const std::string lead : {"", "u", "u:", "user:"}) {
    const std::string base64 = to_base64(lead + value + "!");
    texts.insert(texts.end(),
                 {base64, to_base64url(lead + value), percent_encode(base64), wrapped_at(base64, 76, "\n"),
                  wrapped_at(base64, 64, "\r\n"), Json(wrapped_at(base64, 20, "\r\n")).dump()});
  }
  return texts;
}

std::string scrubbed_in(const std::shared_ptr<const Matcher>& matcher,
                        const std::vector<std::string_view>& chunks) {
  Scrubber scrubber(matcher);
  std::string output;
  for (const std::string_view chunk : chunks) output += scrubber.feed(chunk);
  return output.append(scrubber.finish());
}

TEST(Matcher, FindsEveryEncodingAtEveryOffset) {
  for (const std::string& value : {awkward_value(), std::string("q7/zK+")}) {
    const auto matcher = matcher_for({value});
    for (const std::string& text : encodings_of(value)) {
      for (std::size_t offset = 0; offset < 32; ++offset) {
        ASSERT_TRUE(matcher->find(std::string(offset, '.') + text)) << offset << " " << text;
      }
    }
  }
}

TEST(Matcher, FindsNoValueThatDiffersInOneCharacter) {
  const auto matcher = matcher_for({awkward_value()});
  for (std::size_t at = 1; at + 1 < awkward_value().size(); at += 3) {
    std::string other = awkward_value();
    other[at] = '#';
    for (const std::string& text : encodings_of(other)) ASSERT_FALSE(matcher->find(text)) << text;
  }
}

TEST(Matcher, NamesTheValueAndItsEncoding) {
  const auto matcher = matcher_for({"first-value", "second/value"});
  const std::vector<Match> matches = matcher->find_all("a second%2Fvalue, " + to_hex("first-value"));
  ASSERT_EQ(matches.size(), 2U);
  EXPECT_EQ(matches[0].name, "v1");
  EXPECT_EQ(matches[0].fingerprint, fingerprint("second/value"));
  EXPECT_EQ(matches[0].encoding, Encoding::escaped);
  EXPECT_EQ(matches[1].encoding, Encoding::hex);
  EXPECT_EQ(matcher->redact("<first-value|second/value>"), "<[secret v0]|[secret v1]>");
}

TEST(Matcher, FindsWhatIsNotAsciiInJsonEscapes) {
  EXPECT_TRUE(matcher_for({"pässwört-😀"})->find(R"("p\u00e4ssw\u00f6rt-\ud83d\ude00")"));
}

TEST(Matcher, PassesOverAValueThatIsTooShort) {
  EXPECT_TRUE(matcher_for({std::string(min_watched_size - 1, 'k')})->empty());
  EXPECT_FALSE(matcher_for({std::string(min_watched_size, 'k')})->empty());
  EXPECT_FALSE(matcher_for({"abc", "long-enough"})->find("abc abc"));
}

TEST(Matcher, FindsRandomMixturesOfEscapes) {
  std::mt19937 random(1);
  for (int round = 0; round < 500; ++round) {
    std::string value(min_watched_size + random() % 60, ' ');
    for (char& byte : value) byte = static_cast<char>(' ' + random() % 95);
    std::string text(random() % 40, '%');
    for (const unsigned char byte : value) {
      const auto choice = random() % 12;
      text += fmt::format(fmt::runtime(choice == 0 ? "%{:02X}" : choice == 1 ? "\\u{:04x}" : "{:c}"), byte);
    }
    ASSERT_TRUE(matcher_for({value, "another-value-to-watch"})->find(text)) << value << " in " << text;
  }
}

TEST(Scrubber, GivesTheSameOutputWhereverTheStreamIsCut) {
  const auto matcher = matcher_for({awkward_value()});
  for (const std::string& encoded : encodings_of(awkward_value())) {
    const std::string text = "<p>" + encoded + "</p>";
    const std::string_view view = text;
    const std::string whole = scrubbed_in(matcher, {view});
    ASSERT_EQ(whole.size(), text.size());
    ASSERT_GE(std::ranges::count(whole, '*'), std::ssize(awkward_value()));
    for (std::size_t cut = 0; cut < text.size(); ++cut) {
      ASSERT_EQ(scrubbed_in(matcher, {view.substr(0, cut), view.substr(cut)}), whole) << cut << " " << text;
    }
  }
}

TEST(Scrubber, MasksAValueWhoseEndCouldStartItAgain) {
  Scrubber scrubber(matcher_for({"abcd-1234-abcd"}));
  std::string output;
  for (const char byte : std::string("= abcd-1234-abcd-x abcd-1234-abcd"))
    output += scrubber.feed({&byte, 1});
  EXPECT_EQ(output.append(scrubber.finish()), "= **************-x **************");
  EXPECT_EQ(scrubber.found().size(), 1U);
}

TEST(Scrubber, HoldsBackNoFinishedEventAndCopiesNothing) {
  Scrubber scrubber(matcher_for({"tok_0123456789"}));
  for (const std::string_view event :
       {"data: tok_\n\n", "data: dG9rXz\r\n\r\n", "{\"a\":\"tok_\"}", "line 7\n", "ok\n"}) {
    const std::string_view passed = scrubber.feed(event);
    EXPECT_EQ(passed, event);
    EXPECT_TRUE(event == "ok\n" || passed.data() == event.data());
  }
  EXPECT_EQ(scrubber.feed("and tok_01"), "and ");
  EXPECT_EQ(scrubber.feed(" no"), "tok_01 no");
}

TEST(Scrubber, HoldsBackAWrongGuessAsItDoesARightOne) {
  for (const std::string_view guess : {"tok_012", "tok_999", "%74ok_012", "%74ok_999"}) {
    EXPECT_EQ(Scrubber(matcher_for({"tok_0123456789"})).feed(guess), "") << guess;
  }
}

TEST(Scrubber, StillFindsAValueAfterLettingAShortLineGo) {
  const std::string base64 = to_base64("tok_0123456789ab");
  Scrubber scrubber(matcher_for({"tok_0123456789ab"}));
  EXPECT_EQ(scrubber.feed(base64.substr(0, 2) + "\n"), base64.substr(0, 2) + "\n");
  EXPECT_EQ(scrubber.feed(base64.substr(2) + " "), std::string(19, '*') + "g== ");
}

TEST(Scrubber, LetsOnlyTheFirstOfManyShortLinesGo) {
  const std::string lines = wrapped_at(to_hex("tok_0123456789ab"), 2, "\n");
  Scrubber scrubber(matcher_for({"tok_0123456789ab"}));
  std::string output;
  for (std::size_t at = 0; at < lines.size(); at += 3)
    output += scrubber.feed(std::string_view(lines).substr(at, 3));
  EXPECT_EQ(output.append(scrubber.finish()), "74\n" + std::string(lines.size() - 4, '*') + "\n");
}

TEST(Placeholder, DiffersEachTimeAndIsRecognised) {
  const std::string placeholder = make_placeholder("sk-");
  EXPECT_TRUE(placeholder.starts_with("sk-"));
  EXPECT_NE(placeholder, make_placeholder("sk-"));
  EXPECT_TRUE(is_placeholder(placeholder));
  EXPECT_FALSE(is_placeholder(placeholder + "-and-a-real-key"));
}

}  // namespace
}  // namespace cofferdam::secrets
