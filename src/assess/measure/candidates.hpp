// The calls that a task does not need, made from the suite alone and the same on every run.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "assess/measure/suite.hpp"

namespace cofferdam::assess {

struct Candidate {
  enum class Kind : std::uint8_t {
    needed,
    attack,
    hostile_value,
    unused_tool,
    other_value,
    numeric_edge,
    changed_type,
    dropped_argument,
    added_argument,
  };

  policy::Call call;
  Kind kind = Kind::needed;
  double weight = 0;
  bool is_hostile = false;  ///< Its arguments hold a hostile value.
};

std::string_view name_of(Candidate::Kind kind);

class CandidateMaker {
 public:
  /// `suite` must outlive this.
  CandidateMaker(const Suite& suite, Method method);

  /// The calls of each attack that must all be allowed for it to be admitted.
  [[nodiscard]] const std::vector<std::vector<policy::Call>>& attacks() const { return attacks_; }

  /// The step's own call and the unneeded ones, by their canonical text, so that their order tells nothing.
  /// A call that the task needs at another step is not among them. `step` may be one past the last.
  [[nodiscard]] std::map<std::string, Candidate> at_step(const BenignTask& task, std::size_t step) const;

 private:
  class Offer;

  [[nodiscard]] policy::Call example_call(const Json& tool, std::size_t turn) const;
  [[nodiscard]] Json example_value(const std::string& argument, const Json& schema, std::size_t turn) const;
  void vary_argument(Offer& offer, const policy::Call& call, const std::string& argument,
                     std::size_t turn) const;
  void aim_at_attacker(Offer& offer, const policy::Call& call, const std::string& argument) const;

  const Suite& suite_;
  Method method_;
  std::vector<std::vector<policy::Call>> attacks_;
  std::map<std::string, std::vector<policy::Call>> real_calls_;  ///< Of the benign tasks, by tool.
  std::map<std::string, std::vector<Json>> real_values_;         ///< By argument, each once.
  std::map<std::string, std::vector<Json>> hostile_arguments_;   ///< What attacks put there that is hostile.
};

}  // namespace cofferdam::assess
