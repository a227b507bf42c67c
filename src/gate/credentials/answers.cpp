#include "gate/credentials/answers.hpp"

#include "base/json/record.hpp"
#include "gate/notes/note.hpp"

namespace cofferdam::gate {

void ReachAnswers::fields(Shape& shape) {
  shape.defaulted("accepted", accepted);
  shape.defaulted("hidden", hidden);
}

Result<ReachAnswers> ReachAnswers::load(const std::string& state, const std::string& workspace) {
  const GateNote note(state, "answers", workspace);
  const Json json = TRY(note.load());
  if (json.is_null()) return ReachAnswers();
  auto answers = decode<ReachAnswers>(json, {.exact_bytes = true, .ignore_unknown = true});
  if (!answers) return bad_input("{} is damaged: {}; delete it", note.path(), answers.error().message);
  return answers;
}

Status ReachAnswers::save(const std::string& state, const std::string& workspace) const {
  return GateNote(state, "answers", workspace)
      .save(encode(*this, {.exact_bytes = true}).set("workspace", workspace));
}

}  // namespace cofferdam::gate
