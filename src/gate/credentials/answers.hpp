// What a person said about the credentials in reach of one workspace, so that they are asked only once.
#pragma once

#include <set>
#include <string>

#include "base/error.hpp"

namespace cofferdam {
class Shape;
}

namespace cofferdam::gate {

struct ReachAnswers {
  std::set<std::string> accepted;  ///< Fingerprints.
  std::set<std::string> hidden;    ///< Paths inside.

  /// Empty if nothing was ever said.
  static Result<ReachAnswers> load(const std::string& state, const std::string& workspace);
  [[nodiscard]] Status save(const std::string& state, const std::string& workspace) const;

  void fields(Shape& shape);
};

}  // namespace cofferdam::gate
