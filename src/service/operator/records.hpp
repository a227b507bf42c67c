// Pages of denials, alerts and questions, each newest first and with whose run it is of.
#pragma once

#include <string>
#include <vector>
#include "alerts/alert.hpp"
#include "service/operator/history.hpp"

namespace cofferdam::service {

/// A search of questions ends its page after so many, even if it has found none.
inline constexpr std::int64_t most_questions_searched = 10'000;

/// Each is its first event, with the `count` of its like.
Result<ledger::Page<Json>> find_denials(History& history, const ledger::Search& search);
/// Among `alerts`, in any order.
Result<ledger::Page<Json>> find_alerts(History& history, std::vector<alerts::Alert> alerts,
                                       const ledger::Search& search);
/// Those that were asked, with what became of them. `live` are the ids of the live runs.
Result<ledger::Page<Json>> find_questions(History& history, const ledger::Ledger& ledger,
                                          const std::vector<std::string>& live, const ledger::Search& search);
/// Why the question `id` of `run` can no longer be answered; nothing if it has no recorded answer.
Result<std::optional<std::string>> why_question_is_closed(const ledger::Ledger& ledger,
                                                          const std::string& run, const std::string& id);

}  // namespace cofferdam::service
