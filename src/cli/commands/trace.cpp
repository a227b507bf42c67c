#include "assess/claims/trace.hpp"

#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::cli {
namespace {

Result<int> print_trace(const Arguments& arguments, const Environment& host) {
  std::string secret = arguments.get("SECRET").value_or("");
  if (secret == "-") secret = secrets::fingerprint(trim(TRY(read_text("-", 65536))));
  const ledger::Ledger ledger = TRY(ledger::Ledger::open(host.state));
  const std::vector<assess::TraceRow> rows = TRY(assess::trace_secret(ledger, secret));
  for (const assess::TraceRow& row : rows) {
    if (arguments.has("--json"))
      print_json(encode(row));
    else
      print_line(assess::describe_trace_row(row));
  }
  if (!rows.empty()) return exit_yes;
  // What was typed is not repeated: it may be the value itself.
  notice(
      "the ledger knows no such secret; give a name or a fingerprint, or - and the value on standard input");
  return exit_no;
}

}  // namespace

Command trace_command() {
  return {.name = "trace",
          .summary = "Show every run, snapshot and memory store that holds or saw a secret",
          .example = "cofferdam trace github",
          .parameters = {{"SECRET", "A name, a fingerprint, or - to read the value from standard input", "",
                          Arity::required},
                         {"--json", "Print a line of JSON for each place"}},
          .action = print_trace};
}

}  // namespace cofferdam::cli
