// A list of rules, indexed so that a decision looks only at those for its tool.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "policy/rules/rule.hpp"

namespace cofferdam::policy {

inline constexpr std::size_t max_rules = 200'000;

class Layer {
 public:
  explicit Layer(std::vector<Rule> rules = {});
  Layer(const Layer&) = delete;
  /// `list` is "rules" or "organisation".
  static Result<std::shared_ptr<const Layer>> read(const std::vector<Json>& rules, std::string_view list);

  [[nodiscard]] const std::vector<Rule>& rules() const { return rules_; }
  [[nodiscard]] bool has_allow() const { return has_allow_; }
  [[nodiscard]] std::vector<Json> written() const;

  /// Calls `visit` with each rule that names `tool`, in no set order.
  template <class Visit>
  void for_tool(std::string_view tool, const Visit& visit) const {
    if (const auto named = by_name_.find(tool); named != by_name_.end()) {
      for (const Rule* rule : named->second) visit(*rule);
    }
    for (const Affix& affix : affixes_) {
      if (affix.length > tool.size()) break;
      const auto globs = by_affix_[affix.is_suffix].find(
          tool.substr(affix.is_suffix ? tool.size() - affix.length : 0, affix.length));
      if (globs == by_affix_[affix.is_suffix].end()) continue;
      for (const Rule* rule : globs->second) {
        if (rule->names(tool)) visit(*rule);
      }
    }
  }

 private:
  /// The keys point into `rules_`.
  using Index = std::unordered_map<std::string_view, std::vector<const Rule*>>;

  struct Affix {
    std::size_t length;
    bool is_suffix;
    friend auto operator<=>(const Affix&, const Affix&) = default;
  };

  std::vector<Rule> rules_;
  Index by_name_;
  std::array<Index, 2> by_affix_;  ///< Globs, by their plain start or, if that is longer, their plain end.
  std::vector<Affix> affixes_;     ///< Each shape of key in `by_affix_`, shortest first.
  bool has_allow_ = false;
};

}  // namespace cofferdam::policy
