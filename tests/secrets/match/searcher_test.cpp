#include <random>

#include "base/text/encoding.hpp"
#include "secrets/known_values.hpp"
#include "support/testing.hpp"

namespace cofferdam::secrets {
namespace {

/// Long and repetitive, so that compressors do not store it as it is.
std::string text_around_value() {
  std::string text;
  for (int line = 0; line < 40; ++line) text += fmt::format("setting_{} = value {}\n", line, line * line);
  return text + awkward_value() + text;
}

std::string as_zip_entry(const std::string& text) {
  std::string header(30, '\0');
  header.replace(0, 4, "PK\x03\x04");
  header[8] = 8;
  header[26] = 4;
  return header + "name" + deflated(text, -15);
}

Result<std::vector<Match>> search_in_chunks(std::string_view stream, std::size_t size,
                                            std::optional<Coding> coding = {}) {
  Searcher searcher(matcher_for({awkward_value()}), coding);
  std::string passed;
  for (std::size_t at = 0; at < stream.size(); at += size)
    passed += TRY(searcher.feed(stream.substr(at, size)));
  passed += searcher.finish();
  if (searcher.found().empty() && passed != stream) return fail("the stream was changed");
  return searcher.found();
}

Result<std::string> decompress_whole(Coding coding, std::string_view input) {
  const auto decompressor = Decompressor::make(coding);
  std::string output;
  for (std::string_view piece; !(piece = TRY(decompressor->read(input))).empty();) output += piece;
  if (!decompressor->complete()) return fail("cut short");
  return output;
}

TEST(Searcher, FindsAValueInUndeclaredCompressedData) {
  const std::string text = text_around_value();
  const std::string gzip = deflated(text, 31);
  for (const std::string& packed :
       {gzip, deflated(text, 15), zstd_packed(text), as_zip_entry(text), to_base64(gzip),
        deflated(text + gzip, 15), deflated(to_base64(text), 31), deflated("first", 15) + gzip}) {
    ASSERT_FALSE(matcher_for({awkward_value()})->find(packed));
    for (const std::size_t size : {1, 2, 3, 7, 100, 100'000}) {
      const std::vector<Match> found = must(search_in_chunks("--boundary x\x01 H4sI " + packed + "--", size));
      ASSERT_EQ(found.size(), 1U) << size << " " << to_hex(packed.substr(0, 8));
      EXPECT_EQ(found[0].encoding, Encoding::compressed);
    }
  }
}

TEST(Searcher, LooksFourLayersOfCompressionDeep) {
  std::string packed = awkward_value();
  for (int layers = 1; layers <= 5; ++layers) {
    // The padding keeps each layer from being stored as it is, where the next one up would show it.
    packed = deflated(std::string(4096, ' ').append(packed), 31);
    EXPECT_EQ(must(search_in_chunks(packed, 100)).size(), layers <= 4 ? 1U : 0U) << layers;
  }
}

TEST(Searcher, RefusesADeclaredZstdWindowOfMoreThanEightMebibytes) {
  // RFC 8878: the magic number, no flags, the window, and a last block that holds one byte as it is.
  const auto frame = [](int eighths_more) {
    const auto window = static_cast<char>((23 - 10) << 3 | eighths_more);
    return std::string{'\x28', '\xb5', '\x2f', '\xfd', 0, window, 9, 0, 0, 'a'};
  };
  EXPECT_EQ(must(decompress_whole(Coding::zstd, frame(0))), "a");
  EXPECT_TRUE(search_in_chunks(frame(0), 100, Coding::zstd));
  EXPECT_TRUE(contains(error_of(search_in_chunks(frame(1), 100, Coding::zstd)), "too much memory"));
}

TEST(Searcher, ReadsADeclaredCodingAndRefusesAFalseOne) {
  EXPECT_EQ(must(search_in_chunks(deflated(text_around_value(), -15), 5, Coding::deflate)).size(), 1U);
  EXPECT_EQ(
      must(search_in_chunks(deflated("a", 31) + deflated(text_around_value(), 31), 5, Coding::gzip)).size(),
      1U);
  EXPECT_TRUE(contains(error_of(search_in_chunks("this is not gzip", 5, Coding::gzip)), "damaged"));
}

TEST(Searcher, PassesRandomBytesUnchanged) {
  std::mt19937 random(2);
  std::string noise(std::size_t{2} << 20, '\0');
  for (char& byte : noise) byte = static_cast<char>(random());
  EXPECT_TRUE(must(search_in_chunks(noise, 16384)).empty());
}

TEST(Searcher, RefusesABomb) {
  std::string bomb;
  const std::string frame = zstd_packed(std::string(std::size_t{8} << 20, ' '));
  for (int copy = 0; copy < 10; ++copy) bomb += frame;
  EXPECT_TRUE(contains(error_of(search_in_chunks(bomb, 16384)), "expands"));
}

TEST(Decompressor, ReadsEachCodingAndKnowsWhereItEnds) {
  const std::string text(Decompressor::max_piece * 3, 'a');
  const std::vector<std::pair<Coding, std::string>> samples = {{Coding::gzip, deflated(text, 31)},
                                                               {Coding::deflate, deflated(text, 15)},
                                                               {Coding::deflate, deflated(text, -15)},
                                                               {Coding::zstd, zstd_packed(text)}};
  for (const auto& [coding, packed] : samples) {
    EXPECT_EQ(must(decompress_whole(coding, packed)), text);
    EXPECT_FALSE(decompress_whole(coding, packed.substr(0, packed.size() - 1)));
  }
  const std::string stored_brotli = "\x0b\x02\x80hello\x03";
  EXPECT_EQ(must(decompress_whole(Coding::brotli, stored_brotli)), "hello");
  EXPECT_FALSE(decompress_whole(Coding::brotli, stored_brotli + "more"));
  EXPECT_EQ(parse_coding(" X-GZip"), Coding::gzip);
  EXPECT_FALSE(parse_coding("compress"));
}

}  // namespace
}  // namespace cofferdam::secrets
