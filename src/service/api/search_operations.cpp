#include <algorithm>
#include <limits>
#include "alerts/queue.hpp"
#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "run/control/control.hpp"
#include "service/api/operations.hpp"
#include "service/operator/live.hpp"
#include "service/operator/overview.hpp"
#include "service/operator/records.hpp"

namespace cofferdam::service {
namespace {

constexpr std::int64_t largest_page = ledger::RunIndex::largest_page;
constexpr std::int64_t usual_denials = 200;
constexpr std::size_t longest_search_text = 500;

/// An empty value asks for nothing, as in a form.
std::optional<std::string> filter_of(const Exchange& exchange, std::string_view name) {
  const std::string value(trim(exchange.request.query(name).value_or("")));
  return value.empty() ? std::nullopt : std::optional(value);
}

Result<bool> flag_of(const Exchange& exchange, std::string_view name) {
  const std::string value = filter_of(exchange, name).value_or("false");
  if (value != "true" && value != "false") return bad_input("`{}` must be true or false", name);
  return value == "true";
}

Result<std::optional<Time>> time_of(const Exchange& exchange, std::string_view name) {
  const auto text = filter_of(exchange, name);
  if (!text) return std::nullopt;
  // The "+" of an offset arrives as a space unless it was encoded. A day alone starts at midnight, UTC.
  const auto time = parse_time(text->contains('T') ? replace_all(*text, " ", "+") : *text + "T00:00:00Z");
  if (!time)
    return bad_input("`{}` must be a day such as 2026-01-02, or a time such as 2026-01-02T03:04:05Z", name);
  return time;
}

Result<ledger::Search> search_in(const Exchange& exchange, std::int64_t usual_limit) {
  ledger::Search search{
      .owner = filter_of(exchange, "owner"),
      .campaign = filter_of(exchange, "campaign"),
      .run = filter_of(exchange, "run"),
      .since = TRY(time_of(exchange, "since")),
      .until = TRY(time_of(exchange, "until")),
      .text = filter_of(exchange, "q").value_or(""),
      .cursor = filter_of(exchange, "cursor").value_or(""),
      .limit = std::max<std::int64_t>(1, TRY(exchange.number("limit", usual_limit, largest_page)))};
  if (search.text.size() > longest_search_text)
    return bad_input("a search holds at most {} bytes", longest_search_text);
  if (search.owner == "-") search.owner = "";
  const std::string verdicts = filter_of(exchange, "verdict").value_or("");
  for (const std::string_view name : split(verdicts, ',')) {
    if (name.empty()) continue;
    const auto verdict = decode<ledger::Verdict>(trim(name));
    if (!verdict) return Failure(verdict.error().within("`verdict`"));
    search.verdicts.push_back(*verdict);
  }
  return search;
}

Json page_as_json(std::string_view name, ledger::Page<Json> page) {
  Json items = Json::array();
  items.items() = std::move(page.items);
  return Json::object(
      {{std::string(name), std::move(items)}, {"next", page.next.empty() ? Json() : Json(page.next)}});
}

Status list_runs(Exchange& exchange) {
  const Backend& backend = exchange.backend;
  ledger::Search search = TRY(search_in(exchange, 50));
  const bool is_operator = exchange.caller.has(Role::overseer);
  const bool is_plain = !exchange.request.query("cursor") && !search.owner && !search.campaign &&
                        !search.run && !search.since && !search.until && search.text.empty() &&
                        search.verdicts.empty();
  if (!is_operator && search.owner.value_or(exchange.caller.user) != exchange.caller.user)
    return exchange.reply(200, page_as_json("runs", {}));
  if (!is_operator) search.owner = exchange.caller.user;

  ledger::Page<ledger::RunAccount> found = TRY(TRY(backend.history.index())->runs(search));
  std::vector<std::string> live = run::live_runs(backend.host);
  const auto is_listed = [&](const std::string& run) {
    return std::ranges::count(found.items, run, &ledger::RunAccount::run) > 0;
  };
  for (auto run = live.rbegin(); run != live.rend() && is_operator && is_plain; ++run) {
    if (is_listed(*run)) continue;
    if (auto account = TRY(backend.history.account_of(*run))) found.items.push_back(std::move(*account));
  }
  std::erase_if(live, std::not_fn(is_listed));

  const std::map<std::string, LiveRun> said = ask_live_runs(backend.host, live);
  ledger::Page<Json> page{.next = found.next};
  for (const ledger::RunAccount& account : found.items) {
    const auto state = said.find(account.run);
    page.items.push_back(listed_run(account, state == said.end() ? nullptr : &state->second));
  }
  return exchange.reply(200, page_as_json("runs", std::move(page)));
}

/// For a client that follows them: every denied event from `after` to `head`, among the latest of each kind.
Result<ledger::Page<Json>> denials_between(const ledger::Ledger& ledger, std::int64_t after,
                                           std::int64_t head) {
  constexpr std::int64_t window = 2000;
  std::map<std::int64_t, Json, std::greater<>> found;
  for (const std::string_view kind :
       {events::Request::kind, events::Connection::kind, events::Dns::kind, events::Call::kind}) {
    TRY(ledger.each({.kind = std::string(kind),
                     .after = after,
                     .limit = window,
                     .newest_first = true,
                     .before = head + 1},
                    [&](const ledger::Event& event) {
                      if (event.decision() == events::Decision::deny)
                        found.emplace(event.sequence, event.to_json());
                    }));
  }
  ledger::Page<Json> page;
  for (auto& [sequence, denial] : found) {
    if (std::ssize(page.items) < usual_denials) page.items.push_back(std::move(denial));
  }
  return page;
}

Status list_denials(Exchange& exchange) {
  const Backend& backend = exchange.backend;
  ledger::Search search = TRY(search_in(exchange, usual_denials));
  search.few_of_each_run = TRY(flag_of(exchange, "few"));
  const std::int64_t head = TRY(latest_sequence(backend.ledger, ""));
  const std::int64_t after = TRY(exchange.number("after", 0, std::numeric_limits<std::int64_t>::max()));
  ledger::Page<Json> page = TRY(exchange.request.query("after") ? denials_between(backend.ledger, after, head)
                                                                : find_denials(backend.history, search));
  return exchange.reply(200, page_as_json("denials", std::move(page)).set("seq", head));
}

Status list_alerts(Exchange& exchange) {
  ledger::Search search = TRY(search_in(exchange, largest_page));
  if (!exchange.request.query("limit")) search.limit = std::numeric_limits<std::int64_t>::max();
  alerts::Listing listing = TRY(alerts::Queue(exchange.backend.host.state).survey());
  if (TRY(flag_of(exchange, "open")))
    std::erase_if(listing.alerts,
                  [](const alerts::Alert& alert) { return alert.acknowledged || alert.is_test(); });
  Json damaged = Json::array();
  for (const Error& damage : listing.damaged) damaged.push(damage.message);
  ledger::Page<Json> page = TRY(find_alerts(exchange.backend.history, std::move(listing.alerts), search));
  return exchange.reply(200, page_as_json("alerts", std::move(page)).set("damaged", std::move(damaged)));
}

Status list_questions(Exchange& exchange) {
  const Backend& backend = exchange.backend;
  const ledger::Search search = TRY(search_in(exchange, 50));
  return exchange.reply(200,
                        page_as_json("questions", TRY(find_questions(backend.history, backend.ledger,
                                                                     run::live_runs(backend.host), search))));
}

Status list_campaigns(Exchange& exchange) {
  return exchange.reply(
      200, Json::object({{"campaigns", encode(TRY(TRY(exchange.backend.history.index())->campaigns()))}}));
}

Status get_overview(Exchange& exchange) {
  const Backend& backend = exchange.backend;
  return exchange.reply(200, overview_for(exchange.caller, backend.history, backend.ledger, backend.host));
}

}  // namespace

std::vector<Operation> search_operations() {
  return {{"getOverview", "GET", "/v1/overview", {}, get_overview},
          {"listRuns", "GET", "/v1/runs", {Role::user, Role::overseer}, list_runs},
          {"listDenials", "GET", "/v1/denials", {Role::overseer}, list_denials},
          {"listAlerts", "GET", "/v1/alerts", {Role::overseer}, list_alerts},
          {"listQuestions", "GET", "/v1/questions", {Role::approver}, list_questions},
          {"listCampaigns", "GET", "/v1/campaigns", {Role::overseer}, list_campaigns}};
}

}  // namespace cofferdam::service
