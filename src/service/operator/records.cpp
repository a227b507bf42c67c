#include "service/operator/records.hpp"

#include <algorithm>
#include <limits>
#include "authority/approvals/approvals.hpp"
#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"

namespace cofferdam::service {
namespace {

constexpr std::int64_t questions_read_at_once = 200;

std::string describe_attempt(const ledger::Denial& denial) {
  const Json& event = denial.event;
  const std::string& query = event["query"].text();
  if (event["method"].is_string())
    return fmt::format("{} {}{}{}", event["method"].text(), event["host"].text(), event["path"].text(),
                       query.empty() ? "" : "?" + query);
  if (event["kind"].text() == "dns") return fmt::format("look up {} {}", denial.target, event["type"].text());
  if (event["tool"].is_string())
    return event["tool"].text() + " " + (event["arguments"].is_null() ? "" : event["arguments"].dump());
  return std::string(trim(event["protocol"].text() + " " + denial.target));
}

/// Sorts as the alerts do.
std::string cursor_of(const alerts::Alert& alert) {
  return format_time(alert.time) + "-" + alert.id;
}

using Answers = std::map<std::string, authority::Answer>;

Result<Answers> answers_in(const ledger::Ledger& ledger, const std::string& run) {
  Answers answers;
  TRY(ledger.each({.run = run, .kind = std::string(events::ApprovalAnswered::kind)},
                  [&](const ledger::Event& event) {
                    if (const auto answer = event.as<events::ApprovalAnswered>())
                      answers[answer->id] = {answer->approved, answer->by};
                  }));
  return answers;
}

std::string describe_answer_given(const authority::Answer& answer) {
  if (!answer.is_deliberate()) return answer.describe();
  return fmt::format("{} said {}", answer.by, answer.approved ? "yes" : "no");
}

/// Nothing if it is malformed, or was only counted.
std::optional<Json> past_question(const ledger::Event& event, const Answers& answers, bool is_live) {
  if (!event.as<events::ApprovalAsked>()) return std::nullopt;
  const auto question = decode<authority::Question>(event.fields(), {.ignore_unknown = true});
  if (!question) return std::nullopt;
  Json item = event.to_json();
  item.set("lines", authority::describe_question(*question));
  const auto found = answers.find(question->id);
  if (found == answers.end())
    return item.set("outcome", is_live ? "waiting" : "unanswered").set("answer", "");
  const authority::Answer& answer = found->second;
  const char* const no = answer.is_deliberate() ? "denied" : "unanswered";
  return item.set("outcome", answer.approved ? "approved" : no).set("answer", describe_answer_given(answer));
}

}  // namespace

Result<ledger::Page<Json>> find_denials(History& history, const ledger::Search& search) {
  const ledger::Page<ledger::Denial> found = TRY(TRY(history.index())->denials(search));
  ledger::Page<Json> page{.next = found.next};
  std::map<std::string, std::optional<ledger::RunAccount>> runs;
  for (const ledger::Denial& denial : found.items) {
    if (!runs.contains(denial.run)) runs[denial.run] = TRY(history.account_of(denial.run));
    const std::optional<ledger::RunAccount>& account = runs[denial.run];
    page.items.push_back(Origin::of(account)
                             .added_to(denial.event)
                             .set("attempt", describe_attempt(denial))
                             .set("count", denial.count)
                             .set("last", format_time(denial.last))
                             .set("run_denials", account ? account->denials : denial.count));
  }
  return page;
}

Result<ledger::Page<Json>> find_alerts(History& history, std::vector<alerts::Alert> alerts,
                                       const ledger::Search& search) {
  if (!search.cursor.empty() && !parse_time(search.cursor.substr(0, search.cursor.rfind('-'))))
    return bad_input("`{}` is not the cursor of a page", printable(search.cursor, 40));
  std::ranges::sort(alerts, std::greater(), [](const alerts::Alert& alert) {
    return std::pair<Time, std::string_view>(alert.time, alert.id);
  });
  Sieve sieve(history, search);
  ledger::Page<Json> page;
  std::string last;
  for (const alerts::Alert& alert : alerts) {
    std::string place = cursor_of(alert);
    if (!search.cursor.empty() && place >= search.cursor) continue;
    const auto origin = TRY(sieve.take(
        alert.run, alert.time,
        join({alert.id, alert.cause, alert.summary, alert.acknowledged_by, alert.describe_failures()}, " ")));
    if (!origin) continue;
    if (std::ssize(page.items) == search.limit) {
      page.next = last;
      break;
    }
    page.items.push_back(origin->added_to(alert.to_json()));
    last = std::move(place);
  }
  return page;
}

Result<ledger::Page<Json>> find_questions(History& history, const ledger::Ledger& ledger,
                                          const std::vector<std::string>& live,
                                          const ledger::Search& search) {
  const auto cursor =
      search.cursor.empty() ? std::numeric_limits<std::int64_t>::max() : parse_int(search.cursor);
  if (!cursor) return bad_input("`{}` is not the cursor of a page", printable(search.cursor, 40));
  ledger::Query query{.run = search.run.value_or(""),
                      .kind = std::string(events::ApprovalAsked::kind),
                      .limit = questions_read_at_once,
                      .newest_first = true,
                      .before = *cursor};
  Sieve sieve(history, search);
  std::map<std::string, Answers> answers;
  ledger::Page<Json> page;
  for (std::int64_t searched = 0; searched < most_questions_searched; searched += questions_read_at_once) {
    const std::vector<ledger::Event> asked = TRY(ledger.read(query));
    for (const ledger::Event& event : asked) {
      if (!answers.contains(event.run)) answers[event.run] = TRY(answers_in(ledger, event.run));
      const auto item = past_question(event, answers[event.run], std::ranges::count(live, event.run) > 0);
      const Json& shown = item ? *item : event.fields();
      const std::string text = join({shown["id"].text(), join(shown["lines"].texts(), " "),
                                     shown["outcome"].text(), shown["answer"].text()},
                                    " ");
      const auto origin = TRY(sieve.take(event.run, event.time, text));
      if (item && origin) {
        if (std::ssize(page.items) == search.limit)
          return ledger::Page<Json>{std::move(page.items), std::to_string(query.before)};
        page.items.push_back(origin->added_to(*item));
      }
      query.before = event.sequence;
    }
    if (std::ssize(asked) < questions_read_at_once) return page;
  }
  page.next = std::to_string(query.before);
  return page;
}

Result<std::optional<std::string>> why_question_is_closed(const ledger::Ledger& ledger,
                                                          const std::string& run, const std::string& id) {
  const Answers answers = TRY(answers_in(ledger, run));
  const auto found = answers.find(id);
  if (found == answers.end()) return std::nullopt;
  return describe_answer_given(found->second);
}

}  // namespace cofferdam::service
