// Git's smart HTTP protocol, as far as judging it needs. Pure.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "policy/routes/names.hpp"

namespace cofferdam::broker {

struct GitRequest {
  enum class Step { list_for_fetch, fetch, list_for_push, push };
  Step step;
  std::string repository;  ///< With no leading slash and no ".git".
};

/// Nothing unless the request is exactly one of the protocol's four.
std::optional<GitRequest> recognise_git(std::string_view method, const policy::RequestTarget& target);

struct RefUpdate {
  std::string ref;
  std::string_view action;  ///< "create", "update" or "delete".
};

/// The commands that precede the pack in a push. Git sends none when it only tries its credentials.
struct PushCommands {
  std::vector<RefUpdate> updates;
  bool wants_report = false;
  bool wants_side_band = false;
};

/// Nothing if `body` ends before the commands do. Signed pushes and push options are refused, because a
/// server acts on them in ways that the commands do not show.
Result<std::optional<PushCommands>> parse_push_commands(std::string_view body);

/// The response with which a server rejects each update. Git prints `reason`.
std::string reject_push(const PushCommands& commands, std::string_view reason);

}  // namespace cofferdam::broker
