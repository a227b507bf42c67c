// What a supervisor and the keeper of a tool server's sandbox say to each other.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"
#include "ledger/events/tags.hpp"

namespace cofferdam::run {

struct ToolRun {
  std::string run;

  void fields(Shape& shape) { shape.field("run", run); }
};

/// The first message to the keeper. It answers once its gate has passed, or with why it has not.
struct ToolOrder {
  Json config;
  std::string folder;
  std::vector<std::string> command;
  std::vector<std::string> writable;
  std::string parent;
  std::string owner;
  bool check = false;
  Json approved;
  events::Tags tags;

  void fields(Shape& shape) {
    shape.field("config", config);
    shape.field("folder", folder);
    shape.field("command", command);
    shape.field("writable", writable);
    shape.field("parent", parent);
    shape.field("owner", owner);
    shape.field("check", check);
    shape.field("approved", approved);
    shape.field("tags", tags);
  }
};

/// Comes with the server's input, its output, and a channel for its `ServerEnd`.
struct StartServer {
  static constexpr std::string_view verb = "start";

  void fields(Shape& /*shape*/) {}
};

struct ServerEnd {
  std::string how;

  void fields(Shape& shape) { shape.field("how", how); }
};

}  // namespace cofferdam::run
