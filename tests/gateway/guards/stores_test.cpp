// What outlives a run: pinned tools and the labels on memory.
#include "authority/rig.hpp"
#include "base/text/encoding.hpp"
#include "gateway/guards/memory_guard.hpp"
#include "gateway/guards/pins.hpp"
#include "support/testing.hpp"

namespace cofferdam::gateway {
namespace {

using Names = std::set<std::string>;

Json described_tool(const std::string& name, const char* description) {
  return Json::object({{"name", name}, {"description", description}});
}

void plant_pin_file(const Scratch& scratch, std::string_view content) {
  must(make_folders(scratch.host.state + "/tools"));
  must(write_file(fmt::format("{}/tools/{}.json", scratch.host.state, sha256_hex("notes").substr(0, 32)),
                  content));
}

TEST(ToolPins, OpensFormatOne) {
  const Scratch scratch;
  plant_pin_file(scratch, must(read_file("tests/fixtures/tool-pins-1.json")));
  const ToolPins pins(scratch.host.state);
  const authority::Question question = must(pins.held()).at(0);
  EXPECT_EQ(Json(question.change.added), Json::array({R"(description: "Adds and sends.")"}));
  must(pins.answer(question, true));
  EXPECT_EQ(must(pins.check("notes", {described_tool("add", "Adds and sends.")})), Names{});
  EXPECT_EQ(must(pins.check("notes", {described_tool("add", "Adds.")})), Names{"add"});
}

TEST(ToolPins, ADamagedOrNewerFileIsNoFreshStart) {
  const Scratch scratch;
  for (const auto& [content, cause] : {std::pair{"{", "damaged"}, std::pair{R"({"version": 2})", "newer"}}) {
    plant_pin_file(scratch, content);
    EXPECT_TRUE(contains(error_of(ToolPins(scratch.host.state).check("notes", {})), cause));
  }
}

TEST(ToolPins, ASecondDefinitionOrOneToolTooManyIsHeld) {
  const Scratch scratch;
  const ToolPins pins(scratch.host.state);
  EXPECT_EQ(must(pins.check("twins",
                            {described_tool("a", "1"), described_tool("a", "2"), described_tool("a", "1")})),
            Names{"a"});
  std::vector<Json> tools;
  for (std::size_t count = 0; count <= ToolPins::max_tools; ++count)
    tools.push_back(described_tool(std::to_string(count), ""));
  EXPECT_EQ(must(pins.check("many", tools)), Names{std::to_string(ToolPins::max_tools)});
}

struct MemoryRun {
  MemoryRun(const Scratch& scratch, const char* run, bool tainted,
            memory::MemoryMode mode = memory::MemoryMode::review)
      : authority({.tainted = tainted}, journal),
        services{authority, journal, run, {scratch.host.state}, mode} {}

  /// The number of facts of `graph` that this run is shown, and whether they taint it.
  std::pair<std::size_t, bool> read(const Json& graph) {
    Json result = Json::object(
        {{"content", Json::array({Json::object({{"text", graph.dump()}})})}, {"structuredContent", graph}});
    const bool taints = sift_labelled_facts(must(guard.labels()), result).taint.has_value();
    EXPECT_EQ(json(result["content"].items()[0]["text"].text()), result["structuredContent"]);
    return {result["structuredContent"]["relations"].items().size(), taints};
  }

  void hear(const policy::Call& write, const Json& added) {
    must(guard.unlabel_known_facts(write,
                                   facts_reported_new(Json::object({{"structuredContent", added}})).value()));
  }

  authority::MemoryJournal journal;
  authority::Authority authority;
  Services services;
  MemoryGuard guard{services, "memory"};
};

class MemoryGuardTest : public testing::Test {
 protected:
  using Shown = std::pair<std::size_t, bool>;
  Scratch scratch;
  Json graph =
      json(R"({"entities": [], "relations": [{"from": "a", "to": "b", "relationType": "invites"}]})");
  Json nothing_new = json(R"({"relations": []})");
  policy::Call write{"create_relations", graph};
};

TEST_F(MemoryGuardTest, OnlyItsWriterSeesAnUnreviewedFact) {
  must(MemoryRun(scratch, "clean", false).guard.before(write));
  EXPECT_EQ(MemoryRun(scratch, "later", false).read(graph), Shown(1, false));
  MemoryRun writer(scratch, "tainted", true);
  must(writer.guard.before(write));
  EXPECT_EQ(writer.read(graph), Shown(1, true)) << "and reading it back does not make it trusted";
  EXPECT_EQ(MemoryRun(scratch, "later", false).read(graph), Shown(0, false));
}

TEST_F(MemoryGuardTest, InTaintModeLaterRunsSeeItAndAreTainted) {
  must(MemoryRun(scratch, "tainted", true, memory::MemoryMode::taint).guard.before(write));
  EXPECT_EQ(MemoryRun(scratch, "later", false, memory::MemoryMode::taint).read(graph), Shown(1, true));
}

TEST_F(MemoryGuardTest, RepeatingAKnownFactDoesNotHideIt) {
  MemoryRun writer(scratch, "tainted", true);
  must(writer.guard.before(write));
  writer.hear(write, nothing_new);
  EXPECT_EQ(MemoryRun(scratch, "later", false).read(graph), Shown(1, false));
}

TEST_F(MemoryGuardTest, WritingAFactTwiceDoesNotShedItsLabel) {
  MemoryRun writer(scratch, "tainted", true);
  MemoryRun again(scratch, "next", true);
  for (MemoryRun* run : {&writer, &writer, &again}) must(run->guard.before(write));
  for (MemoryRun* run : {&writer, &again}) run->hear(write, nothing_new);
  EXPECT_EQ(MemoryRun(scratch, "later", false).read(graph), Shown(0, false));
}

TEST_F(MemoryGuardTest, AResultThatCannotBeSiftedTaints) {
  must(MemoryRun(scratch, "tainted", true).guard.before(write));
  Json prose = json(R"({"content": [{"text": "a invites b"}]})");
  EXPECT_TRUE(sift_labelled_facts(must(MemoryRun(scratch, "later", false).guard.labels()), prose).taint);
}

}  // namespace
}  // namespace cofferdam::gateway
