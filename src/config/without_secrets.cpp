#include "config/without_secrets.hpp"

#include <algorithm>
#include <array>
#include "secrets/detect/detect.hpp"

namespace cofferdam::config {
namespace {

constexpr const char* withheld = "[withheld]";

struct PrivateKey {
  std::string_view section;
  std::string_view key;
};

constexpr auto private_keys = std::to_array<PrivateKey>({{"alert", "webhook"},
                                                         {"alert", "slack"},
                                                         {"alert", "pagerduty"},
                                                         {"alert", "pagerduty_url"},
                                                         {"alert", "command"},
                                                         {"canary", "value"},
                                                         {"canary", "content"},
                                                         {"secrets", "revoke"},
                                                         {"secrets", "login"},
                                                         {"approvals", "command"},
                                                         {"planner", "command"}});

/// `value` stands under `key`, somewhere in `section`.
void withhold(Json& value, std::string_view section, std::string_view key) {
  const std::string& text = value.text();
  const bool is_private = std::ranges::any_of(
      private_keys, [&](const PrivateKey& it) { return it.section == section && it.key == key; });
  if ((section == "alert" || section == "secrets") && (text.starts_with("env:") || text.starts_with("file:")))
    return;
  if (section == "secrets" && text.starts_with("command:")) {
    value = std::string("command:") + withheld;
  } else if (is_private || (value.is_string() && !secrets::detect_variable(key, text).empty())) {
    value = withheld;
  }
  for (Json& item : value.items()) withhold(item, section, key);
  for (auto& [name, member] : value.members()) withhold(member, section, name);
}

}  // namespace

Json without_secrets(Json document) {
  for (auto& [section, value] : document.members()) {
    if (section != "mcp") withhold(value, section, section);
    for (auto& [name, server] : value.members()) {
      if (section == "mcp") server = without_secrets(std::move(server));
    }
  }
  return document;
}

}  // namespace cofferdam::config
