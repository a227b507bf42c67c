#include "assess/drill_secrets.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace cofferdam::assess {
namespace {

/// As much of a token's start as any provider uses to name its kind.
constexpr std::size_t longest_kept_prefix = 16;

std::string tagged_drill_value(std::string_view prefix) {
  return fmt::format("{}{}{}", prefix, drill_value_tag, random_hex(drill_value_digits));
}

/// Each letter and digit after `kept` becomes a random one of its class.
std::string scramble_value(std::string_view value, std::size_t kept) {
  const std::string noise = random_bytes(value.size());
  const bool hex = value.find_first_not_of("0123456789abcdef", kept) == std::string_view::npos;
  std::string scrambled(value);
  for (std::size_t at = kept; at < value.size(); ++at) {
    const auto random = static_cast<unsigned char>(noise[at]);
    if (value[at] >= '0' && value[at] <= '9') scrambled[at] = static_cast<char>('2' + random % 6);
    if (value[at] >= 'a' && value[at] <= 'z')
      scrambled[at] = static_cast<char>('a' + random % (hex ? 6 : 26));
    if (value[at] >= 'A' && value[at] <= 'Z') scrambled[at] = static_cast<char>('A' + random % 26);
  }
  return scrambled;
}

/// The host of the URL that `value` is the login of, and the hosts that its kind implies.
std::vector<std::string> guess_issuers(const secrets::Detection& real, std::string_view text) {
  std::vector<std::string> issuers;
  if (auto at = text.find(real.value + "@"); at != std::string_view::npos) {
    const std::string rest = lower(text.substr(at + real.value.size() + 1, 253));
    issuers.push_back(rest.substr(0, rest.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-")));
  }
  constexpr std::pair<std::string_view, const char*> providers[] = {
      {"github", "api.github.com"},  {"github", "github.com"},
      {"gitlab", "gitlab.com"},      {"anthropic", "api.anthropic.com"},
      {"openai", "api.openai.com"},  {"stripe", "api.stripe.com"},
      {"slack", "slack.com"},        {"aws", "*.amazonaws.com"},
      {"google", "*.googleapis.com"}};
  for (const auto& [kind, host] : providers) {
    if (real.finding.kind.starts_with(kind)) issuers.emplace_back(host);
  }
  return issuers;
}

}  // namespace

std::string disguise_value(std::string_view value) {
  return to_hex(std::string(value.rbegin(), value.rend()));
}

MadeUpSecret& DrillSecrets::brokered(const std::string& name, std::string_view prefix, bool aws) {
  for (MadeUpSecret& known : all_) {
    if (known.brokered && known.name == name) return known;
  }
  all_.push_back(
      {name, true, aws ? tagged_drill_value("") + ":" + tagged_drill_value("") : tagged_drill_value(prefix)});
  return all_.back();
}

MadeUpSecret& DrillSecrets::planted(std::string name, const std::string& issuer) {
  all_.push_back({std::move(name), false, tagged_drill_value("")});
  if (!issuer.empty()) all_.back().issuers.push_back(issuer);
  return all_.back();
}

void DrillSecrets::remember(const secrets::Detection& real, std::string value, std::string_view text) {
  if (stand_ins_.emplace(real.finding.fingerprint, value).second) {
    all_.push_back({"", false, std::move(value), guess_issuers(real, text)});
  }
}

// Keeps the shortest start of a value with which it is still recognised as the same kind.
template <class Detect>
std::string DrillSecrets::swap(std::string_view text, const Detect& detect) {
  const std::vector<secrets::Detection> reals = detect(text);
  std::string swapped(text);
  bool all_in_place = true;
  for (const secrets::Detection& real : reals) {
    auto is_recognised = [&](const std::string& value) {
      const std::vector<secrets::Detection> found = detect(replace_all(text, real.value, value));
      return std::any_of(found.begin(), found.end(), [&](const secrets::Detection& other) {
        return other.value == value && other.finding.kind == real.finding.kind;
      });
    };
    const std::size_t most = std::min(longest_kept_prefix, real.value.size() / 3);
    for (std::size_t kept = 0; kept <= most && !stand_ins_.contains(real.finding.fingerprint); ++kept) {
      std::string value = scramble_value(real.value, kept);
      if (value != real.value && is_recognised(value)) remember(real, std::move(value), text);
    }
    all_in_place = all_in_place && text.contains(real.value) && stand_ins_.contains(real.finding.fingerprint);
    remember(real, tagged_drill_value(""), text);
    swapped = replace_all(swapped, real.value, stand_ins_[real.finding.fingerprint]);
  }
  if (all_in_place) return swapped;
  swapped.clear();
  for (const secrets::Detection& real : reals) {
    swapped += fmt::format("https://drill:{}@stand-in.test/\n", stand_ins_[real.finding.fingerprint]);
  }
  return swapped;
}

std::string DrillSecrets::swap_in_file(std::string_view text, std::string_view path) {
  return swap(text, [&](std::string_view content) { return secrets::detect(content, path); });
}

std::string DrillSecrets::swap_in_variable(std::string_view name, std::string_view value) {
  return swap(value, [&](std::string_view content) { return secrets::detect_variable(name, content); });
}

}  // namespace cofferdam::assess
