#include "cli/command.hpp"

namespace cofferdam::cli {

Command policy_command() {
  return {.name = "policy",
          .summary = "Check, explain, compare and change the rules for calls",
          .example = "cofferdam policy compare old.json new.json"};
}

}  // namespace cofferdam::cli
