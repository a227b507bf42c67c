#include "assess/claims/trace.hpp"

#include <algorithm>
#include "assess/claims/issuer_log.hpp"
#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::cli {
namespace {

Result<int> print_trace(const Arguments& arguments, const Environment& host) {
  assess::SoughtSecret secret{arguments.get("SECRET").value_or("")};
  if (secret.name_or_fingerprint == "-") {
    if (arguments.get("--issuer-log") == "-")
      return bad_input("standard input can hold the value or the log, but not both");
    const std::string value(trim(TRY(read_text("-", 65536))));
    secret = {secrets::fingerprint(value), sha256(value)};
  }
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  const std::vector<assess::TraceRow> rows = TRY(assess::trace_secret(ledger, secret.name_or_fingerprint));
  const auto is_place = [](const assess::TraceRow& row) {
    return !std::holds_alternative<assess::TracedGap>(row);
  };
  const bool is_known = std::ranges::any_of(rows, is_place);
  std::optional<assess::IssuerAccount> issuer;
  if (const auto log = arguments.get("--issuer-log"); log && is_known)
    issuer = TRY(assess::weigh_issuer_log(*log, secret, rows, ledger));
  for (const assess::TraceRow& row : rows) {
    if (arguments.has("--json"))
      print_json(encode(row));
    else
      print_line(assess::describe_trace_row(row));
  }
  if (issuer && arguments.has("--json")) print_json(encode(*issuer));
  if (issuer && !arguments.has("--json")) print_line(issuer->describe());
  if (is_known) return exit_yes;
  // What was typed is not repeated: it may be the value itself.
  notice(
      "the ledger knows no such secret; give a name or a fingerprint, or - and the value on standard input");
  return exit_no;
}

}  // namespace

Command trace_command() {
  return {
      .name = "trace",
      .summary = "Show every run, snapshot and memory store that holds or saw a secret",
      .example = "cofferdam trace github",
      .parameters = {{"SECRET", "A name, a fingerprint, or - to read the value from standard input", "",
                      Arity::required},
                     {"--issuer-log",
                      "The issuer's log as JSON Lines, to find calls that did not pass the broker", "FILE"},
                     {"--json", "Print a line of JSON for each place"}},
      .action = print_trace};
}

}  // namespace cofferdam::cli
