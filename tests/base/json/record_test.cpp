#include "base/json/record.hpp"

#include <array>

#include "base/ipc/messages.hpp"
#include "support/testing.hpp"

namespace cofferdam {
namespace {

enum class Colour { red, green };
constexpr auto enum_names(Colour /*colour*/) {
  return std::to_array<std::string_view>({"red", "green"});
}

struct Paint {
  static constexpr std::string_view verb = "paint";
  using Reply = Done;
  Colour colour = Colour::red;
  std::uint8_t coats = 0;
  std::vector<std::string> walls;
  std::optional<Millis> drying;
  std::map<std::string, std::uint64_t> areas;
  bool glossy = false;

  void fields(Shape& shape) {
    shape.field("colour", colour);
    shape.field("coats", coats, "how often");
    shape.defaulted("walls", walls);
    shape.field("drying", drying);
    shape.sparse("areas", areas);
    shape.sparse("glossy", glossy);
  }
};

struct Scrape {
  static constexpr std::string_view verb = "scrape";
  Json others;
  void fields(Shape& shape) { shape.rest(others); }
};

using Chore = std::variant<Paint, Scrape>;

std::string decoding_fault(std::string_view text) {
  const auto chore = decode<Chore>(parse_json(text).value());
  return chore ? "" : chore.error().message;
}

TEST(Record, WritesWhatItReads) {
  for (
      const char* text :
      {R"({"verb":"paint","colour":"green","coats":2,"walls":[]})", R"({"verb":"scrape","with":[1]})",
       R"({"verb":"paint","colour":"red","coats":0,"walls":["n"],"drying":5,"areas":{"n":18446744073709551615},"glossy":true})"}) {
    EXPECT_EQ(encode(decode<Chore>(parse_json(text).value()).value()).dump(), parse_json(text)->dump());
  }
}

TEST(Record, NamesWhatDoesNotFit) {
  EXPECT_EQ(decoding_fault(R"({"verb":"sand"})"), "`verb`: \"sand\" is not one of `paint`, `scrape`");
  EXPECT_EQ(decoding_fault(R"({"verb":"paint","colour":"red"})"), "`coats` is missing");
  EXPECT_EQ(decoding_fault(R"({"verb":"paint","colour":"red","coats":256})"),
            "`coats`: 256 is not an integer from 0 to 255");
  EXPECT_EQ(decoding_fault(R"({"verb":"paint","colour":"red","coats":1,"walls":[7]})"),
            "`walls`: a string is expected, not a number");
  EXPECT_EQ(decoding_fault(R"({"verb":"paint","colour":"red","coats":1,"brush":1})"),
            "`brush` is not a known key");
  EXPECT_EQ(decoding_fault("[]"), "an object is expected, not an array");
  EXPECT_FALSE(decode<Paint>(parse_json(R"({"verb":"scrape","colour":"red","coats":1})").value()));
}

TEST(Record, DescribesItsFields) {
  const auto table = describe_fields<Paint>();
  ASSERT_EQ(table.size(), 6);
  EXPECT_EQ(table[0].type, "`red`, `green`");
  EXPECT_EQ(table[1].meaning, "how often");
  EXPECT_TRUE(table[1].required);
  EXPECT_FALSE(table[3].required);
}

TEST(Messages, KeepBytesAndRefuseWhatIsMalformed) {
  const auto [ours, theirs] = Channel::make_pair().value();
  const std::string bytes("\xff\0a", 3);
  ASSERT_TRUE(post(ours, Paint{.walls = {bytes}}));
  EXPECT_EQ(std::get<Paint>(take<Chore>(theirs).value().body).walls.at(0), bytes);

  ASSERT_TRUE(theirs.send(Json::object()));
  EXPECT_EQ(call(ours, Paint()).error().code, EBADMSG);
  ASSERT_TRUE(theirs.reply(Json(0)));
  EXPECT_EQ(call(ours, Paint()).error().code, EBADMSG);
  ASSERT_TRUE(answer(theirs, Status(refuse("wet"))));
  EXPECT_EQ(call(ours, Paint()).error().message, "wet");
}

}  // namespace
}  // namespace cofferdam
