// What a yes in the moment does: it gives a live run routes and ports, and may write them into its config.
#pragma once

#include <mutex>
#include <string>
#include <vector>
#include "config/suggest/amend.hpp"
#include "run/context/context.hpp"
#include "run/control/verbs.hpp"
#include "run/parts/authority_part.hpp"
#include "run/parts/network_part.hpp"

namespace cofferdam::run {

/// What `[[route]]` tables grant, in words that are safe on a terminal.
std::vector<std::string> describe_grant(const Json& routes);

/// Thread-safe.
class Grants {
 public:
  Grants(Context& context, NetworkPart& network, AuthorityPart& authority);

  [[nodiscard]] bool can_save() const;
  /// Why `give` would fail before it has changed anything, if it would.
  Status check(const verbs::Allow& order);
  /// The yes has been given.
  Result<verbs::Allowed> give(const verbs::Allow& order);

 private:
  Status save(const verbs::Allow& order, config::ConfigFile::Step step);

  Context& context_;
  NetworkPart& network_;
  AuthorityPart& authority_;
  std::mutex saving_;
  config::ConfigFile file_;
};

}  // namespace cofferdam::run
