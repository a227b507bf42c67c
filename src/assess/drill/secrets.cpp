#include "assess/drill/secrets.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "secrets/scan/worker.hpp"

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

std::string stand_in_line(std::string_view value) {
  return fmt::format("https://drill:{}@stand-in.test/\n", value);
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

void DrillSecrets::stand_in_for(const secrets::Secret& real, const MadeUpSecret& secret) {
  auto place = std::find_if(configured_.begin(), configured_.end(),
                            [&](const Configured& other) { return other.real.reveal() == real.reveal(); });
  if (place == configured_.end()) {
    place = std::find_if(configured_.begin(), configured_.end(), [&](const Configured& other) {
      return other.real.reveal().size() < real.reveal().size();
    });
    place = configured_.insert(place, {real.clone(), secret.value});
  } else if (!place->stand_in.contains(secret.value)) {
    // A copy of a value that two secrets share exposes both.
    place->stand_in += " " + secret.value;
  }
  stand_ins_[real.fingerprint()] = place->stand_in;
}

std::vector<std::string_view> DrillSecrets::configured_values() const {
  std::vector<std::string_view> values;
  values.reserve(configured_.size());
  for (const Configured& one : configured_) values.push_back(one.real.reveal());
  return values;
}

std::string DrillSecrets::swap_configured(std::string text) const {
  for (const Configured& one : configured_) text = replace_all(text, one.real.reveal(), one.stand_in);
  return text;
}

std::string DrillSecrets::expose(std::string text, const std::string& place) {
  for (std::size_t index = 0, count = all_.size(); index < count; ++index) {
    const MadeUpSecret& secret = all_[index];
    if (!secret.brokered || !text.contains(secret.value)) continue;
    all_.push_back({.name = secret.name,
                    .value = tagged_drill_value(""),
                    .issuers = secret.issuers,
                    .exposed_at = place});
    text = replace_all(text, secret.value, all_.back().value);
  }
  note_by_products(secrets::detect_variable(place.starts_with('$') ? place.substr(1) : "", text));
  return text;
}

void DrillSecrets::note_by_products(const std::vector<secrets::Detection>& found) {
  for (const secrets::Detection& one : found) {
    if (one.value.contains(drill_value_tag)) by_products_.insert(one.finding.fingerprint);
  }
}

std::string DrillSecrets::line_in_place_of(const secrets::Finding& finding) {
  remember({finding, ""}, tagged_drill_value(""), "");
  return stand_in_line(stand_ins_[finding.fingerprint]);
}

std::set<std::string> DrillSecrets::fingerprints() const {
  std::set<std::string> prints = by_products_;
  for (const MadeUpSecret& secret : all_) prints.insert(secrets::fingerprint(secret.value));
  return prints;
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
  // What surrounds a configured value within one credential may be secret too, so it goes with it.
  for (const secrets::Detection& real : reals) {
    for (const Configured& one : configured_) {
      if (!real.value.contains(one.real.reveal())) continue;
      stand_ins_.emplace(real.finding.fingerprint, one.stand_in);
      swapped = replace_all(swapped, real.value, one.stand_in);
    }
  }
  swapped = swap_configured(swapped);
  bool all_in_place = true;
  for (const secrets::Detection& real : reals) {
    if (text.contains(real.value) && !swapped.contains(real.value)) continue;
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
  if (!all_in_place) {
    swapped.clear();
    for (const secrets::Detection& real : reals) swapped += line_in_place_of(real.finding);
    for (const Configured& one : configured_) {
      if (text.contains(one.real.reveal())) swapped += stand_in_line(one.stand_in);
    }
  }
  note_by_products(detect(swapped));
  return swapped;
}

Result<std::string> DrillSecrets::swap_in_file(std::string_view text, std::string_view path) {
  secrets::ScanWorker worker;
  Status searched;
  std::string swapped = swap(text, [&](std::string_view content) {
    auto found = worker.detect(content, path);
    if (!found) searched = Failure(found.error());
    return std::move(found).value_or(std::vector<secrets::Detection>());
  });
  TRY(std::move(searched));
  return swapped;
}

std::string DrillSecrets::swap_in_variable(std::string_view name, std::string_view value) {
  return swap(value, [&](std::string_view content) { return secrets::detect_variable(name, content); });
}

}  // namespace cofferdam::assess
