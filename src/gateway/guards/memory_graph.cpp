#include "gateway/guards/memory_graph.hpp"

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "gateway/mcp/methods.hpp"

namespace cofferdam::gateway {
namespace {

using FactFilter = std::function<bool(const MemoryFact&)>;

MemoryFact make_fact(std::string_view kind, const Json& subject, const Json& parts, std::string text) {
  const std::string digest = sha256_hex(Json::array({kind, subject, parts}).canonical()).substr(0, 32);
  return {fmt::format("{} of {} {}", kind, printable(subject.text(), 40), digest), std::move(text)};
}

MemoryFact entity_fact(const Json& entity) {
  return make_fact("type", entity["name"], entity["entityType"],
                   fmt::format("{} is a {}", entity["name"].text(), entity["entityType"].text()));
}

MemoryFact observation_fact(const Json& entity_name, const Json& observation) {
  return make_fact("observation", entity_name, observation,
                   fmt::format("{}: {}", entity_name.text(), observation.text()));
}

MemoryFact relation_fact(const Json& relation) {
  return make_fact("relation", relation["from"], Json::array({relation["relationType"], relation["to"]}),
                   fmt::format("{} {} {}", relation["from"].text(), relation["relationType"].text(),
                               relation["to"].text()));
}

bool sift_graph(Json& graph, const FactFilter& keep) {
  if (!graph["entities"].is_array() || !graph["relations"].is_array()) return false;
  std::vector<Json>& entities = graph.find("entities")->items();
  std::erase_if(entities, [&](const Json& entity) { return !keep(entity_fact(entity)); });
  for (Json& entity : entities) {
    if (Json* observations = entity.find("observations")) {
      std::erase_if(observations->items(), [&](const Json& observation) {
        return !keep(observation_fact(entity["name"], observation));
      });
    }
  }
  std::erase_if(graph.find("relations")->items(),
                [&](const Json& relation) { return !keep(relation_fact(relation)); });
  return true;
}

bool sift_text_block(Json& block, const FactFilter& keep) {
  Result<Json> graph = parse_json(block["text"].text());
  if (!graph || !sift_graph(*graph, keep)) return false;
  block.set("text", graph->pretty());
  return true;
}

}  // namespace

bool writes_memory(const policy::Call& call) {
  return call.tool == "create_entities" || call.tool == "create_relations" || call.tool == "add_observations";
}

bool reads_memory(const policy::Call& call) {
  // A server normalises the address, so its scheme counts in any case and after any padding.
  if (call.tool == "resources/read") return lower(call.arguments["uri"].text()).contains("memory:");
  // Nobody knows what a task that was begun elsewhere has read.
  return call.tool == foreign_task_call || call.tool == "read_graph" || call.tool == "search_nodes" ||
         call.tool == "open_nodes";
}

std::vector<MemoryFact> facts_in(const Json& graph) {
  std::vector<MemoryFact> facts;
  const auto add_observations = [&facts](const Json& name, const Json& observations) {
    for (const Json& observation : observations.items()) facts.push_back(observation_fact(name, observation));
  };
  for (const Json& entity : graph["entities"].items()) {
    facts.push_back(entity_fact(entity));
    add_observations(entity["name"], entity["observations"]);
  }
  for (const Json& relation : graph["relations"].items()) facts.push_back(relation_fact(relation));
  for (const Json& entry : graph["observations"].items())
    add_observations(entry["entityName"], entry["contents"]);
  for (const Json& entry : graph["results"].items())
    add_observations(entry["entityName"], entry["addedObservations"]);
  return facts;
}

bool sift_memory_result(Json& result, const FactFilter& keep) {
  bool understood = true;
  if (Json* structured = result.find("structuredContent")) understood = sift_graph(*structured, keep);
  for (const char* name : {"content", "contents"}) {
    Json* blocks = result.find(name);
    if (blocks == nullptr) continue;
    for (Json& block : blocks->items()) understood = sift_text_block(block, keep) && understood;
  }
  return understood;
}

}  // namespace cofferdam::gateway
