#include "base/json/surrogates.hpp"

#include <charconv>

namespace cofferdam {
namespace {

constexpr std::string_view replacement_escape = "\\ufffd";
constexpr std::size_t escape_size = replacement_escape.size();

enum class Half { none, high, low };

Half surrogate_at(std::string_view text) {
  if (text.size() < escape_size || !text.starts_with("\\u")) return Half::none;
  unsigned unit = 0;
  std::from_chars(text.data() + 2, text.data() + escape_size, unit, 16);
  if (unit < 0xD800 || unit > 0xDFFF) return Half::none;
  return unit < 0xDC00 ? Half::high : Half::low;
}

}  // namespace

std::optional<std::string> mend_surrogates(std::string_view json) {
  std::optional<std::string> mended;
  // Each step passes what the backslash escapes, which may be another.
  for (std::size_t at = json.find('\\'); at != std::string_view::npos; at = json.find('\\', at + 2)) {
    const Half half = surrogate_at(json.substr(at));
    if (half == Half::high && surrogate_at(json.substr(at + escape_size)) == Half::low) {
      at += escape_size;
    } else if (half != Half::none) {
      if (!mended) mended.emplace(json);
      mended->replace(at, escape_size, replacement_escape);
    }
  }
  return mended;
}

}  // namespace cofferdam
