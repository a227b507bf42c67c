#include "cli/shared/numbers.hpp"

#include "base/text/text.hpp"

namespace cofferdam::cli {

Result<unsigned> count_option(const Arguments& arguments, std::string_view name, unsigned usual,
                              unsigned max) {
  const auto text = arguments.get(name);
  if (!text) return usual;
  const auto count = parse_int(*text);
  if (!count || *count < 1 || *count > max) {
    return bad_input("{} takes a number from 1 to {}, not `{}`", name, max, printable(*text, 40));
  }
  return static_cast<unsigned>(*count);
}

Result<Millis> duration_option(const Arguments& arguments, std::string_view name, Millis usual) {
  const auto text = arguments.get(name);
  if (!text) return usual;
  auto duration = parse_duration(*text);
  if (!duration) return Failure(duration.error().within(name));
  if (*duration <= Millis(0)) return bad_input("{} must be longer than zero", name);
  return duration;
}

}  // namespace cofferdam::cli
