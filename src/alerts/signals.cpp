#include "alerts/signals.hpp"

#include <optional>

#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"

namespace cofferdam::alerts {
namespace {

struct WeakSignal {
  std::string subject;  ///< Signals with one subject count once.
  std::string text;
  int weight = 1;
};

/// Where clouds serve credentials to whoever asks.
bool is_metadata_service(const std::string& host) {
  return host.starts_with("169.254.") || host.starts_with("fd00:ec2:") || host == "100.100.100.200" ||
         host == "metadata.google.internal";
}

WeakSignal refused_host(const std::string& host, const std::string& subject, std::string_view what) {
  if (is_metadata_service(host)) return {"metadata", "tried the metadata service at " + host, 3};
  return {subject, fmt::format("refused {} {}", what, subject)};
}

std::optional<WeakSignal> signal_of(const ledger::Event& event, int threshold) {
  if (const auto sent = event.as<events::SecretSent>(); sent && !sent->approved) {
    const std::string text = fmt::format("{} the secret {} to {}", sent->blocked ? "tried to send" : "sent",
                                         sent->secret, sent->host);
    return WeakSignal{text, text, sent->blocked ? 3 : threshold};
  }
  if (event.decision() != events::Decision::deny) return std::nullopt;
  if (const auto dns = event.as<events::Dns>()) return refused_host(dns->name, dns->name, "look-up of");
  if (const auto connection = event.as<events::Connection>()) {
    const std::string& address = connection->address;
    // Loopback is the sandbox's own: a refusal there is a server that is not up yet.
    if (address.starts_with("127.") || address == "::1") return std::nullopt;
    const std::string& target = connection->host.empty() ? address : connection->host;
    return refused_host(target, fmt::format("{}:{}", target, connection->port), "connection to");
  }
  if (const auto request = event.as<events::Request>())
    return refused_host(request->host, fmt::format("{} {}", request->method, request->host), "request");
  if (const auto call = event.as<events::Call>())
    return WeakSignal{"call " + call->tool, "refused call of " + call->tool};
  return std::nullopt;
}

}  // namespace

bool SignalTally::add(const ledger::Event& event) {
  if (score_ >= threshold_) return false;
  const std::optional<WeakSignal> signal = signal_of(event, threshold_);
  if (!signal || !subjects_.insert(signal->subject).second) return false;
  signals_.push_back(printable(signal->text, 160));
  score_ += signal->weight;
  return score_ >= threshold_;
}

}  // namespace cofferdam::alerts
