// Compiled regular expressions and globs. Matching takes time linear in the length of the text.
#pragma once

#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "base/error.hpp"
#include "policy/pattern/automaton.hpp"

namespace cofferdam::policy {

/// Over all the patterns of one list of rules.
inline constexpr std::size_t max_total_states = 4'000'000;

/// Thread-safe.
class Pattern {
 public:
  Pattern(std::string source, Extent extent, Automaton automaton);
  ~Pattern();

  [[nodiscard]] bool matches(std::string_view text) const;
  [[nodiscard]] const Automaton& automaton() const { return automaton_; }
  /// Patterns with the same source and extent are the same.
  [[nodiscard]] const std::string& source() const { return source_; }
  [[nodiscard]] Extent extent() const { return extent_; }

 private:
  class Table;

  std::string source_;
  Extent extent_;
  Automaton automaton_;
  /// A deterministic copy, made on first use unless it would be large.
  mutable std::unique_ptr<const Table> table_;
  mutable std::once_flag table_tried_;
  mutable std::atomic<bool> has_tried_table_ = false;  ///< Cheaper to ask than the flag.
};

using PatternPtr = std::shared_ptr<const Pattern>;

/// Compiles each pattern of a policy once.
class PatternCompiler {
 public:
  explicit PatternCompiler(std::size_t max_states = max_total_states) : max_states_(max_states) {}
  Result<PatternPtr> compile(const std::string& regex, Extent extent);

 private:
  std::map<std::pair<std::string, Extent>, PatternPtr> compiled_;
  UnicodeClasses classes_;
  std::size_t max_states_;
  std::size_t total_states_ = 0;
};

/// In a glob `*` takes any characters, and a backslash makes the next `*` or backslash plain.
struct Glob {
  std::vector<std::string> pieces;  ///< The plain text around the stars, so one more than there are stars.

  static Glob parse(std::string_view text);
  [[nodiscard]] bool is_plain() const { return pieces.size() == 1; }
  /// `slash` is the expression that stands for each "/".
  [[nodiscard]] std::string to_regex(std::string_view slash = "/") const;
};

/// A pattern that takes exactly `text`.
std::string escape_regex(std::string_view text);
std::string escape_glob(std::string_view text);

}  // namespace cofferdam::policy
