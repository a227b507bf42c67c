#include "net/dns.hpp"

#include "base/text/encoding.hpp"
#include "support/testing.hpp"

namespace cofferdam::net {
namespace {

TEST(DnsWire, ReadsAQueryWithEdns) {
  const std::string query = *from_hex(
      "123401000001000000000001"
      "0141047465737400001c0001"
      "00002904d0000000000000");
  EXPECT_EQ(must(parse_dns_query(query)), (DnsQuestion{0x1234, "A.test", DnsType::aaaa}));
}

TEST(DnsWire, ADotOrAControlInALabelIsSpelledOut) {
  const std::string query = *from_hex(
      "000101000001000000000000"
      "03612e1b00"
      "00010001");
  const DnsQuestion question = must(parse_dns_query(query));
  EXPECT_EQ(question.name, "a\\046\\027");
  EXPECT_EQ(must(make_dns_query(question)), query);
}

TEST(DnsWire, AnAnswerReadsBack) {
  const DnsAnswer answer{{7, "a.test"}, DnsCode::ok, {"\1\2\3\4", "\5\6\7\1"}};
  const std::string message = must(make_dns_answer(answer));
  EXPECT_EQ(must(parse_dns_answer(message)).records, answer.records);
  EXPECT_FALSE(parse_dns_query(message));
  EXPECT_FALSE(make_dns_format_error(message));
  for (std::size_t size = 0; size < message.size(); ++size)
    EXPECT_FALSE(parse_dns_answer(message.substr(0, size)));
}

TEST(DnsWire, NamesHaveLimits) {
  const std::string label(63, 'a');
  const std::string longest = label + "." + label + "." + label + "." + std::string(61, 'a');
  EXPECT_TRUE(parse_dns_query(must(make_dns_query({.name = longest}))));
  EXPECT_FALSE(make_dns_query({.name = longest + "a"}));
  EXPECT_FALSE(make_dns_query({.name = label + "a"}));
  EXPECT_FALSE(make_dns_query({.name = "a..b"}));
  EXPECT_FALSE(
      parse_dns_query(*from_hex("000101000001000000000000"
                                "c00c"
                                "00010001")));
}

TEST(DnsWire, AStreamGivesWholeMessagesOnly) {
  std::string stream = dns_length_prefix("one") + "one" + dns_length_prefix("two") + "tw";
  EXPECT_EQ(take_dns_message(stream), "one");
  EXPECT_EQ(take_dns_message(stream), std::nullopt);
  stream += 'o';
  EXPECT_EQ(take_dns_message(stream), "two");
}

}  // namespace
}  // namespace cofferdam::net
