#include "server/launch.hpp"

namespace cofferdam::server {

Json Launch::to_json() const {
  return Json::object({{"document", document},
                       {"folder", folder},
                       {"config_path", config_path},
                       {"referenced", referenced},
                       {"command", command},
                       {"directory", directory},
                       {"owner", owner},
                       {"name", name},
                       {"snapshot", snapshot},
                       {"task", task},
                       {"review", review},
                       {"policy", policy},
                       {"history", history}});
}

Launch Launch::from_json(const Json& value) {
  return {.document = value["document"],
          .folder = value["folder"].text(),
          .config_path = value["config_path"].text(),
          .referenced = value["referenced"].texts(),
          .command = value["command"].texts(),
          .directory = value["directory"].text(),
          .owner = value["owner"].text(),
          .name = value["name"].text(),
          .snapshot = value["snapshot"].text(),
          .task = value["task"].text(),
          .review = value["review"].is_true(),
          .policy = value["policy"],
          .history = value["history"].text()};
}

Json Execution::to_json() const {
  Json table = Json::object();
  for (const auto& [name, value] : variables) table.members().emplace_back(name, value);
  return Json::object({{"words", words},
                       {"variables", std::move(table)},
                       {"directory", directory},
                       {"timeout", timeout ? Json(timeout->count()) : Json()}});
}

Execution Execution::from_json(const Json& value) {
  Execution execution{.words = value["words"].texts(), .directory = value["directory"].text()};
  for (const auto& [name, text] : value["variables"].members()) execution.variables[name] = text.text();
  if (const auto timeout = value["timeout"].to_int()) execution.timeout = Millis(*timeout);
  return execution;
}

}  // namespace cofferdam::server
