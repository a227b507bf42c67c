// Expected failures as values. Each says what was tried and, where it can, what to do next.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstdint>
#include <expected>
#include <string>
#include <string_view>
#include <utility>

namespace cofferdam {

/// Whose fault a failure is. The values are the exit statuses of commands other than `run` and `hook`.
enum class Fault { refused = 1, bad_input = 2, no_answer = 3 };

struct Error {
  std::string message;
  Fault fault = Fault::no_answer;
  int code = 0;            ///< errno, when a system call failed.
  std::uint32_t line = 0;  ///< Line of the input, until `in_file` folds it into the message.

  /// "CONTEXT: message".
  [[nodiscard]] Error within(std::string_view context) const;
  /// "PATH:LINE: message", or "PATH: message" when no line is known.
  [[nodiscard]] Error in_file(std::string_view path) const;
};

template <class T>
using Result = std::expected<T, Error>;
using Status = Result<void>;
using Failure = std::unexpected<Error>;

Failure make_failure(Fault fault, int code, fmt::string_view format, fmt::format_args args);

/// Something that should have worked did not.
template <class... Args>
Failure fail(fmt::format_string<Args...> format, Args&&... args) {
  return make_failure(Fault::no_answer, 0, format, fmt::make_format_args(args...));
}

/// As `fail`, followed by the text of the current errno.
template <class... Args>
Failure fail_errno(fmt::format_string<Args...> format, Args&&... args) {
  return make_failure(Fault::no_answer, errno, format, fmt::make_format_args(args...));
}

/// The input is malformed or past a limit.
template <class... Args>
Failure bad_input(fmt::format_string<Args...> format, Args&&... args) {
  return make_failure(Fault::bad_input, 0, format, fmt::make_format_args(args...));
}

/// The input was understood, and the answer is no.
template <class... Args>
Failure refuse(fmt::format_string<Args...> format, Args&&... args) {
  return make_failure(Fault::refused, 0, format, fmt::make_format_args(args...));
}

}  // namespace cofferdam

/// Yields the value of a Result, or returns its error from the enclosing function.
#define TRY(...) COFFERDAM_TRY(COFFERDAM_JOIN(tried_, __COUNTER__), __VA_ARGS__)
#define COFFERDAM_JOIN(a, b) COFFERDAM_PASTE(a, b)
#define COFFERDAM_PASTE(a, b) a##b
// NOLINTBEGIN(bugprone-macro-parentheses): `name` is being declared.
#define COFFERDAM_TRY(name, ...)                                     \
  ({                                                                 \
    auto name = (__VA_ARGS__);                                       \
    if (!name) return ::cofferdam::Failure(std::move(name).error()); \
    *std::move(name);                                                \
  })
// NOLINTEND(bugprone-macro-parentheses)
