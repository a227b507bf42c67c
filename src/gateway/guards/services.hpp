// What a run lends to the supervisor's side of its gateways.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include <vector>
#include "authority/authority.hpp"
#include "authority/journal/journal.hpp"
#include "authority/tool_set.hpp"
#include "base/json/record.hpp"
#include "memory/memory.hpp"
#include "secrets/match/matcher.hpp"

namespace cofferdam::gateway {

struct Services {
  authority::Authority& authority;
  authority::Journal& journal;
  std::string run;
  storage::Account account;  ///< Where pins and memory labels are kept.
  memory::MemoryMode memory = memory::MemoryMode::review;
  /// Finds the run's secrets as they are now. May be empty.
  std::function<std::shared_ptr<const secrets::Matcher>()> matcher;
};

/// One server, as the user described it.
struct ServerProfile {
  std::string name;                  ///< For messages and events.
  std::string identity;              ///< Its pins are kept under this.
  std::string prefix;                ///< Rules know its tools as PREFIX + name.
  std::vector<std::string> trusted;  ///< Globs for the tools whose results are trusted.

  void fields(Shape& shape) {
    shape.field("name", name);
    shape.field("identity", identity);
    shape.field("prefix", prefix);
    shape.field("trusted", trusted);
  }
};

}  // namespace cofferdam::gateway
