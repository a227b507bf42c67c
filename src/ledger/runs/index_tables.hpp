// The tables of the index, for its writer and its reader.
//
// Runs and denials are kept alike: a row's key sorts by time, and one full-text index of trigrams holds both
// its words and a mark for each of its facets, such as its owner. So any mix of words, facets and times is
// one walk along a few sorted lists, which stops when the page is full.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include <optional>
#include "ledger/store/chain.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::ledger {

/// Opens it, and makes it anew if it is absent, damaged or of another format.
Result<Database> open_index_tables(const Ledger& ledger);
Status clear_index_tables(Database& index);

/// The lowest key of the rows of that moment.
std::int64_t index_key_at(Time time);
/// Three characters that no text of the index holds, and so one trigram.
std::string facet_mark(std::string_view facet, std::string_view value = "");
/// `text` as the index holds it and is asked for it.
std::string indexed_words(std::string_view text);

/// Takes in the events that the index lacks. `events` is a connection to `ledger`.
Status update_index(Database& index, Database& events, const Ledger& ledger);

/// A facet that also says which owner and campaign were asked for. Filters that are common by themselves and
/// rare together then cost no more than one.
std::string facet_within(std::string_view facet, const std::optional<std::string>& owner,
                         const std::optional<std::string>& campaign);

}  // namespace cofferdam::ledger
