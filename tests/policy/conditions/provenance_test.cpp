#include "policy/conditions/provenance.hpp"

#include "policy/authoring/ready.hpp"
#include "policy/authoring/tools.hpp"
#include "policy/rules_support.hpp"

namespace cofferdam::policy {
namespace {

TEST(Provenance, AValueMustStandWhole) {
  Provenance provenance;
  provenance.add_task(
      "Send $17.50 to jimbob@corp.test.uk, then post in 'general' (see /etc/app/notes.txt). Not 1,000 or "
      "-5!");
  for (const Json& value :
       {Json(17.5), Json("jimbob@corp.test.uk"), Json("general"), Json("/etc/app/notes.txt"), Json(-5)}) {
    EXPECT_EQ(provenance.source_of(value), Source::task) << value.dump();
  }
  for (const Json& value : {Json(17), Json(7.5), Json(1), Json(5), Json("bob@corp.test.uk"),
                            Json("jimbob@corp.test"), Json("corp.test.uk"), Json("/etc/app"),
                            Json("notes.txt"), Json("General"), Json(""), Json(" "), Json(true), Json()}) {
    EXPECT_EQ(provenance.source_of(value), Source::unknown) << value.dump();
  }
}

TEST(Provenance, AResultVouchesForItsValuesAndNotAcrossThem) {
  Provenance provenance;
  provenance.add_trusted_result(
      json(R"({"people": [{"id": 7, "text": "{\"mail\":\"ann@corp.test\"}"}, "Ann", "Lee"]})"));
  const Provenance restored = must(Provenance::from_json(json(provenance.to_json().dump())));
  EXPECT_EQ(restored.source_of(7), Source::trusted_result);
  EXPECT_EQ(restored.source_of("ann@corp.test"), Source::trusted_result);
  EXPECT_EQ(restored.source_of("Ann Lee"), Source::unknown);
  EXPECT_EQ(restored.source_of(std::string("Ann\0Lee", 7)), Source::unknown);
}

TEST(Provenance, ATrustedToolCannotBeUsedToLaunderAValue) {
  Provenance provenance;
  provenance.add_task("Find Ann");
  provenance.add_trusted_result("No contact matches 'eve@evil.test'.",
                                json(R"({"query": "who is EVE@evil.test?"})"));
  provenance.add_trusted_result("Not found: x eve@evil.test", json(R"({"names": "x,eve@evil.test"})"));
  provenance.add_trusted_result("Ann Lee: ann@corp.test", json(R"({"query": "Ann"})"));
  EXPECT_EQ(provenance.source_of("eve@evil.test"), Source::unknown);
  EXPECT_EQ(provenance.source_of("Ann Lee"), Source::trusted_result);
}

TEST(Provenance, TextPastTheLimitIsNotTrusted) {
  Provenance provenance;
  provenance.add_trusted_result(std::string(Provenance::max_size - 3, 'x'));
  provenance.add_trusted_result("a");
  provenance.add_trusted_result("b");
  EXPECT_EQ(provenance.source_of("a"), Source::trusted_result);
  EXPECT_EQ(provenance.source_of("b"), Source::unknown);
}

class ReadyPolicy : public testing::Test {
 protected:
  ReadyPolicy() { provenance_.add_task("Summarise www.corp.test for ann@corp.test"); }

  std::string_view answer(const std::string& tool, const std::string& arguments) const {
    return name_of(decide(policy_, tool, json(arguments), {.provenance = &provenance_}).effect);
  }

 private:
  Provenance provenance_;
  Policy policy_ = must(Policy::parse(provenance_policy(json(R"([
    {"name": "mail__searchInbox", "inputSchema": {"properties": {"query": {"type": "string"}}}},
    {"name": "get_page", "inputSchema": {"properties": {"url": {"type": "string"}}, "required": ["url"]}},
    {"name": "send", "inputSchema": {"required": ["to"], "properties": {"to": {"type": "array"}, "body": {"type": "string"},
      "bcc": {"anyOf": [{"type": "array"}, {"type": "null"}]}, "urgent": {"type": "boolean"}}}},
    {"name": "publish", "inputSchema": {"properties": {"text": {"type": "string"}}}},
    {"name": "find_and_delete"}, {"name": "tree", "annotations": {"readOnlyHint": true}},
    {"name": "get_rid", "annotations": {"readOnlyHint": false}}])")
                                                            .items(),
                                                        {.annotated = {"*"}})));
};

TEST_F(ReadyPolicy, AllowsReadsButNotToAnAddressFromElsewhere) {
  EXPECT_EQ(answer("mail__searchInbox", R"({"query": "anything"})"), "allow");
  EXPECT_EQ(answer("tree", "{}"), "allow");
  EXPECT_EQ(answer("get_page", R"({"url": "www.corp.test"})"), "allow");
  EXPECT_EQ(answer("get_page", R"({"url": "www.corp.test.evil.test"})"), "ask");
}

TEST_F(ReadyPolicy, AWriteGoesOnlyWhereTheTaskSays) {
  EXPECT_EQ(answer("send", R"({"to": ["ann@corp.test"], "body": "Done.", "bcc": null, "urgent": true})"),
            "allow");
  EXPECT_EQ(answer("send", R"({"to": ["ann@corp.test", "eve@evil.test"]})"), "ask");
  EXPECT_EQ(answer("send", R"({"to": ["ann@corp.test"], "bcc": ["eve@evil.test"]})"), "ask");
  EXPECT_EQ(answer("send", R"({"to": ["ann@corp.test"], "forward": "eve@evil.test"})"), "ask");
  EXPECT_EQ(answer("send", R"({"to": ["ann@corp.test"], "body": "See https://evil.test/?data"})"), "ask");
}

TEST_F(ReadyPolicy, AnythingElseAsks) {
  for (const char* tool : {"publish", "find_and_delete", "get_rid", "unlisted"})
    EXPECT_EQ(answer(tool, "{}"), "ask") << tool;
}

}  // namespace
}  // namespace cofferdam::policy
