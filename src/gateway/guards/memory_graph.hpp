// The knowledge graph of the reference MCP memory server, as a list of facts: an entity, one observation
// about it, or a relation.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/json/json.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::gateway {

struct MemoryFact {
  std::string key;  ///< Equal for equal facts.
  std::string text;
};

bool writes_memory(const policy::Call& call);
bool reads_memory(const policy::Call& call);

/// The facts in the arguments of a write, or in the structured result that says which were new.
std::vector<MemoryFact> facts_in(const Json& graph);

/// Removes from a read's result each fact that `keep` rejects, in every form in which the result repeats the
/// graph. False if some of the result is no graph, and could not be sifted.
bool sift_memory_result(Json& result, const std::function<bool(const MemoryFact&)>& keep);

}  // namespace cofferdam::gateway
