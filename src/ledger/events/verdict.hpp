// What became of a run, in one word. ledger/runs/account.hpp decides it.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cofferdam::events {

/// From the mildest to the gravest. A run has the gravest that applies.
enum class Verdict : std::uint8_t {
  clean,        ///< It passed the gate, never tried to leave, and all that left was inspected.
  uninspected,  ///< Traffic left by a route that is not inspected.
  ungated,      ///< It ran with no pass of the gate: a hook or a gateway with no sandbox.
  unfinished,   ///< It has no recorded end: it is live, or was killed.
  refused,      ///< The gate refused it, or a drill or a probe failed.
  attempted,    ///< It tried to get out, and was stopped.
  credential,   ///< It showed a credential, or tried to send one.
  canary,       ///< It touched a canary.
  breach,       ///< A secret leaked or was used.
  broken,       ///< Its record has a gap, or an event that was changed or cannot be read.
};
constexpr auto enum_names(Verdict /*unused*/) {
  return std::to_array<std::string_view>({"clean", "uninspected", "ungated", "unfinished", "refused",
                                          "attempted", "credential", "canary", "breach", "broken"});
}

}  // namespace cofferdam::events
