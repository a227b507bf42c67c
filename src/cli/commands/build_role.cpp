// The internal command by which a build starts its processes; see image/build/roles.hpp.
#include "cli/command.hpp"
#include "fleet/build_step.hpp"
#include "image/build/roles.hpp"

namespace cofferdam::cli {
namespace {

Result<int> play_build_role(const Arguments& arguments, const Environment& host) {
  const std::string role = *arguments.get("ROLE");
  if (role == "builder") return image::become_builder(arguments.command, host);
  if (role == "runtime") return image::act_as_runtime(arguments.command);
  if (role == "step") return fleet::run_build_step(host);
  return bad_input("`build-role` is started by a build, not by hand");
}

}  // namespace

Command build_role_command() {
  return {.name = "build-role",
          .parameters = {{"ROLE", "", "", Arity::required}},
          .trailing = Trailing::optional,
          .action = play_build_role};
}

}  // namespace cofferdam::cli
