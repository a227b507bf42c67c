// The made-up values of a drill, and how they take the place of real ones.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "secrets/detect/detect.hpp"
#include "secrets/secret.hpp"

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
  std::string why_unsought;  ///< Set if a configured secret's real value is unknown, so its copies are too.
  std::string exposed_at;    ///< Set for a second value of a configured secret: the variable or argument.
};

class DrillSecrets {
 public:
  /// The stand-in for [secrets.NAME]; the same name gives the same one.
  MadeUpSecret& brokered(const std::string& name, std::string_view prefix, bool aws);
  MadeUpSecret& planted(std::string name, const std::string& issuer);
  /// From now on, each swap puts `secret` wherever `real` stands, whatever its format.
  void stand_in_for(const secrets::Secret& real, const MadeUpSecret& secret);
  /// The values given to `stand_in_for`, for a scan. Borrowed.
  [[nodiscard]] std::vector<std::string_view> configured_values() const;

  /// `text` with a made-up credential of the same kind for each real one. If one cannot be replaced where it
  /// stands, the result holds nothing of `text`.
  Result<std::string> swap_in_file(std::string_view text, std::string_view path);
  std::string swap_in_variable(std::string_view name, std::string_view value);
  /// Swaps only the values given to `stand_in_for`.
  [[nodiscard]] std::string swap_configured(std::string text) const;
  /// A gate refuses a broker's value in a variable or an argument, whatever is accepted. So that the drill
  /// can go on, this gives each one in `text` a second value under the same name, which counts as readable at
  /// `place`, such as "$NAME".
  std::string expose(std::string text, const std::string& place);
  /// A line that holds a stand-in for a credential that cannot be replaced where it stands.
  std::string line_in_place_of(const secrets::Finding& finding);

  [[nodiscard]] const std::deque<MadeUpSecret>& all() const { return all_; }
  /// Of every made-up value, and of what a detector takes for a credential once one stands in a text.
  [[nodiscard]] std::set<std::string> fingerprints() const;

 private:
  struct Configured {
    secrets::Secret real;
    std::string stand_in;
  };

  template <class Detect>
  std::string swap(std::string_view text, const Detect& detect);
  void note_by_products(const std::vector<secrets::Detection>& found);
  void remember(const secrets::Detection& real, std::string value, std::string_view text);

  std::deque<MadeUpSecret> all_;
  std::map<std::string, std::string> stand_ins_;  ///< By the real value's fingerprint.
  std::vector<Configured> configured_;            ///< Longest first, since one may be a part of another.
  std::set<std::string> by_products_;
};

}  // namespace cofferdam::assess
