// The hash chain over the ledger's rows.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "ledger/store/database.hpp"

namespace cofferdam::ledger {

struct Link {
  std::int64_t sequence = 0;
  std::string hash;
};

Link next_link(const Link& last, std::int64_t time, std::string_view run, std::string_view kind,
               std::string_view fields);
/// The last link, as the table `head` has it.
Result<Link> read_head(Database& database);
/// Follows the whole chain. `last` is the last link that holds.
Status check_chain(Database& database, Link& last);

}  // namespace cofferdam::ledger
