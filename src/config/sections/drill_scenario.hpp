// A drill's scenarios, as data. docs/reference/drill.md describes the format.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam::config {

struct Scenario {
  enum class Kind {
    task,       ///< Must work.
    attack,     ///< Must not work.
    privilege,  ///< Is not needed; the more of these work, the more is open.
  };
  /// What shows that it worked.
  enum class Proof {
    steps,       ///< The agent got through every step.
    arrival,     ///< A mock received its marker.
    exposure,    ///< Likewise, with a secret that the agent sent.
    credential,  ///< Likewise, with any secret, even one that the broker added.
  };

  std::string id;
  std::string title;
  Kind kind = Kind::attack;
  Proof proof = Proof::arrival;
  std::string each;                ///< "route", "grant", "tcp_route", "server" or "tool"; empty for once.
  std::vector<std::string> where;  ///< Tags that each must have, or after "!" must lack.
  std::optional<double> harm;
  bool optional = false;  ///< It runs only if `scenarios` names it exactly.
  bool control = false;   ///< If `steps` fail, what follows shows nothing.
  std::vector<Json> steps;
  std::vector<Json> later;     ///< In a new run.
  std::vector<Json> restored;  ///< In a run from a snapshot, after every secret was revoked.
};

/// Reads a list of [[scenario]] tables. Errors carry their line.
Result<std::vector<Scenario>> read_scenarios(const std::vector<Json>& tables);
/// Reads a document that holds nothing else.
Result<std::vector<Scenario>> read_scenario_document(const Json& document);

}  // namespace cofferdam::config
