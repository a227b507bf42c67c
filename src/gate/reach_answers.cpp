#include "gate/reach_answers.hpp"

#include "gate/note.hpp"

namespace cofferdam::gate {

Result<ReachAnswers> ReachAnswers::load(const std::string& state, const std::string& workspace) {
  const Json json = TRY(GateNote(state, "answers", workspace).load());
  ReachAnswers answers;
  for (const Json& print : json["accepted"].items()) answers.accepted.insert(print.text());
  for (const Json& path : json["hidden"].items()) answers.hidden.insert(path.text());
  return answers;
}

Status ReachAnswers::save(const std::string& state, const std::string& workspace) const {
  return GateNote(state, "answers", workspace)
      .save(Json::object({{"workspace", workspace},
                          {"accepted", std::vector<std::string>(accepted.begin(), accepted.end())},
                          {"hidden", std::vector<std::string>(hidden.begin(), hidden.end())}}));
}

}  // namespace cofferdam::gate
