// The input is the mount table of somebody else's sandbox, or a token whose scopes are read.

#include "gate/foreign/mounts.hpp"
#include "gate/routes/scopes.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::vector<gate::MountRow> table = gate::parse_mount_table(as_text(data, size));
  std::ignore = gate::root_row(table);
  for (const gate::MountRow& row : table)
    require(!gate::is_shared_with_host(row, table, true) || gate::is_shared_with_host(row, table, false),
            "a container shares no less than a machine would");
  const std::set<std::string> scopes = gate::scopes_in_token(as_text(data, size));
  require(gate::unneeded_scopes(scopes, std::nullopt, "token", {}).size() == scopes.size(),
          "with no route, no scope is needed");
  return 0;
}

}  // namespace cofferdam::fuzz
