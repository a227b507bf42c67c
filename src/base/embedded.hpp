// Data files compiled into the program. The build turns src/MODULE/assets/ into
// `EmbeddedFiles MODULE::assets()`, and presets/ into `EmbeddedFiles config::preset_files()`.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace cofferdam {

struct EmbeddedFile {
  std::string_view name;  ///< Relative to its folder.
  std::string_view content;
};

struct EmbeddedFiles {
  std::vector<EmbeddedFile> files;

  [[nodiscard]] std::optional<std::string_view> find(std::string_view name) const {
    for (const EmbeddedFile& file : files) {
      if (file.name == name) return file.content;
    }
    return std::nullopt;
  }
};

}  // namespace cofferdam
