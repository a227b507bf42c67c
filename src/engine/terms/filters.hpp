// The `filters` parameter of Docker's lists, prunes and events.
#pragma once

#include <functional>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::engine {

/// A filter that was not given passes everything.
class Filters {
 public:
  /// `label` and `label!` are always known. Any other that is not is bad input, since passing over one would
  /// make a prune remove too much.
  static Result<Filters> parse(std::string_view text, std::initializer_list<std::string_view> known);

  [[nodiscard]] bool has(std::string_view name) const { return values_.contains(name); }
  /// Whether `fits` takes one of its values.
  [[nodiscard]] bool any(std::string_view name, const std::function<bool(const std::string&)>& fits) const;
  [[nodiscard]] bool is(std::string_view name, std::string_view value) const;
  [[nodiscard]] bool is_flag(std::string_view name, bool value) const;
  /// Its values are regular expressions, which may match anywhere.
  [[nodiscard]] bool finds(std::string_view name, const std::string& text) const;
  [[nodiscard]] bool starts(std::string_view name, std::string_view id) const;
  [[nodiscard]] bool passes_labels(const Variables& labels) const;
  /// For `until`.
  [[nodiscard]] bool is_old_enough(Time created) const;

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
};

/// Seconds since 1970 with any fraction, RFC 3339, or a span before now such as "10m".
Result<Time> parse_moment(std::string_view text);

}  // namespace cofferdam::engine
