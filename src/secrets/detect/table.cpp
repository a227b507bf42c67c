#include "secrets/detect/table.hpp"

#include "base/text/text.hpp"

namespace cofferdam::secrets {

std::vector<std::vector<std::string_view>> table_rows(std::string_view asset) {
  std::vector<std::vector<std::string_view>> rows;
  for (std::string_view line : split(assets().find(asset).value(), '\n')) {
    if (line.empty() || line.starts_with('#')) continue;
    for (rows.emplace_back().reserve(4); !line.empty(); line = trim(line.substr(rows.back().back().size())))
      rows.back().push_back(line.substr(0, line.find(' ')));
  }
  return rows;
}

}  // namespace cofferdam::secrets
