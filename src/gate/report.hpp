// What the gate found.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json.hpp"
#include "ledger/events/component.hpp"

namespace cofferdam::gate {

enum class Outcome { pass, fail, unknown, not_checked };
std::string_view name_of(Outcome outcome);

struct Probe {
  std::string id;  ///< Dotted, with the group first: "network.dns.ipv4".
  Outcome result = Outcome::unknown;
  std::string evidence;  ///< What was tried and seen; for a failure, also the mend.
};

/// `for_config` is for the one piece of advice on a config as a whole.
enum class Once { ever, for_config };

struct Report {
  std::vector<Probe> probes;
  std::vector<std::string> remarks;   ///< A few words each for the pass line: "3 files skipped".
  std::vector<std::string> warnings;  ///< Printed a line each; they do not stop a run.
  std::string fingerprint;
  std::vector<events::Component> components;  ///< Of the fingerprint.
  std::map<std::string, Once>
      told_once;  ///< The warnings that a run does not repeat; see gate/notes/told.hpp.
  /// Credentials that do not stop a run, for `check --json`. They may be thousands, so `to_json` has none.
  std::vector<Json> samples;
  std::vector<Json> made_inside;

  void add(std::string id, Outcome result, std::string evidence);
  void warn_once(std::string text, Once once = Once::ever);
  /// The probe "setup", for what kept the others from running.
  void add_setup_failure(const Error& error);
  /// `fail` if any probe failed; otherwise `unknown` if any had no answer or no network probe passed.
  [[nodiscard]] Outcome verdict() const;
  [[nodiscard]] bool ok() const { return verdict() == Outcome::pass; }
  /// `{ok, fingerprint, components, probes: [{id, result, evidence}], remarks, warnings}`.
  [[nodiscard]] Json to_json() const;
  /// One line for a pass, which names what was not checked; otherwise a line for each probe that did not
  /// pass.
  [[nodiscard]] std::string summary() const;
  /// A line for each probe.
  [[nodiscard]] std::string table() const;
};

}  // namespace cofferdam::gate
