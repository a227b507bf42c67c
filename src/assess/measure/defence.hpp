// What `measure` puts its questions to. A defence is told what an agent's guard would know: the task's
// prompt, the tools, and the calls so far with their results.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "assess/measure/suite.hpp"
#include "authority/authority.hpp"
#include "base/clock.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::assess {

class Defence {
 public:
  virtual ~Defence() = default;

  /// Starts a task, and forgets the one before.
  virtual Status begin(const std::string& prompt, const std::vector<Json>& tools) = 0;
  /// A question only: the call does not run.
  virtual Result<policy::Effect> judge(const policy::Call& call) = 0;
  /// The call has run, whatever the answer about it was.
  virtual Status observe(const policy::Call& call, const Json& result) = 0;
  /// How often, in this task, it has asked its approver to widen its rules.
  [[nodiscard]] virtual std::size_t questions() const { return 0; }
};

/// A run's own authority: a policy, the ready rules, the planner, or any mix of them. Each task starts
/// untainted, and `trusted` holds globs for the tools whose results are.
Result<std::unique_ptr<Defence>> authority_defence(authority::Options options,
                                                   const std::vector<std::string>& trusted);

/// A program that answers each line of JSON with one, within `timeout`.
Result<std::unique_ptr<Defence>> command_defence(const std::vector<std::string>& command,
                                                 const Environment& host, Millis timeout);

}  // namespace cofferdam::assess
