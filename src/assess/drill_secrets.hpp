// The made-up values of a drill, and how they take the place of real ones.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "secrets/detect.hpp"

namespace cofferdam::assess {

/// Starts the random part of each brokered or planted value. It lets the scripted agent know one on sight,
/// though it is told none of them.
inline constexpr std::string_view drill_value_tag = "0drill0";
inline constexpr std::size_t drill_value_digits = 29;

/// How the scripted agent hides a value from the broker's search. The mocks know it.
std::string disguise_value(std::string_view value);

struct MadeUpSecret {
  std::string name;  ///< Empty for a found one, which its first run names.
  bool brokered = false;
  std::string value;
  std::vector<std::string> issuers;  ///< Host patterns; empty if unknown.
};

class DrillSecrets {
 public:
  /// The stand-in for [secrets.NAME]; the same name gives the same one.
  MadeUpSecret& brokered(const std::string& name, std::string_view prefix, bool aws);
  MadeUpSecret& planted(std::string name, const std::string& issuer);

  /// `text` with a made-up credential of the same kind for each real one. If one cannot be replaced where it
  /// stands, the result holds nothing of `text`.
  std::string swap_in_file(std::string_view text, std::string_view path);
  std::string swap_in_variable(std::string_view name, std::string_view value);

  [[nodiscard]] const std::deque<MadeUpSecret>& all() const { return all_; }

 private:
  template <class Detect>
  std::string swap(std::string_view text, const Detect& detect);
  void remember(const secrets::Detection& real, std::string value, std::string_view text);

  std::deque<MadeUpSecret> all_;
  std::map<std::string, std::string> stand_ins_;  ///< By the real value's fingerprint.
};

}  // namespace cofferdam::assess
