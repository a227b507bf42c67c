// The lines are a console's search, an owner and a cursor. No text is taken for the index's own syntax, and a
// run is found by the words that it holds.

#include <algorithm>

#include "ledger/events/run.hpp"
#include "ledger/runs/index.hpp"
#include "ledger/runs/index_tables.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {
namespace {

constexpr const char* fuzzed_command = "make-Test:a*b^NEAR/größe";

ledger::Ledger ledger_with_runs(const std::string& state) {
  ledger::Ledger ledger = must(ledger::Ledger::open(state));
  must(ledger.append("20260102-030405-1a2b3c",
                     events::RunStart{.command = {fuzzed_command}, .directory = "/work", .owner = "ann"}));
  return ledger;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const TempFolder state = scratch_folder();
  static const ledger::Ledger ledger = ledger_with_runs(state.path());
  static ledger::RunIndex index = must(ledger::RunIndex::open(ledger));
  std::string_view lines = as_text(data, size);
  ledger::Search search{.text = std::string(take_line(lines))};
  if (const std::string_view owner = take_line(lines); !owner.empty()) search.owner = owner;
  search.cursor = take_line(lines);

  const auto page = index.runs(search);
  const auto denials = index.denials(search);
  if (!page) require(page.error().fault == Fault::bad_input, page.error().message);
  if (!denials) require(denials.error().fault == Fault::bad_input, denials.error().message);
  if (!page) return 0;
  for (const ledger::RunAccount& account : page->items)
    require(search.owner.value_or("ann") == "ann" && account.start, "nobody is shown another's runs");
  if (search.owner || !search.cursor.empty()) return 0;
  const std::string held = ledger::indexed_words(fuzzed_command);
  const std::string sought = ledger::indexed_words(search.text);
  if (std::ranges::all_of(split(sought, ' '), [&](std::string_view word) { return held.contains(word); }))
    require(page->items.size() == 1, "a run is found by its words");
  return 0;
}

}  // namespace cofferdam::fuzz
