// What most unit tests need.
#pragma once

#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/environment.hpp"
#include "base/os/files.hpp"

namespace cofferdam {

/// The value of a Result. An error fails the test with its message.
template <class T>
T must(Result<T> result) {
  if (!result) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

/// The message of a Result that should have failed.
template <class T>
std::string error_of(const Result<T>& result) {
  return result ? "(it succeeded)" : result.error().message;
}

Json json(std::string_view text);
testing::AssertionResult contains(std::string_view text, std::string_view part);
void PrintTo(const Json& value, std::ostream* out);

/// A made-up machine: a home, a project and a state folder that vanish with the test.
class Scratch {
 public:
  Scratch();
  /// A path under the project.
  [[nodiscard]] std::string path(std::string_view name) const;
  /// Writes a file under the project, with its folders, and returns its path.
  std::string write(std::string_view name, std::string_view content, mode_t mode = 0644) const;

  TempFolder root;
  Environment host;
};

}  // namespace cofferdam
