// How `probe` and `witness confirm` print a result.
#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "gate/foreign/trial.hpp"

namespace cofferdam::cli {

class TrialOutput {
 public:
  /// `own` and then --json, --format and --output.
  static std::vector<Parameter> parameters(std::vector<Parameter> own);
  static Result<TrialOutput> read(const Arguments& arguments);

  /// Returns the exit status. Before a command, which owns standard output, text is a summary on standard
  /// error.
  [[nodiscard]] Result<int> show(const gate::Trial& trial) const;

 private:
  [[nodiscard]] std::string render(const gate::Trial& trial) const;

  std::string format_;
  std::string file_;
  bool before_command_ = false;
};

}  // namespace cofferdam::cli
