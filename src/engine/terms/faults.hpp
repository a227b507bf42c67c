// The failures for which Docker's API has a status of its own. Its clients look at both that and the words.
#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/text/text.hpp"

namespace cofferdam::engine {

/// 404. `kind` is "container", "image" and so on.
inline Failure no_such(std::string_view kind, std::string_view name) {
  return Failure(Error{fmt::format("No such {}: {}", kind, printable(name, 300)), Fault::bad_input, ENOENT});
}

/// 409.
template <class... Args>
Failure conflict(fmt::format_string<Args...> format, Args&&... args) {
  return Failure(Error{fmt::vformat(format, fmt::make_format_args(args...)), Fault::bad_input, EBUSY});
}

inline int status_of_error(const Error& error) {
  if (error.fault == Fault::no_answer) return 500;
  if (error.code == ENOENT) return 404;
  if (error.code == EBUSY) return 409;
  if (error.code == ENOSYS) return 501;
  return error.fault == Fault::refused ? 403 : 400;
}

}  // namespace cofferdam::engine
