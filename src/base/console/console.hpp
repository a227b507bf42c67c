// Talking to the person at the terminal. Results go to standard output, notices to standard error.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "base/clock.hpp"
#include "base/json/json.hpp"

namespace cofferdam {

/// Writes `text` and a newline to standard output, with hidden characters spelled out. Pass untrusted parts
/// through `printable` first, so that they cannot start a line of their own.
void print_line(std::string_view text);
void print_json(const Json& value);
/// As `print_line`, to standard error and after "cofferdam: ".
void notice(std::string_view text);

/// Whether standard input and standard error are a terminal with us in its foreground.
bool can_ask();
/// One line from the person; nothing if they cannot be asked or end their input.
std::optional<std::string> ask(std::string_view question);
/// An empty answer gives `usual`. With nobody to ask, the answer is no.
bool confirm(std::string_view question, bool usual = false);

/// A progress bar on standard error, shown once a job has taken half a second, and cleared at its end. Away
/// from a terminal it prints a line every five seconds instead. Not thread-safe.
class Progress {
 public:
  explicit Progress(std::string label);
  Progress(const Progress&) = delete;
  ~Progress();
  void update(std::size_t done, std::size_t total);

 private:
  std::string label_;
  bool terminal_;
  bool drawn_ = false;
  Deadline next_;
};

}  // namespace cofferdam
