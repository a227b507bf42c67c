// The internal command by which a run with `[engine] inside` starts its engine.
#include "cli/command.hpp"
#include "engine/engine.hpp"

namespace cofferdam::cli {
namespace {

Result<int> serve_parents_engine(const Arguments& /*arguments*/, const Environment& host) {
  TRY(engine::serve_sandbox(host));
  return exit_yes;
}

}  // namespace

Command engine_inside_command() {
  return {.name = "engine-inside", .action = serve_parents_engine};
}

}  // namespace cofferdam::cli
