#include <algorithm>
#include <limits>
#include <set>

#include "alerts/incident.hpp"
#include "alerts/queue.hpp"
#include "base/json/timestamp.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "run/control/control.hpp"
#include "service/api/operations.hpp"

namespace cofferdam::service {
namespace {

constexpr std::int64_t no_bound = std::numeric_limits<std::int64_t>::max();
constexpr std::int64_t events_in_page = 1000;

/// The run that the path names, if the caller may see it.
Result<std::string> visible_run(const Exchange& exchange) {
  std::string run = exchange.parameter("run");
  const events::RunStart start = TRY(start_of_run(exchange.backend.ledger, run));
  if (exchange.caller.has(Role::overseer) || start.owner == exchange.caller.user) return run;
  return no_such("run");
}

/// In pages, so that a slow reader never holds the ledger. An empty run id takes every run.
Status stream_events(Exchange& exchange, const std::vector<std::string>& runs) {
  ledger::Query query{.kind = exchange.request.query("kind").value_or(""),
                      .after = TRY(exchange.number("after", 0, no_bound))};
  std::int64_t left = TRY(exchange.number("limit", no_bound, no_bound));
  for (auto run = runs.begin(); run != runs.end() && left > 0;) {
    query.run = *run;
    query.limit = std::min(left, events_in_page);
    const std::vector<ledger::Event> page = TRY(exchange.backend.ledger.read(query));
    std::string lines;
    for (const ledger::Event& event : page) lines += event.to_json().dump() + "\n";
    TRY(exchange.stream(json_lines_type, lines));
    if (!page.empty()) query.after = page.back().sequence;
    left -= std::ssize(page);
    if (std::ssize(page) < query.limit) ++run;
  }
  return exchange.stream(json_lines_type, "");
}

Status get_sandbox_events(Exchange& exchange) {
  const SandboxKey key = TRY(exchange.sandbox());
  return stream_events(exchange, TRY(UserStore(exchange.backend.host.state, key.user).read(key.label)).runs);
}

Status get_run_events(Exchange& exchange) {
  return stream_events(exchange, {TRY(visible_run(exchange))});
}

Status export_events(Exchange& exchange) {
  return stream_events(exchange, {""});
}

struct ListedRun {
  std::string run;
  Timestamp started;
  bool live = false;
  events::RunStart start;
  std::optional<bool> gate;
  std::optional<int> exit_code;

  void fields(Shape& shape) {
    shape.field("run", run);
    shape.field("started", started);
    shape.field("live", live);
    shape.defaulted("owner", start.owner);
    shape.defaulted("name", start.name);
    shape.field("command", start.command);
    shape.field("directory", start.directory);
    shape.field("intent", start.intent);
    shape.defaulted("gate", gate);
    shape.defaulted("exit_code", exit_code);
  }
};

/// What is malformed is left out, and the ledger says so in the service's log.
Result<std::optional<ListedRun>> describe_run(const ledger::Ledger& ledger, const std::string& run,
                                              bool live) {
  std::optional<ListedRun> listed;
  for (const std::string_view kind : {events::RunStart::kind, events::Gate::kind, events::RunEnd::kind}) {
    TRY(ledger.each({.run = run, .kind = std::string(kind), .limit = 1}, [&](const ledger::Event& event) {
      if (const auto start = event.as<events::RunStart>()) listed = ListedRun{run, event.time, live, *start};
      if (const auto gate = event.as<events::Gate>(); gate && listed) listed->gate = gate->ok;
      if (const auto end = event.as<events::RunEnd>(); end && listed) listed->exit_code = end->exit_code;
    }));
  }
  return listed;
}

/// The latest runs that the caller may see, and for an operator every live one.
Result<std::set<std::string>> runs_to_list(const Exchange& exchange, const std::vector<std::string>& live) {
  const std::int64_t limit = TRY(exchange.number("limit", 50, 1000));
  std::set<std::string> runs;
  if (exchange.caller.has(Role::overseer)) {
    runs.insert(live.begin(), live.end());
    TRY(exchange.backend.ledger.each(
        {.kind = std::string(events::RunStart::kind), .limit = limit, .newest_first = true},
        [&](const ledger::Event& start) { runs.insert(start.run); }));
    return runs;
  }
  const UserStore store(exchange.backend.host.state, exchange.caller.user);
  for (const std::string& label : TRY(store.labels())) {
    const auto record = store.read(TRY(storage::SandboxName::parse(label)));
    if (record) runs.insert(record->runs.begin(), record->runs.end());
  }
  while (std::ssize(runs) > limit) runs.erase(runs.begin());
  return runs;
}

Status list_runs(Exchange& exchange) {
  const std::vector<std::string> live = run::live_runs(exchange.backend.host);
  std::vector<ListedRun> runs;
  for (const std::string& id : TRY(runs_to_list(exchange, live))) {
    if (auto run = TRY(describe_run(exchange.backend.ledger, id, std::ranges::count(live, id) > 0)))
      runs.push_back(std::move(*run));
  }
  std::ranges::stable_sort(runs, std::greater(), [](const ListedRun& run) -> Time { return run.started; });
  return exchange.reply(200, Json::object({{"runs", encode(runs)}}));
}

Status get_report(Exchange& exchange) {
  const Reporter& reporter = exchange.backend.options.reporter;
  const std::string run = TRY(visible_run(exchange));
  const std::string format = exchange.request.query("format").value_or("json");
  if (format != "json" && format != "html") return bad_input("`format` must be json or html");
  const ledger::Ledger& ledger = exchange.backend.ledger;
  const bool with_measures = exchange.caller.has(Role::overseer);
  if (format == "json") return exchange.reply(200, TRY(reporter.as_json(ledger, run, with_measures)));
  return exchange.send(net::HttpResponse::content(200, "text/html; charset=utf-8",
                                                  TRY(reporter.as_html(ledger, run, with_measures))));
}

Status stop_run(Exchange& exchange) {
  const std::string run = TRY(visible_run(exchange));
  const std::vector<std::string> live = run::live_runs(exchange.backend.host);
  if (std::count(live.begin(), live.end(), run) == 0)
    return Failure(Error{"the run has ended", Fault::refused, EBUSY});
  TRY(run::send_control(exchange.backend.host, run,
                        run::verbs::Stop{"stopped by " + exchange.caller.describe()}));
  return exchange.send({.status = 204});
}

/// The ledger has no index of decisions, so this looks at the latest events of each kind that is judged.
Status list_denials(Exchange& exchange) {
  constexpr std::int64_t window = 2000;
  constexpr std::size_t most = 200;
  const std::int64_t after = TRY(exchange.number("after", 0, no_bound));
  const auto newest = TRY(exchange.backend.ledger.read({.limit = 1, .newest_first = true}));
  const std::int64_t head = newest.empty() ? 0 : newest.front().sequence;
  std::map<std::int64_t, Json, std::greater<>> found;
  for (const std::string_view kind :
       {events::Request::kind, events::Connection::kind, events::Dns::kind, events::Call::kind}) {
    TRY(exchange.backend.ledger.each(
        {.kind = std::string(kind), .after = after, .limit = window, .newest_first = true},
        [&](const ledger::Event& event) {
          if (event.sequence > head || event.decision() != events::Decision::deny) return;
          found.emplace(event.sequence, event.to_json());
        }));
  }
  Json denials = Json::array();
  for (auto& [sequence, denial] : found) {
    if (denials.items().size() < most) denials.push(std::move(denial));
  }
  return exchange.reply(200, Json::object({{"denials", std::move(denials)}, {"seq", head}}));
}

Status list_alerts(Exchange& exchange) {
  Json list = Json::array();
  for (const alerts::Alert& alert : TRY(alerts::Queue(exchange.backend.host.state).list()))
    list.push(alert.to_json());
  std::reverse(list.items().begin(), list.items().end());
  return exchange.reply(200, Json::object({{"alerts", std::move(list)}}));
}

Status acknowledge_alert(Exchange& exchange) {
  const alerts::Queue queue(exchange.backend.host.state);
  const auto alert = queue.find(exchange.parameter("alert"));
  if (!alert && alert.error().fault != Fault::bad_input) return Failure(alert.error());
  if (!alert || alert->id != exchange.parameter("alert")) return no_such("alert");
  const alerts::Acknowledger by{exchange.caller.describe(),
                                "the service's user " + exchange.caller.describe()};
  return exchange.reply(200, TRY(alerts::acknowledge(alert->id, by, exchange.backend.host)).to_json());
}

}  // namespace

Result<events::RunStart> start_of_run(const ledger::Ledger& ledger, const std::string& run) {
  std::optional<events::RunStart> start =
      run.empty() ? std::nullopt : TRY(ledger.last<events::RunStart>(run));
  if (!start) return no_such("run");
  return std::move(*start);
}

std::vector<Operation> record_operations() {
  const std::vector<Role> owners = {Role::user, Role::overseer};
  return {
      {"getSandboxEvents", "GET", "/v1/sandboxes/{label}/events", {Role::user}, get_sandbox_events},
      {"listRuns", "GET", "/v1/runs", owners, list_runs},
      {"getRunEvents", "GET", "/v1/runs/{run}/events", owners, get_run_events},
      {"getReport", "GET", "/v1/runs/{run}/report", owners, get_report},
      {"stopRun", "POST", "/v1/runs/{run}/stop", owners, stop_run},
      {"exportEvents", "GET", "/v1/events", {Role::overseer}, export_events},
      {"listDenials", "GET", "/v1/denials", {Role::overseer}, list_denials},
      {"listAlerts", "GET", "/v1/alerts", {Role::overseer}, list_alerts},
      {"acknowledgeAlert", "POST", "/v1/alerts/{alert}/acknowledge", {Role::overseer}, acknowledge_alert}};
}

}  // namespace cofferdam::service
