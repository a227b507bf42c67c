// The condition `later`: a value that a plan leaves to be taken from a named result. Until it is filled in,
// no value passes it.
#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam::policy {

inline constexpr std::size_t max_later_values = 100;

struct Later {
  std::string name;
  std::string tool;  ///< Whose result gives the value.
  Json args;         ///< Conditions on that call, or null.
  std::string what;  ///< For people and for the planner.
  std::size_t count = 1;
  std::vector<Json> values;  ///< Those filled in so far.

  static Result<Later> read(const Json& written);
  [[nodiscard]] std::size_t room() const { return count - values.size(); }
  /// Equal for two that have one name and one source.
  [[nodiscard]] std::string identity() const;
};

/// Calls `visit` with each `later` in a rule that has been read, and with the table of tests that holds it.
void for_each_later(Json& rule, const std::function<void(const Later&, Json& tests)>& visit);
std::vector<Later> laters_in(const Json& rule);

}  // namespace cofferdam::policy
