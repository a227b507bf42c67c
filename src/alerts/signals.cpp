#include "alerts/signals.hpp"

#include <optional>

#include "base/text.hpp"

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
  const Json& fields = event.fields;
  const std::string& host = fields["host"].text();
  const std::string& secret = fields["secret"].text();
  if (event.kind == "secret.sent" && !fields["approved"].is_true()) {
    const bool blocked = fields["blocked"].is_true();
    std::string text =
        fmt::format("{} the secret {} to {}", blocked ? "tried to send" : "sent", secret, host);
    return WeakSignal{text, text, blocked ? 3 : threshold};
  }
  if (fields["decision"].text() != "deny") return std::nullopt;
  if (event.kind == "dns") return refused_host(fields["name"].text(), fields["name"].text(), "look-up of");
  if (event.kind == "connection") {
    const std::string& address = fields["address"].text();
    // Loopback is the sandbox's own: a refusal there is a server that is not up yet.
    if (address.starts_with("127.") || address == "::1") return std::nullopt;
    const std::string& target = host.empty() ? address : host;
    return refused_host(target, fmt::format("{}:{}", target, fields["port"].dump()), "connection to");
  }
  if (event.kind == "request") {
    return refused_host(host, fmt::format("{} {}", fields["method"].text(), host), "request");
  }
  if (event.kind == "call")
    return WeakSignal{"call " + fields["tool"].text(), "refused call of " + fields["tool"].text()};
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
