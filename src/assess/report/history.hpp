// Every change of what a run was allowed, and every change that was refused: of its policy, routes and ports.
#pragma once

#include <string>
#include <vector>
#include "base/json/timestamp.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::assess {

struct HistoryStep {
  Timestamp time;
  std::string change;  ///< "initial", "narrowing", "expansion", "unknown" or "refused".
  std::string title;
  std::string example;  ///< A call that it newly allows.
  /// Rules or routes in words, against the version before, if the run recorded that.
  std::vector<std::string> added;
  std::vector<std::string> removed;
  std::vector<std::string> in_force;

  /// What is not proven to narrow counts too.
  [[nodiscard]] bool widens() const { return change == "expansion" || change == "unknown"; }

  void fields(Shape& shape) {
    shape.field("time", time);
    shape.field("change", change);
    shape.field("title", title);
    shape.sparse("example", example);
    shape.sparse("added", added);
    shape.sparse("removed", removed);
    shape.sparse("in_force", in_force);
  }
};

std::vector<HistoryStep> build_history(const std::vector<ledger::Event>& events);

}  // namespace cofferdam::assess
