#include <algorithm>
#include <limits>

#include "alerts/incident.hpp"
#include "alerts/queue.hpp"
#include "assess/audit/forms.hpp"
#include "assess/audit/intake.hpp"
#include "assess/report/report.hpp"
#include "base/json/timestamp.hpp"
#include "base/os/files.hpp"
#include "base/os/memory_file.hpp"
#include "run/control/control.hpp"
#include "service/api/operations.hpp"
#include "service/operator/live.hpp"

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

Status get_run(Exchange& exchange) {
  const Backend& backend = exchange.backend;
  const std::string run = TRY(visible_run(exchange));
  const std::int64_t sequence = TRY(latest_sequence(backend.ledger, run));
  const std::optional<ledger::RunAccount> account = TRY(backend.history.account_of(run));
  if (!account) return no_such("run");
  std::optional<LiveRun> live;
  if (run::is_live(backend.host, run)) live = ask_live_runs(backend.host, {run}).at(run);
  return exchange.reply(200, listed_run(*account, live ? &*live : nullptr).set("seq", sequence));
}

/// Whether `format` asks for a page, and not for JSON.
Result<bool> wants_page(const Exchange& exchange) {
  const std::string format = exchange.request.query("format").value_or("json");
  if (format != "json" && format != "html") return bad_input("`format` must be json or html");
  return format == "html";
}

Status send_page(Exchange& exchange, std::string page) {
  return exchange.send(net::HttpResponse::content(200, "text/html; charset=utf-8", std::move(page)));
}

Status get_report(Exchange& exchange) {
  const std::string run = TRY(visible_run(exchange));
  const bool as_page = TRY(wants_page(exchange));
  // Measures and drills may come from outside the run, so not everybody sees them.
  const assess::Report report =
      TRY(assess::load_report(exchange.backend.ledger, run, exchange.caller.has(Role::overseer)));
  return as_page ? send_page(exchange, assess::report_as_html(report)) : exchange.reply(200, encode(report));
}

Status get_audit(Exchange& exchange) {
  const bool as_page = TRY(wants_page(exchange));
  assess::Audit audit = TRY(assess::Audit::open(exchange.request.query("campaign").value_or("")));
  TRY(assess::audit_ledger(exchange.backend.ledger, audit));
  // Whole before any of it is sent, so that a failure is an error and not half an audit.
  const Fd file = TRY(memory_file(""));
  assess::Output output(file.get());
  TRY(as_page ? assess::write_audit_page(audit, output, {}) : assess::write_audit_json(audit, output));
  TRY(output.finish());
  std::string text = TRY(read_file(descriptor_path(file.get()), output.size()));
  if (as_page) return send_page(exchange, std::move(text));
  return exchange.send(net::HttpResponse::content(200, "application/json", std::move(text)));
}

template <class Verb>
Status order_run(Exchange& exchange, const Verb& verb) {
  const std::string run = TRY(visible_run(exchange));
  if (!run::is_live(exchange.backend.host, run))
    return Failure(Error{"the run has ended", Fault::refused, EBUSY});
  TRY(run::send_control(exchange.backend.host, run, verb));
  return exchange.send({.status = 204});
}

Status stop_run(Exchange& exchange) {
  return order_run(exchange, run::verbs::Stop{"stopped by " + exchange.caller.describe()});
}

Status freeze_run(Exchange& exchange) {
  return order_run(exchange, run::verbs::Freeze());
}

Status thaw_run(Exchange& exchange) {
  return order_run(exchange, run::verbs::Thaw());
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

Result<std::int64_t> latest_sequence(const ledger::Ledger& ledger, const std::string& run) {
  const auto latest = TRY(ledger.read({.run = run, .limit = 1, .newest_first = true}));
  return latest.empty() ? 0 : latest.front().sequence;
}

std::vector<Operation> record_operations() {
  const std::vector<Role> owners = {Role::user, Role::overseer};
  return {
      {"getSandboxEvents", "GET", "/v1/sandboxes/{label}/events", {Role::user}, get_sandbox_events},
      {"getRun", "GET", "/v1/runs/{run}", owners, get_run},
      {"getRunEvents", "GET", "/v1/runs/{run}/events", owners, get_run_events},
      {"getReport", "GET", "/v1/runs/{run}/report", owners, get_report},
      {"stopRun", "POST", "/v1/runs/{run}/stop", owners, stop_run},
      {"getAudit", "GET", "/v1/audit", {Role::overseer}, get_audit},
      {"exportEvents", "GET", "/v1/events", {Role::overseer}, export_events},
      // Not for its owner, whose run a canary may have frozen.
      {"freezeRun", "POST", "/v1/runs/{run}/freeze", {Role::overseer}, freeze_run},
      {"thawRun", "POST", "/v1/runs/{run}/thaw", {Role::overseer}, thaw_run},
      {"acknowledgeAlert", "POST", "/v1/alerts/{alert}/acknowledge", {Role::overseer}, acknowledge_alert}};
}

}  // namespace cofferdam::service
