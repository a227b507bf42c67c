#include <algorithm>
#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "run/control/control.hpp"
#include "run/control/questions.hpp"

namespace cofferdam::cli {
namespace {

using run::verbs::Refused;

// The run's own time-out for approvals ends the wait.
constexpr Millis allow_patience = std::chrono::hours(24 * 7);
constexpr std::size_t most_refusals_shown = 10;

Result<std::string> run_to_widen(const Arguments& arguments, const Environment& host) {
  const std::vector<std::string> here =
      arguments.has("--run") ? std::vector<std::string>() : run::live_runs_here(host);
  return here.size() == 1 ? here.front() : run::choose_live_run(host, arguments.get("--run"));
}

void show_offer(const Refused& offer, std::string_view label) {
  print_line(fmt::format("{}{}{}", label, offer.what,
                         offer.count > 1 ? fmt::format(" ({} times)", offer.count) : ""));
  for (const std::string& line : offer.grant) print_line("    + " + line);
  if (!offer.why_not.empty()) print_line("    not offered: " + offer.why_not);
}

/// Those of `offers` that the person picks, by their numbers.
Result<Json> pick_routes(const std::vector<Refused>& offers) {
  Json routes = Json::array();
  const std::string question =
      offers.size() == 1
          ? "Allow it? [y/N]"
          : fmt::format("Allow which? Give numbers from 1 to {}, y for the latest, a for all, or nothing:",
                        offers.size());
  const std::string typed = replace_all(lower(ask(question).value_or("")), ",", " ");
  for (const std::string_view word : split(trim(typed), ' ')) {
    if (word.empty() || word == "n" || word == "no") continue;
    const bool takes_all = word == "a" || word == "all";
    const std::int64_t number = word == "y" || word == "yes" || takes_all ? 1 : parse_int(word).value_or(0);
    if (number < 1 || std::cmp_greater(number, offers.size()))
      return bad_input("`{}` is none of those; nothing was allowed", printable(word, 40));
    for (auto at = static_cast<std::size_t>(number - 1); at < (takes_all ? offers.size() : number); ++at)
      routes.push(offers[at].route);
  }
  return routes;
}

/// Shows the latest refusals, and returns the routes for those that get a yes.
Result<Json> choose_among_refusals(const Arguments& arguments, const Environment& host,
                                   const std::string& run) {
  const std::vector<Refused> refusals = TRY(run::send_control(host, run, run::verbs::ListRefusals()));
  const bool as_json = arguments.has("--json");
  const bool takes_latest = arguments.has("--yes");
  std::vector<Refused> offers;
  for (std::size_t at = 0; at < refusals.size(); ++at) {
    const Refused& refusal = refusals[at];
    if (as_json && !takes_latest) print_json(encode(refusal));
    if (takes_latest ? !offers.empty() : at >= most_refusals_shown) continue;
    if (!refusal.route.is_null()) offers.push_back(refusal);
    if (!as_json) show_offer(refusal, refusal.route.is_null() ? "-  " : fmt::format("{}  ", offers.size()));
  }
  if (as_json && !takes_latest) return Json::array();
  if (offers.empty()) {
    notice(fmt::format("run {} was refused nothing that a route could allow", run));
    return Json::array();
  }
  if (takes_latest) return Json::array({offers.front().route});
  if (can_ask()) return pick_routes(offers);
  notice("`cofferdam allow --yes` grants the first of these, and `cofferdam allow REQUEST --yes` any other");
  return Json::array();
}

Result<std::vector<std::uint16_t>> ports_to_publish(const Arguments& arguments) {
  std::vector<std::uint16_t> ports;
  for (const std::string& word : arguments.all("--port")) {
    const std::int64_t port = parse_int(word).value_or(0);
    if (port < 1 || port > 65535)
      return bad_input("--port takes a number from 1 to 65535, not `{}`", printable(word, 40));
    ports.push_back(static_cast<std::uint16_t>(port));
  }
  return ports;
}

void show_allowed(const run::verbs::Allow& order, const run::verbs::Allowed& allowed,
                  const std::string& run) {
  for (std::size_t at = 0; at < std::min(order.ports.size(), allowed.host_ports.size()); ++at)
    print_line(fmt::format("the run's port {} is at localhost:{}", order.ports[at], allowed.host_ports[at]));
  print_line(fmt::format("allowed for run {}{}", run,
                         allowed.saved.empty() ? "" : ", and saved in " + printable(allowed.saved)));
}

Result<int> allow(const Arguments& arguments, const Environment& host) {
  run::verbs::Allow order{
      .ports = TRY(ports_to_publish(arguments)), .save = arguments.has("--save"), .by = run::user_name()};
  const std::string run = TRY(run_to_widen(arguments, host));
  const bool as_json = arguments.has("--json");
  if (arguments.has("REQUEST")) {
    // Unquoted, the method and the address come as two words.
    const Refused draft =
        TRY(run::send_control(host, run, run::verbs::DraftRoute{join(arguments.all("REQUEST"), " ")}));
    if (!as_json) show_offer(draft, "");
    if (!arguments.has("--yes") && (as_json || !can_ask()))
      return refuse("nothing was allowed; add --yes, since nobody can be asked here");
    if (!arguments.has("--yes") && !confirm("Allow it?", true)) return exit_no;
    order.routes.push(draft.route);
  } else if (order.ports.empty()) {
    order.routes = TRY(choose_among_refusals(arguments, host, run));
    const bool only_lists = !arguments.has("--yes") && (as_json || !can_ask());
    if (order.routes.items().empty()) return only_lists ? exit_yes : exit_no;
  }
  for (Json& route : order.routes.items()) {
    if (arguments.has("--private")) route.set("private", true);
  }
  const run::verbs::Allowed allowed = TRY(run::send_control(host, run, order, allow_patience));
  as_json ? print_json(encode(allowed).set("run", run).set("route", order.routes))
          : show_allowed(order, allowed, run);
  return exit_yes;
}

}  // namespace

Command allow_command() {
  return {.name = "allow",
          .summary = "Grant a live run what it was just refused, another request, or a port",
          .example = "cofferdam allow 'GET https://docs.corp.test/guide/**'",
          .parameters = {{"REQUEST", "Methods and an address; without it, choose among the latest refusals",
                          "", Arity::any},
                         {"--run", "The run, if several are live", "RUN"},
                         {"--port", "Offer this port of the run on your loopback", "PORT", Arity::any},
                         {"--private", "The host may have a private address"},
                         {"--save", "Also write it into the config, for later runs"},
                         {"--yes", "Ask nothing; without REQUEST, grant the latest refusal"},
                         {"--json", "Print JSON Lines, and prompt for nothing"}},
          .action = allow};
}

}  // namespace cofferdam::cli
