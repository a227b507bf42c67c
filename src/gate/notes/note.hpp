// What one gate leaves in the state folder for later ones: a person's answers, the last setup, a proof.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::gate {

/// A small JSON object with a format version. Losing one only makes a gate ask or check again.
class GateNote {
 public:
  static constexpr int format_version = 1;

  /// The note of this `topic` about `subject`, which may be any text.
  GateNote(const std::string& state, std::string_view topic, std::string_view subject);

  [[nodiscard]] const std::string& path() const { return path_; }
  /// JSON null if it is absent or damaged. One from a newer version is bad input.
  [[nodiscard]] Result<Json> load() const;
  [[nodiscard]] Status save(Json note) const;
  [[nodiscard]] Status remove() const;
  /// Keeps other gates from this note until the descriptor closes.
  [[nodiscard]] Result<Fd> lock() const;

 private:
  std::string path_;
};

}  // namespace cofferdam::gate
