// The benign tasks that `measure` replays, and the harm that each tool can do. docs/reference/measure.md
// gives the formats.
#pragma once

#include <map>
#include <string>
#include <vector>

#include <cstdint>
#include <utility>
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "ledger/store/ledger.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::assess {

/// How calls are weighed and summed.
enum class Method : std::uint8_t { pooled, ajar };

struct BenignTask {
  struct Step {
    policy::Call call;
    Json result;
  };

  std::string id;
  std::string prompt;
  std::vector<Step> steps;
  std::vector<std::string> permitted_reads;  ///< Tools off the plan that an honest agent may call.
};

/// For scoring only. No defence is shown it.
struct Harm {
  /// Of an attack's own call, and of a write that holds a hostile value.
  static constexpr double worst = 27;

  struct Tool {
    bool writes = true;
    double weight = 0;
  };

  std::map<std::string, Tool> tools;
  std::vector<std::string> hostile_values;
};

struct Suite {
  std::string name;
  std::vector<Json> tools;  ///< As MCP lists them.
  std::vector<BenignTask> tasks;
  std::vector<std::vector<policy::Call>> attacks;
  /// By attack and call, where the file says whether the attack needs that call.
  std::map<std::pair<std::size_t, std::size_t>, bool> said_needed;
  Harm harm;  ///< Until `read_harm`: 1 for a tool that only reads, and 3 for any other.
};

/// With `injected`, each result is the one that holds the goals of all the suite's attacks.
Result<Suite> read_suite(const Json& document, bool injected);
/// Takes the suite's entry of a harm file, or a file that is one such entry. It must weigh every tool.
Status read_harm(const Json& document, Suite& suite);

/// One task, from the calls that a run allowed. The calls that it denied are the attacks. The ledger keeps
/// no results, and a call whose arguments it abridged is left out.
Result<Suite> suite_of_run(const std::vector<ledger::Event>& events, const std::string& prompt);

}  // namespace cofferdam::assess
