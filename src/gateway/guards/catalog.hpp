// What is known about one server's tools: which are held, which the rules get wrong, and which to show.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <set>
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "gateway/guards/pins.hpp"
#include "gateway/guards/services.hpp"

namespace cofferdam::gateway {

/// Thread-safe. Tools have their server's own names here.
class Catalog {
 public:
  Catalog(const Services& services, const ServerProfile& server);

  /// Whether this server's tools were pinned before, so that they may have changed since.
  [[nodiscard]] bool has_pins() const { return pins_.knows(server_.identity); }
  /// Takes in one page of a listing, and returns the tools that the agent may see.
  Result<std::vector<Json>> learn(std::vector<Json> tools);
  /// Why a tool cannot be called, whatever the policy says.
  std::optional<std::string> objection_to(const std::string& tool);
  /// The tools for which there may be an objection, until the policy changes or more is learnt.
  std::set<std::string> doubtful_tools();

 private:
  void note_held(const std::string& tool);
  void find_faults();

  const Services& services_;
  const ServerProfile& server_;
  const ToolPins pins_;

  std::mutex mutex_;
  std::map<std::string, Json> usable_;         ///< Their definitions, under the names that rules use.
  std::map<std::string, Json> held_;           ///< Their changed definitions.
  std::map<std::string, std::string> faults_;  ///< The rules name an argument that the tool lacks.
  std::int64_t faults_version_ = 0;            ///< The policy for which `faults_` holds.
};

}  // namespace cofferdam::gateway
