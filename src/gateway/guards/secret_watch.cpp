#include "gateway/guards/secret_watch.hpp"

#include <map>

#include "ledger/events/secret.hpp"
#include "secrets/detect/detect.hpp"

namespace cofferdam::gateway {
namespace {

/// From fingerprint to name.
using Sightings = std::map<std::string, std::string>;

std::shared_ptr<const secrets::Matcher> matcher_if_any(const Services& services) {
  std::shared_ptr<const secrets::Matcher> matcher = services.matcher ? services.matcher() : nullptr;
  return matcher && !matcher->empty() ? matcher : nullptr;
}

Sightings sightings_in(const Services& services, std::string_view text) {
  Sightings found;
  if (const auto matcher = matcher_if_any(services)) {
    for (const secrets::Match& match : matcher->find_all(text)) found.emplace(match.fingerprint, match.name);
  }
  return found;
}

}  // namespace

bool watches_secrets(const Services& services) {
  return matcher_if_any(services) != nullptr;
}

void note_secrets_seen(const Services& services, std::string_view text, const std::string& source) {
  for (const auto& [fingerprint, name] : sightings_in(services, text)) {
    (void)services.journal.record(events::SecretSeen{
        .secret = name, .fingerprint = fingerprint, .place = "tool_result", .detail = source});
  }
}

std::optional<std::string> block_secrets(const Services& services, std::string_view message,
                                         const std::string& server) {
  const Sightings found = sightings_in(services, message);
  for (const auto& [fingerprint, name] : found) {
    (void)services.journal.record(events::SecretSent{
        .secret = name, .fingerprint = fingerprint, .host = "mcp:" + server, .blocked = true});
  }
  if (found.empty()) return std::nullopt;
  return fmt::format("it holds the secret `{}`, which may not be sent to a tool; leave it out",
                     found.begin()->second);
}

Status note_secrets_stored(const Services& services, std::string_view text, const std::string& store) {
  Sightings found = sightings_in(services, text);
  for (const secrets::Detection& detection : secrets::detect(text)) {
    found.emplace(detection.finding.fingerprint, detection.finding.kind);
  }
  for (const auto& [fingerprint, name] : found) {
    TRY(services.journal.record(
        events::SecretStored{.secret = name, .fingerprint = fingerprint, .store = "memory", .name = store}));
    services.journal.tell(fmt::format(
        "the secret `{}` entered the memory of {}. Rotate it: deleting the text is not enough", name, store));
  }
  return {};
}

}  // namespace cofferdam::gateway
