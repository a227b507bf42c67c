// Runs a program that the user configured, such as an approver or a model.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/os/environment.hpp"
#include "base/os/interrupt.hpp"
#include "base/os/process.hpp"

namespace cofferdam::authority {

struct UserCommand {
  std::vector<std::string> words;
  Variables variables;
  Millis timeout{};
  std::size_t max_output = std::size_t{1} << 20;
};

/// It runs in "/", never in a tree that the agent wrote, and shares our standard error. `interrupt` kills it.
/// When time runs out, the error's code is ETIMEDOUT.
Result<Captured> run_user_command(const UserCommand& command, std::string_view input, Interrupt& interrupt);

}  // namespace cofferdam::authority
