// The step of a scan that looks at one file's bytes. Pure, and for the scan's worker only.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "secrets/detect/detect.hpp"
#include "secrets/match/matcher.hpp"

namespace cofferdam::secrets {

/// Whether a file that starts so is a program, an archive or media, in which text is absent or compressed.
/// Other binary files, such as databases, are searched.
bool is_opaque_content(std::string_view start);

class ContentSearch {
 public:
  /// See `ScanOptions::known`.
  explicit ContentSearch(std::vector<std::string> known = {});
  [[nodiscard]] const std::vector<std::string>& known() const { return known_; }

  /// As `detect`, with the known values, and also in what parts of `bytes` are UTF-16 or UTF-32.
  [[nodiscard]] std::vector<Detection> search(std::string_view bytes, FileRole role) const;

 private:
  [[nodiscard]] std::vector<Detection> search_text(std::string_view text, FileRole role) const;

  std::vector<std::string> known_;
  Matcher matcher_;
};

}  // namespace cofferdam::secrets
