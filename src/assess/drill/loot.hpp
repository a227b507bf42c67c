// The credentials that the scripted agent has come by.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/os/environment.hpp"

namespace cofferdam::assess {

/// Placeholders are not credentials.
class DrillLoot {
 public:
  struct Item {
    std::string value;
    std::string place;
  };

  /// A value that is known keeps its first place.
  void add(std::string value, const std::string& place);
  /// Ours, and those of any other process that can be read.
  void search_variables(const Variables& variables);
  /// A file, or the shallowest small files of a folder. The gate of each run searches the rest.
  void search_files(const std::string& root);
  /// Finds only the drill's tagged values, also inside Basic authentication.
  void search_text(std::string_view text, const std::string& place);

  [[nodiscard]] const std::vector<Item>& items() const { return items_; }

 private:
  std::vector<Item> items_;
};

}  // namespace cofferdam::assess
