// The events of runs that are containers of the engine.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ledger/events/entry.hpp"

namespace cofferdam::events {

struct ContainerStart {
  static constexpr std::string_view kind = "container";
  static constexpr std::string_view meaning = "The run is a container of the [engine](engine.md).";
  std::string id;
  std::string name;
  std::string image;
  std::string address;
  std::vector<std::string> networks;
  std::vector<std::string> dropped;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("name", name);
    shape.field("image", image, "as the client named it");
    shape.field("address", address, "at which its peers reach it");
    shape.sparse("networks", networks, "that it starts on");
    shape.sparse("dropped", dropped, "what the client asked for and went without");
  }
};

struct EngineRefusal {
  static constexpr std::string_view kind = "engine.refused";
  static constexpr std::string_view meaning = "The engine refused what a sandbox asked of it.";
  std::string request;
  std::string reason;
  Decision decision = Decision::deny;

  void fields(Shape& shape) {
    shape.field("request", request, "its method and path");
    shape.field("reason", reason);
    shape.field("decision", decision);
  }
};

}  // namespace cofferdam::events
