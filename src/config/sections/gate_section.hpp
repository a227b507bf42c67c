// [gate], [[canary]] and [[alert]].
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "alerts/alert.hpp"
#include "alerts/canary.hpp"
#include "base/json/fields.hpp"
#include "config/origin.hpp"
#include "config/sections/config.hpp"

namespace cofferdam::config {

/// The user's own witness, towards which the real upstreams of the routes are asked to relay.
struct RelayWitness {
  std::string address;  ///< "HOST:PORT", as an upstream would reach it.
  std::string control;  ///< Where it answers questions from this machine.
};

struct GateSection {
  std::vector<std::string> accept;  ///< Fingerprints of credentials that may be in reach.
  bool samples_stop = false;  ///< Samples, and keys made in a kept home, stop a run as any credential does.
  std::uint64_t max_file_size = std::uint64_t{64} << 20;
  std::string label;  ///< Of the image or the vendor; part of the fingerprint.

  Millis proof_lifetime = std::chrono::days(7);  ///< How long a delivered test alert counts.
  Millis proof_interval =
      std::chrono::hours(6);  ///< The same within a batch or an engine, which also proves anew as it starts.
  bool require_drill = false;
  std::optional<RelayWitness> witness;
  std::optional<Millis> acknowledge_within;  ///< If set, a person must acknowledge the test alert.
  int signal_threshold = 5;
  alerts::Response on_signals = alerts::Response::alert;

  std::vector<alerts::Canary> canaries;
  std::vector<alerts::Contact> contacts;  ///< See `alert_contacts`.
};

Result<GateSection> read_gate_section(Fields& top, Origin& origin);

/// The contacts, with the `upstream_ca` and `connect_to` of [network], which apply to them too.
std::vector<alerts::Contact> alert_contacts(const Config& config);

}  // namespace cofferdam::config
