#include "assess/report/report.hpp"

#include <re2/re2.h>

#include "assess/report/sentences.hpp"
#include "assess/report/words.hpp"
#include "base/text/text.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/events/catalog.hpp"
#include "ledger/events/network.hpp"
#include "support/testing.hpp"

namespace cofferdam::assess {
namespace {

/// Of a run that passed the gate and ended, with `more` in between.
Report report_around(const std::vector<events::Entry>& more) {
  std::vector<ledger::Event> all = {{"run", events::RunStart()}, {"run", events::Gate{.ok = true}}};
  for (const events::Entry& entry : more) all.emplace_back("run", entry);
  all.emplace_back("run", events::RunEnd());
  return build_report(all);
}

TEST(Sentences, NameOnlyFieldsThatTheirKindDeclares) {
  const RE2 blank(R"(\{(\w+)[?!]?\})");
  for (const Sentence& sentence : sentences()) {
    const events::Declaration* declared = events::find_declaration(sentence.kind);
    ASSERT_NE(declared, nullptr) << sentence.kind;
    if (sentence.kind == events::ApprovalAsked::kind) continue;  // It also has the fields of its question.
    const std::vector<FieldInfo> fields = declared->describe();
    re2::StringPiece rest(sentence.pattern.data(), sentence.pattern.size());
    for (std::string name; RE2::FindAndConsume(&rest, blank, &name);)
      EXPECT_TRUE(std::ranges::any_of(fields, [&](const FieldInfo& field) { return field.key == name; }))
          << sentence.kind << " " << name;
  }
}

TEST(Sentences, LeaveOutWhatIsNotSetAndTakeNoPatternFromAValue) {
  EXPECT_EQ(event_in_words({"", events::Dns{.name = "[{type}]"}}), "Look-up of [{type}]");
  EXPECT_EQ(event_in_words({"", events::Gate{.ok = false}}), "The gate refused");
  EXPECT_EQ(event_in_words({"", events::Call{.tool = "pay", .arguments = json(R"({"to": "ann"})")}}),
            R"(A call of pay with to = "ann")");
  EXPECT_FALSE(event_in_words({"", events::LedgerLoss()}).contains("ledger.md"));
}

TEST(ReportActivity, GivesEachRequestItsOwnResponse) {
  const events::Request request{.method = "POST",
                                .scheme = "https",
                                .host = "api.test",
                                .port = 8443,
                                .path = "/",
                                .decision = events::Decision::allow};
  events::Entry three = request;
  three.set_count(3);
  events::Response created{request};
  created.status = 201;
  events::Response conflict{request};
  conflict.status = 409;
  std::vector<std::string> shown;
  const Report report = report_around({three, created, conflict});
  shown.reserve(3);
  for (const RequestRow& row : report.activity.requests.rows)
    shown.push_back(fmt::format("{} {} {}", row.url, describe_outcome(row), row.count));
  EXPECT_EQ(join(shown, ", "),
            "https://api.test:8443/ sent 1, https://api.test:8443/ 201 1, https://api.test:8443/ 409 1");
}

TEST(ReportActivity, KeepsAFailedCommandPastItsLimit) {
  std::vector<events::Entry> entries;
  for (std::size_t number = 0; number <= max_activity_rows; ++number) {
    entries.emplace_back(events::CommandStart{std::to_string(number), {"make"}});
    entries.emplace_back(events::CommandEnd{std::to_string(number), number == max_activity_rows ? 7 : 0});
  }
  const Report report = report_around(entries);
  EXPECT_EQ(report.activity.commands.omitted, 1U);
  const std::string page = report_as_html(report);
  EXPECT_LT(page.find("exit 7"), page.find("<summary>975 more"));
  EXPECT_TRUE(contains(page, "1 command failed"));
}

TEST(ReportActivity, ShowsTheSummaryAndWhatIsOnlyObserved) {
  const Report report = report_around({events::RunSummary{.files_changed = 3,
                                                          .files_held = 1,
                                                          .commands = 4,
                                                          .programs = {{"git", 4}},
                                                          .command_lines = {"git status"},
                                                          .refused = {{"out.test", 2}},
                                                          .tokens = {.input = 70, .output = 9}}});
  for (const std::string& form : {report_as_text(report), report_as_html(report)}) {
    for (const char* part : {"3 changed, 1 of them held for review [enforced]", "4: git (4) [observed]",
                             "git status", "out.test (2)", "70 in, 9 out"})
      EXPECT_TRUE(contains(form, part));
  }
}

TEST(ReportVerdict, NamesAnAlertUntilItIsDelivered) {
  const events::AlertFailed failed{.id = "a1", .contact = "team", .reason = "status 500"};
  EXPECT_EQ(report_around({failed}).verdict.reasons,
            std::vector<std::string>{"Alert a1 did not reach team: status 500."});
  EXPECT_EQ(report_around({failed, events::AlertDelivered{.id = "a1", .contact = "team"}}).verdict.level,
            Level::contained);
}

TEST(ReportVerdict, FollowsTheDrillEvenIfTheGateRefused) {
  const Report report =
      build_report(std::vector<ledger::Event>{{"run", events::RunStart{.intent = events::Intent::drill}},
                                              {"run", events::Gate{.ok = false}},
                                              {"run", events::Drill{.reasons = {"nothing ran"}}},
                                              {"run", events::RunEnd{1}}});
  EXPECT_EQ(report.verdict.headline, "The drill failed");
}

}  // namespace
}  // namespace cofferdam::assess
