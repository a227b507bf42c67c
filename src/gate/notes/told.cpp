#include "gate/notes/told.hpp"

#include "base/os/files.hpp"
#include "gate/notes/note.hpp"

namespace cofferdam::gate {
namespace {

bool is_first_telling(const std::string& subject, const std::string& state) {
  const GateNote note(state, "told", subject);
  if (exists(note.path())) return false;
  (void)note.save(Json::object());  // Without it the user is told again.
  return true;
}

}  // namespace

std::vector<std::string> warnings_to_show(const Report& report, const Json& config,
                                          const std::string& state) {
  std::vector<std::string> shown;
  for (const std::string& warning : report.warnings) {
    const auto once = report.told_once.find(warning);
    if (once == report.told_once.end() ||
        is_first_telling(once->second == Once::ever ? warning : config.canonical(), state)) {
      shown.push_back(warning);
    }
  }
  return shown;
}

void remember_advice_given(const Json& config, const std::string& state) {
  is_first_telling(config.canonical(), state);
}

}  // namespace cofferdam::gate
