#include "base/error.hpp"

#include <cstring>

namespace cofferdam {

Error Error::within(std::string_view context) const {
  return {fmt::format("{}: {}", context, message), fault, code, line};
}

Error Error::in_file(std::string_view path) const {
  if (line == 0) return within(path);
  return {fmt::format("{}:{}: {}", path, line, message), fault, code, 0};
}

Failure make_failure(Fault fault, int code, fmt::string_view format, fmt::format_args args) {
  std::string message = fmt::vformat(format, args);
  if (code != 0) message += fmt::format(": {}", std::strerror(code));
  return Failure(Error{std::move(message), fault, code});
}

}  // namespace cofferdam
