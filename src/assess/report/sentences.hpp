// Each kind of event as one sentence.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include "ledger/store/ledger.hpp"

namespace cofferdam::assess {

/// In `pattern`, "{key}" stands for that field. A part in square brackets is left out unless each field that
/// it names is set: not empty, zero or false. "{key?}" only asks for that, and "{key!}" for the opposite.
struct Sentence {
  std::string_view kind;
  std::string_view pattern;
};
std::span<const Sentence> sentences();

/// Printable, with long values cut. A kind with no sentence is told by its declared meaning.
std::string event_in_words(const ledger::Event& event);
/// "GET https://docs.corp.test/guide" or "pay with amount 5". `call` has a `tool` and its `arguments`.
std::string call_in_words(const Json& call);

}  // namespace cofferdam::assess
