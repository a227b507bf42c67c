#include "base/text/text.hpp"

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/word_list.hpp"
#include "support/testing.hpp"

namespace cofferdam {
namespace {

TEST(Text, UntrustedTextCannotMoveTheCursorHideOrBecomeMarkup) {
  EXPECT_EQ(printable("a\x1b[2J\r\n\u202Eé\xc0\x80"), "a\\x1b[2J\\x0d\\n\\u{202e}é\\xc0\\x80");
  EXPECT_EQ(printable("abcdef", 3), "abc...");
  EXPECT_EQ(html_escape("<a b='c'>\"&"), "&lt;a b=&#39;c&#39;&gt;&quot;&amp;");
  EXPECT_EQ(shell_quote({"ls", "", "it's $x"}), "ls '' 'it'\\''s $x'");
}

TEST(Text, OnlyAWholeWordIsListed) {
  for (const char* word : {"ab", "a", "c"}) EXPECT_TRUE(lists_word("ab a  c", word)) << word;
  for (const char* word : {"b", "", "ab a", " "}) EXPECT_FALSE(lists_word("ab a  c", word)) << word;
}

TEST(Text, DurationsAndSizes) {
  EXPECT_EQ(must(parse_duration("1h30m")), Millis(5'400'000));
  EXPECT_EQ(must(parse_duration("0.5 s")), Millis(500));
  EXPECT_EQ(format_duration(Millis(5'400'001)), "1h30m1ms");
  EXPECT_EQ(must(parse_size("1.5GiB")), 1536U << 20);
  EXPECT_EQ(must(parse_size("512")), 512U);
  for (const char* bad : {"", "5", "-1s", "1w", "s", "99999999d"}) EXPECT_FALSE(parse_duration(bad)) << bad;
  for (const char* bad : {"", "M", "-1M", "1X", "1Mx", "9999999T"}) EXPECT_FALSE(parse_size(bad)) << bad;
}

TEST(Clock, TimesReadBack) {
  EXPECT_EQ(format_time(from_millis(1'767'323'045'678)), "2026-01-02T03:04:05.678Z");
  EXPECT_EQ(parse_time("2026-01-02T05:04:05.678+02:00"), from_millis(1'767'323'045'678));
  EXPECT_EQ(parse_time("2026-01-02 03:04:05.678000+00:00"), from_millis(1'767'323'045'678));
  EXPECT_FALSE(parse_time("2026-01-02T03:04:05"));
}

TEST(Encoding, RoundTripsAndRefusesDamage) {
  for (std::size_t size = 0; size < 8; ++size) {
    const std::string bytes = std::string("\xfb\xff\0a%\x7f\x80", 7).substr(0, size);
    EXPECT_EQ(from_base64(to_base64(bytes)), bytes);
    EXPECT_EQ(from_base64(to_base64url(bytes)), bytes);
    EXPECT_EQ(from_hex(to_hex(bytes)), bytes);
    EXPECT_EQ(percent_decode(percent_encode(bytes)), bytes);
  }
  EXPECT_FALSE(from_base64("a") || from_base64("ab cd") || from_hex("abc") || from_hex("zz") ||
               percent_decode("%4"));
  EXPECT_EQ(sha256_hex("abc").substr(0, 16), "ba7816bf8f01cfea");
}

TEST(Path, IsWithinGoesByWholeNames) {
  EXPECT_EQ(normalise_path("/a//b/./../c/"), "/a/c");
  EXPECT_EQ(normalise_path("/../a"), "/a");
  EXPECT_TRUE(is_within("/a/b", "/a") && is_within("/a", "/a") && is_within("/a", "/"));
  EXPECT_FALSE(is_within("/ab", "/a"));
}

}  // namespace
}  // namespace cofferdam
