#include "config/sections/sizes.hpp"

#include <array>

#include "base/text/text.hpp"

namespace cofferdam::config {
namespace {

constexpr auto max_config_entries = std::to_array<std::pair<std::string_view, std::size_t>>({
    {"mcp", 256},
    {"alert", 256},
    {"secrets", 1000},
    {"canary", 1000},
    {"files.read", 1000},
    {"files.write", 1000},
    {"files.cache", 1000},
    {"files.programs", 1000},
    {"agent.files", 1000},
    {"network.publish", 1000},
    {"files.hide", 10'000},
    {"files.protect", 10'000},
    {"env.pass", 100'000},
    {"env.set", 100'000},
});

Status check_own_sizes(const Json& table) {
  for (const auto& [path, most] : max_config_entries) {
    const Json* list = &table;
    for (const std::string_view key : split(path, '.')) list = &(*list)[key];
    const std::size_t size = list->items().size() + list->members().size();
    if (size > most) return bad_value(*list, "`{}` has {} entries, and may have {}", path, size, most);
  }
  return {};
}

}  // namespace

Status check_sizes(const Json& document) {
  TRY(check_own_sizes(document));
  for (const auto& [name, server] : document["mcp"].members()) TRY(check_own_sizes(server));
  return {};
}

}  // namespace cofferdam::config
