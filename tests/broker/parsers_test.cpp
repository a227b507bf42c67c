#include "base/text/text.hpp"
#include "broker/inspect/filter.hpp"
#include "broker/inspect/git.hpp"
#include "broker/inspect/graphql.hpp"
#include "broker/terms/limits.hpp"
#include "broker/upstream/address.hpp"
#include "support/testing.hpp"

namespace cofferdam::broker {
namespace {

TEST(AddressClassifier, KnowsEverySpelling) {
  const auto expect_all = [](AddressClass kind, std::initializer_list<const char*> texts) {
    for (const char* text : texts) EXPECT_EQ(classify_address(text), kind) << text;
  };
  expect_all(AddressClass::loopback,
             {"127.0.0.1", "0.0.0.0", "0", "127.1", "2130706433", "0x7f.1", "0177.0.0.1", "::1",
              "::", "::ffff:127.0.0.1", "::127.0.0.1", "64:ff9b::7f00:1", "2002:7f00:1::"});
  expect_all(AddressClass::metadata,
             {"169.254.169.254", "2852039166", "::ffff:a9fe:a9fe", "64:ff9b::a9fe:a9fe", "fd00:ec2::254",
              "100.100.100.200", "168.63.129.16"});
  expect_all(AddressClass::link_local, {"169.254.0.1", "fe80::1", "febf::1"});
  expect_all(AddressClass::private_network, {"10.0.0.1", "172.16.0.0", "172.31.255.255", "192.168.1.1",
                                             "100.64.0.1", "fd12::1", "::ffff:10.0.0.1"});
  expect_all(AddressClass::reserved, {"224.0.0.1", "255.255.255.255", "ff02::1", "64:ff9b:1::1", "2001::1"});
  expect_all(AddressClass::global,
             {"203.0.113.7", "172.32.0.1", "172.15.255.255", "2001:db8::1", "64:ff9b::cb00:7107"});
  EXPECT_EQ(classify_address("api.test"), std::nullopt);
}

std::string push_line(char from, char to, std::string_view rest) {
  return fmt::format("{:04x}{} {} {}", 86 + rest.size(), std::string(40, from), std::string(40, to), rest);
}

TEST(GitPush, ReadsEachCommandAndWaitsForTheirEnd) {
  const std::string body =
      push_line('0', 'a', std::string("refs/heads/new") + '\0' + "report-status side-band-64k") +
      push_line('a', 'b', "refs/heads/main\n") + push_line('a', '0', "refs/tags/v1") + "0000";
  for (std::size_t size = 0; size < body.size(); ++size)
    EXPECT_FALSE(must(parse_push_commands(body.substr(0, size))));
  const PushCommands commands = *must(parse_push_commands(body + "PACK"));
  std::string seen;
  for (const RefUpdate& update : commands.updates) seen += fmt::format("{} {};", update.action, update.ref);
  EXPECT_EQ(seen, "create refs/heads/new;update refs/heads/main;delete refs/tags/v1;");
  EXPECT_TRUE(commands.wants_report && commands.wants_side_band);
}

TEST(GitPush, RefusesWhatAServerCouldReadOtherwise) {
  for (const char* ref : {"refs/heads/agent/../main", "refs/heads//a", "HEAD", "refs/heads/a b",
                          "refs/heads/a\nb", "refs/heads/a.lock"}) {
    EXPECT_FALSE(parse_push_commands(push_line('a', 'b', ref) + "0000")) << ref;
  }
  EXPECT_TRUE(contains(
      error_of(parse_push_commands(push_line('a', 'b', std::string("refs/heads/a") + '\0' + "push-options") +
                                   "0000")),
      "options"));
  EXPECT_TRUE(contains(error_of(parse_push_commands("000dpush-cert0000")), "signed"));
  for (const char* body : {"0001", "0004", "zzzz"}) EXPECT_FALSE(parse_push_commands(body)) << body;
  std::string many;
  while (many.size() <= limits::git_commands_size) many += push_line('a', 'b', "refs/heads/a");
  EXPECT_TRUE(contains(error_of(parse_push_commands(many + "0000")), "more than"));
}

std::string graphql_summary(std::string_view document) {
  const auto fields = top_level_fields(document);
  if (!fields) return fields.error().message;
  std::string summary;
  for (const GraphqlField& field : *fields) summary += fmt::format("{}.{} ", field.operation, field.name);
  return summary;
}

TEST(Graphql, SeesThroughAliasesFragmentsStringsAndComments) {
  EXPECT_EQ(graphql_summary("{ safe: real(a: {b: [1.5e-3]}) @skip(if: $c) { inner } }"), "query.real ");
  EXPECT_EQ(
      graphql_summary(
          "mutation M($a: [Int!] = [1]) @d { ... on T { a } ... @x { b } ...F } fragment F on T { c ...G } "
          "fragment G on T { d ...F } subscription { e }"),
      "mutation.a mutation.b mutation.c mutation.d subscription.e ");
  EXPECT_EQ(graphql_summary(R"x({ a(s: "\") } \\") b(s: """ ") } """) # c })x"
                            "\r\n d }"),
            "query.a query.b query.d ");
}

TEST(Graphql, RefusesWhatItCannotBeSureOf) {
  for (const char* document :
       {"", "{", "{ }", "{ a(]) }", "{ ...Missing }", "type T { a }", "{ a(b: 1 b: 2) }", "{ a(b: 1c: 2) }",
        "query($a: T = $a) { b }", "{ a # x\r b \n }", "{ a # x\u2028 b \n }",
        R"({ a(s: """ \""" ) b(s: """) })", "{ a(s: \"x\n\") }",
        "{ ...F } fragment F on T { a } fragment F on T { b }", "{ ...F } fragment F on T { ...F }"}) {
    EXPECT_FALSE(top_level_fields(document)) << document;
  }
  const auto nested = [](std::size_t depth) {
    return "{ " + replace_all(std::string(depth, '.'), ".", "... { ") + "a" + std::string(depth + 1, '}');
  };
  EXPECT_TRUE(top_level_fields(nested(limits::graphql_depth - 1)));
  EXPECT_TRUE(contains(graphql_summary(nested(limits::graphql_depth)), "nested"));
  std::string wide = "{";
  for (std::size_t count = 0; count <= limits::graphql_fields; ++count) wide += fmt::format(" f{}", count);
  EXPECT_TRUE(contains(graphql_summary(wide + "}"), "more than 256"));
}

TEST(WebSocketFrames, PassUnchangedHoweverTheyAreCutAndRefuseExtensions) {
  const Vault vault;
  const auto filter = make_frame_filter([&] { return make_scrub_filter(vault, {}); });
  const std::string frames =
      std::string("\x01\x82maskab") + "\x89\x01p" + "\x80\x7e\x01\x01" + std::string(257, 'x');
  std::string passed;
  for (const char byte : frames) {
    std::string piece(1, byte);
    ASSERT_TRUE(filter->pass(piece, false));
    passed += piece;
  }
  EXPECT_EQ(passed, frames);
  std::string compressed = "\xc1\x01x";
  EXPECT_EQ(filter->pass(compressed, false).error().code, "bad_frame");
}

}  // namespace
}  // namespace cofferdam::broker
