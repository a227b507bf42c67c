#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "workspace/review/memory_review.hpp"

namespace cofferdam::cli {
namespace {

workspace::MemoryReview memory_review_for(const Arguments& arguments, const Environment& host) {
  return {{host.state, arguments.get("--owner").value_or("")}, host.directory};
}

std::string memory_entry_line(const workspace::MemoryEntry& entry) {
  return fmt::format("{}  untrusted, {}  {}  from {}", entry.id, name_of(entry.label.state),
                     printable(entry.name(), 200), printable(join(entry.label.sources, ", "), 200));
}

Result<int> run_memory_list(const Arguments& arguments, const Environment& host) {
  const workspace::MemoryReview review = memory_review_for(arguments, host);
  const bool json = arguments.has("--json");
  const std::vector<workspace::MemoryEntry> entries = TRY(review.list());
  if (entries.empty()) notice("no memory is labelled untrusted");
  for (const workspace::MemoryEntry& entry : entries)
    json ? print_json(entry.to_json()) : print_line(memory_entry_line(entry));
  for (const workspace::Exposure& exposure : TRY(review.exposures())) {
    const Json fields = exposure.to_json();
    json ? print_json(fields)
         : print_line(fmt::format("exposed  {}  held {} {}: {}", printable(exposure.name),
                                  printable(exposure.secret), printable(exposure.fingerprint),
                                  fields["advice"].text()));
  }
  return exit_yes;
}

Result<int> run_memory_show(const Arguments& arguments, const Environment& host) {
  const workspace::MemoryReview review = memory_review_for(arguments, host);
  const workspace::MemoryEntry entry = TRY(review.find(*arguments.get("ID")));
  std::string patch = TRY(review.patch(entry));
  if (arguments.has("--json")) {
    print_json(entry.to_json().set("patch", patch));
    return exit_yes;
  }
  if (patch.ends_with('\n')) patch.pop_back();
  print_line(memory_entry_line(entry));
  if (!entry.label.run.empty()) print_line("written by run " + printable(entry.label.run));
  print_line(patch);
  return exit_yes;
}

void print_memory_verdict(const Arguments& arguments, const workspace::MemoryEntry& entry,
                          std::string_view verdict) {
  arguments.has("--json") ? print_json(entry.to_json().set("trust", verdict))
                          : print_line(fmt::format("{} {}", verdict, printable(entry.name(), 200)));
}

Result<int> run_memory_trust(const Arguments& arguments, const Environment& host) {
  const workspace::MemoryReview review = memory_review_for(arguments, host);
  for (const std::string& reference : arguments.all("ID")) {
    const workspace::MemoryEntry entry = TRY(review.find(reference));
    TRY(review.trust(entry));
    print_memory_verdict(arguments, entry, "trusted");
  }
  return exit_yes;
}

Result<int> run_memory_drop(const Arguments& arguments, const Environment& host) {
  const workspace::MemoryReview review = memory_review_for(arguments, host);
  for (const std::string& reference : arguments.all("ID")) {
    const workspace::MemoryEntry entry = TRY(review.find(reference));
    const std::optional<std::string> copy = TRY(review.drop(entry));
    print_memory_verdict(arguments, entry, "dropped");
    if (copy) notice("it had been edited since it was labelled; that version is at " + printable(*copy));
  }
  return exit_yes;
}

}  // namespace

Command memory_command() {
  const Parameter json{"--json", "a line of JSON for each entry"};
  const Parameter owner{"--owner", "a user of `cofferdam serve`, in place of the local user", "OWNER"};
  const std::string reference = "an id from `memory list`, its start, or the file's path";
  return {.name = "memory",
          .summary = "Review what tainted runs wrote to an agent's memory",
          .example = "cofferdam memory list",
          .subcommands = {
              {.name = "list",
               .summary = "List untrusted memory, and memory that a credential was written to",
               .example = "cofferdam memory list --json",
               .parameters = {owner, json},
               .action = run_memory_list},
              {.name = "show",
               .summary = "Show how an entry differs from its last reviewed version",
               .example = "cofferdam memory show CLAUDE.md",
               .parameters = {{"ID", reference, "", Arity::required}, owner, json},
               .action = run_memory_show},
              {.name = "trust",
               .summary = "Accept entries: later runs see them and are not tainted",
               .example = "cofferdam memory trust CLAUDE.md",
               .parameters = {{"ID", reference, "", Arity::some}, owner, json},
               .action = run_memory_trust},
              {.name = "drop",
               .summary = "Reject entries, and go back to the last reviewed version",
               .example = "cofferdam memory drop 5d41402a",
               .parameters = {{"ID", reference, "", Arity::some}, owner, json},
               .action = run_memory_drop},
          }};
}

}  // namespace cofferdam::cli
