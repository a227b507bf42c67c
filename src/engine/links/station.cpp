#include "engine/links/station.hpp"

#include <set>

namespace cofferdam::engine {

std::optional<std::vector<std::string>> names_between(const Station& caller, const Station& called) {
  std::set<std::string> names;
  for (const auto& [network, own] : caller.networks) {
    const auto theirs = called.networks.find(network);
    if (theirs == called.networks.end() || network == "none") continue;
    for (const auto& [alias, linked] : own.links) {
      if (linked == called.name) names.insert({alias, linked});
    }
    if (network == "bridge") continue;
    std::vector<std::string> known = theirs->second.aliases;
    known.insert(known.end(), called.names.begin(), called.names.end());
    known.push_back(called.name);
    for (const std::string& name : known) names.insert({name, name + "." + network});
  }
  // Only a route's name is a wildcard.
  std::erase_if(names, [](const std::string& name) { return name.empty() || name.contains('*'); });
  if (names.empty()) return std::nullopt;
  return std::vector(names.begin(), names.end());
}

}  // namespace cofferdam::engine
