// Path patterns, as `protect` and `[memory] files` write them.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace cofferdam::storage {

/// A pattern with no slash, or one that starts with "**/", matches at any depth; any other starts at the
/// root.
/// "*", "?" and "[...]" stay within a name, and "**" stands for any number of folders. What lies below a
/// match matches too. Case is ignored, since some file systems ignore it.
class Patterns {
 public:
  /// How far a path has got, so that a walk pays for each name once.
  struct Cursor {
    struct Position {
      std::size_t pattern;
      std::size_t part;
    };
    std::vector<Position> open;
    std::size_t depth = 0;
    bool matched = false;
    std::size_t pattern = 0;  ///< Once matched: which pattern, in the order of adding.

    /// Whether a pattern has begun to match, so that a symlink here would redirect it.
    [[nodiscard]] bool leads_on() const { return !open.empty(); }
  };

  void add(std::string_view pattern);
  [[nodiscard]] Cursor start() const;
  [[nodiscard]] Cursor step(const Cursor& from, const std::string& name) const;
  /// Stops at the first match, so `depth` then counts the names that it took.
  [[nodiscard]] Cursor follow(std::string_view path) const;
  /// The folder in which the match that `follow(path)` found begins; "" if its pattern starts at the root.
  [[nodiscard]] std::string origin(const Cursor& match, std::string_view path) const;

 private:
  struct Part {
    std::string text;
    bool literal;
  };
  struct Pattern {
    std::vector<Part> parts;
    bool floating;
  };

  void advance(Cursor::Position at, const std::string& name, Cursor& next) const;
  void arrive(Cursor::Position at, Cursor& next) const;

  std::vector<Pattern> patterns_;
};

/// A pattern that matches exactly this path from the root.
std::string literal_pattern(std::string_view path);

}  // namespace cofferdam::storage
