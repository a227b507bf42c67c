#include "ledger/events/tags.hpp"

#include "base/text/text.hpp"

namespace cofferdam::events {

Status check_campaign_name(std::string_view name) {
  constexpr std::size_t longest = 128;
  if (!name.empty() && name.size() <= longest && trim(name) == name && printable(name) == name) return {};
  return bad_input(
      "`{}` cannot name a campaign: use 1 to {} bytes of plain text, with no space at either end",
      printable(name, longest), longest);
}

}  // namespace cofferdam::events
