#include "ledger/runs/index.hpp"

#include <algorithm>
#include <random>

#include "ledger/events/network.hpp"
#include "ledger/runs/run_record.hpp"
#include "support/testing.hpp"

namespace cofferdam::ledger {
namespace {

struct MadeRun {
  std::string id;
  std::string owner;
  std::string campaign;
  std::string word;
  bool tries = false;
  Time time;

  [[nodiscard]] std::vector<Event> events() const {
    std::vector<Event> all = {
        {id, events::RunStart{.command = {"echo", word}, .owner = owner, .tags = {campaign}}, time},
        {id, events::Gate{.ok = true}, time}};
    if (tries) all.emplace_back(id, events::Dns{.name = "out.test"}, time);
    all.emplace_back(id, events::RunEnd(), time);
    return all;
  }
};

class Index : public testing::Test {
 protected:
  std::vector<std::string> all_pages(Search search) {
    std::vector<std::string> ids;
    do {
      const Page<RunAccount> page = must(index.runs(search));
      for (const RunAccount& run : page.items) ids.push_back(run.run);
      search.cursor = page.next;
    } while (!search.cursor.empty());
    return ids;
  }

  Scratch scratch;
  Ledger ledger = must(Ledger::open(scratch.host.state));
  RunIndex index = must(RunIndex::open(ledger));
};

TEST_F(Index, AnyMixOfFiltersGivesWhatAPlainSearchGives) {
  std::mt19937 random(7);
  const auto one_of = [&](const std::vector<std::string>& texts) { return texts[random() % texts.size()]; };
  const std::vector<std::string> owners = {"", "ann", "anna"};
  const std::vector<std::string> campaigns = {"", "spring", "spring \"2\""};
  const std::vector<std::string> words = {"Zürich", "x*y\"z", "qz", "NOT"};
  std::vector<MadeRun> runs;
  for (int number = 0; number < 150; ++number) {
    runs.push_back({fmt::format("r{}", number), one_of(owners), one_of(campaigns), one_of(words),
                    random() % 4 == 0, from_millis(1000 + number / 3)});
    must(ledger.append(runs.back().events()));
    if (number % 40 == 0) must(index.catch_up());
  }
  std::ranges::reverse(runs);
  for (int round = 0; round < 150; ++round) {
    Search search{.limit = 7};
    if (random() % 2 == 0) search.owner = one_of(owners);
    if (random() % 2 == 0) search.campaign = one_of(campaigns);
    if (random() % 2 == 0) search.text = one_of(words);
    if (random() % 2 == 0) search.verdicts = {Verdict::attempted, Verdict::canary};
    if (random() % 2 == 0) search.since = from_millis(1010);
    if (random() % 2 == 0) search.until = from_millis(1040);
    std::vector<std::string> wanted;
    for (const MadeRun& run : runs) {
      if (search.owner.value_or(run.owner) == run.owner &&
          search.campaign.value_or(run.campaign) == run.campaign && run.word.contains(search.text) &&
          (search.verdicts.empty() || run.tries) && run.time >= search.since.value_or(Time()) &&
          run.time < search.until.value_or(now())) {
        wanted.push_back(run.id);
      }
    }
    EXPECT_EQ(all_pages(search), wanted) << round;
  }
}

TEST_F(Index, ALiveRunsVerdictAndItsCampaignsTallyFollowItsEvents) {
  const std::vector<Event> events = MadeRun{.id = "a", .campaign = "c", .tries = true}.events();
  must(ledger.append({events[0], events[1]}));
  EXPECT_EQ(all_pages({.verdicts = {Verdict::unfinished}}).size(), 1U);
  must(ledger.append({events[2], events[3]}));
  EXPECT_EQ(all_pages({.verdicts = {Verdict::unfinished}}).size(), 0U);
  EXPECT_EQ(all_pages({.text = "OUT.te", .with_denials = true}).size(), 1U);
  EXPECT_EQ(encode(must(index.campaigns()).at(0).verdicts), json(R"({"attempted": 1})"));
}

TEST_F(Index, ANoisyRunDoesNotHideAnothersDenials) {
  must(ledger.append(MadeRun{.id = "quiet", .owner = "ann", .tries = true, .time = from_millis(1)}.events()));
  must(ledger.append({{"noisy", events::RunStart()}, {"noisy", events::Gate{.ok = true}}}));
  for (int number = 0; number < 200; ++number)
    must(ledger.append("noisy", events::Dns{fmt::format("{}.test", number / 2)}));
  const Page<Denial> page = must(index.denials({.few_of_each_run = true}));
  ASSERT_EQ(page.items.size(), 6U);
  EXPECT_EQ(page.items.front().count, 2);
  EXPECT_EQ(page.items.back().run, "quiet");
  EXPECT_EQ(must(index.denials({.owner = "ann", .verdicts = {Verdict::attempted}})).items.size(), 1U);
  EXPECT_EQ(must(index.denials({.verdicts = {Verdict::canary}})).items.size(), 0U);
  EXPECT_EQ(must(index.denials({.text = "99.test"})).items.size(), 1U);
}

TEST_F(Index, AGapBreaksTheRunThatWasLiveAndADoctoredIndexConvincesNoReport) {
  for (const char* id : {"before", "cut", "after"})
    must(ledger.append(MadeRun{.id = id, .tries = true}.events()));
  must(must(Database::open(ledger.path())).run("DELETE FROM events WHERE run = 'cut' AND kind = 'dns'"));
  EXPECT_EQ(all_pages({.verdicts = {Verdict::broken}}), std::vector<std::string>{"cut"});
  EXPECT_EQ(must(index.chain_fault()), "event 7 is missing");
  must(must(Database::open(ledger.path() + "-index")).run("UPDATE progress SET fault = ''"));
  EXPECT_EQ(must(read_run_record(ledger, "cut")).account.verdict(), Verdict::broken);
}

TEST(IndexFile, IsMadeAgainIfItIsDamagedOrAnotherLedgers) {
  const Scratch scratch;
  const std::string path = ledger_path(scratch.host.state);
  const auto only_run_after = [&](const std::string& id) {
    Ledger ledger = must(Ledger::open(scratch.host.state));
    if (!id.empty()) must(ledger.append(MadeRun{.id = id}.events()));
    const Page<RunAccount> page = must(must(RunIndex::open(ledger)).runs({}));
    return page.items.size() == 1 ? page.items[0].run : "";
  };
  EXPECT_EQ(only_run_after("first"), "first");
  for (const char* ending : {"", "-wal", "-shm", "-head"}) must(remove_tree(path + ending));
  EXPECT_EQ(only_run_after("second"), "second");
  must(remove_tree(path + "-index-wal"));
  must(write_file(path + "-index", std::string(5000, 'x')));
  EXPECT_EQ(only_run_after(""), "second");
}

}  // namespace
}  // namespace cofferdam::ledger
