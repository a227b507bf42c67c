// The fingerprint of a setup. What was proven of one setup says nothing about another, so slow checks are
// repeated when it changes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "ledger/events/component.hpp"

namespace cofferdam::gate {

/// Named facts, such as "kernel", "config route" and "programs /usr/local". Nothing in it depends on a run's
/// folder or command, and the config is there only as digests.
class Setup {
 public:
  Setup() = default;
  explicit Setup(const std::vector<events::Component>& components);

  /// The kernel, our version and `label`, which names an image or a vendor and may be empty.
  static Setup of_this_machine(const std::string& label);
  static Setup from_json(const Json& json);

  /// An empty `fact` removes it.
  void set(const std::string& name, std::string fact);
  /// For content that is too long or too private to be shown.
  void set_digest(const std::string& name, std::string_view content);
  /// `referenced` are the files whose content is part of the config, which lies in `folder`.
  void add_config(const Json& document, const std::vector<std::string>& referenced,
                  const std::string& folder);

  [[nodiscard]] std::string fingerprint() const;
  [[nodiscard]] std::vector<events::Component> components() const;
  [[nodiscard]] Json to_json() const;
  /// A few words for each difference: "kernel: 6.1.0 -> 6.8.0", "config route changed".
  [[nodiscard]] std::vector<std::string> changes_since(const Setup& earlier) const;

 private:
  std::map<std::string, std::string> facts_;
};

/// How a setup compares with those that passed the gate before, in the same place.
struct SetupChange {
  std::string fingerprint;
  std::string previous;  ///< Empty for the first.
  std::vector<std::string> changes;
  bool is_new = true;  ///< It is none of the last few that passed.
};

/// `place` is any text that says which config and workspace are meant.
Result<SetupChange> compare_setup(const std::string& state, const std::string& place, const Setup& setup);
Status remember_setup(const std::string& state, const std::string& place, const Setup& setup);

}  // namespace cofferdam::gate
