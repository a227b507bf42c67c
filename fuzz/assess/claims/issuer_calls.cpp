// The input is an issuer's log. With an empty ledger, every call in it counts as made outside.

#include "assess/claims/issuer_log.hpp"
#include "base/text/encoding.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const TempFolder state = scratch_folder();
  static const ledger::Ledger ledger = must(ledger::Ledger::open(state.path()));
  const std::string path = state.path() + "/log.jsonl";
  must(write_file(path, as_text(data, size)));
  const auto account = assess::weigh_issuer_log(path, {"token", sha256("made-up")}, {}, ledger);
  if (!account) return 0;
  require(account->entries == std::ssize(account->outside) && account->used != assess::Answer::no,
          "no call is passed over");
  require(printable_lines(account->describe()) == account->describe(), "it is safe to print");
  return 0;
}

}  // namespace cofferdam::fuzz
