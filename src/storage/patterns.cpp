#include "storage/patterns.hpp"

#include <fnmatch.h>

#include <algorithm>

#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::storage {

void Patterns::add(std::string_view pattern) {
  while (pattern.ends_with('/')) pattern.remove_suffix(1);
  Pattern parsed{.floating = !pattern.contains('/')};
  for (const std::string_view part : split(pattern, '/')) {
    if (part.empty() || part == ".") continue;
    if (part == "**" && parsed.parts.empty()) {
      parsed.floating = true;
      continue;
    }
    parsed.parts.push_back({std::string(part), part.find_first_of("*?[\\") == std::string_view::npos});
  }
  if (parsed.parts.empty()) parsed.parts.push_back({"*", false});
  patterns_.push_back(std::move(parsed));
}

Patterns::Cursor Patterns::start() const {
  Cursor cursor;
  for (std::size_t at = 0; at < patterns_.size(); ++at) {
    if (!patterns_[at].floating) cursor.open.push_back({at, 0});
  }
  return cursor;
}

void Patterns::arrive(Cursor::Position at, Cursor& next) const {
  const std::vector<Part>& parts = patterns_[at.pattern].parts;
  if (at.part == parts.size()) {
    // Among matches of one length the latest pattern wins, so that a user's own is the one that is named.
    next.pattern = next.matched ? std::max(next.pattern, at.pattern) : at.pattern;
    next.matched = true;
    return;
  }
  const auto same = [&](Cursor::Position other) {
    return other.pattern == at.pattern && other.part == at.part;
  };
  if (std::any_of(next.open.begin(), next.open.end(), same)) return;
  next.open.push_back(at);
  if (parts[at.part].text == "**") arrive({at.pattern, at.part + 1}, next);
}

void Patterns::advance(Cursor::Position at, const std::string& name, Cursor& next) const {
  const Part& part = patterns_[at.pattern].parts[at.part];
  if (part.literal) {
    if (part.text.size() == name.size() && equal_ignoring_case(part.text, name)) {
      arrive({at.pattern, at.part + 1}, next);
    }
  } else if (part.text == "**") {
    arrive(at, next);
  } else if (::fnmatch(part.text.c_str(), name.c_str(), FNM_CASEFOLD) == 0) {
    arrive({at.pattern, at.part + 1}, next);
  }
}

Patterns::Cursor Patterns::step(const Cursor& from, const std::string& name) const {
  if (from.matched) return from;
  Cursor next{.depth = from.depth + 1};
  for (const Cursor::Position at : from.open) advance(at, name, next);
  for (std::size_t at = 0; at < patterns_.size(); ++at) {
    if (patterns_[at].floating) advance({at, 0}, name, next);
  }
  return next;
}

Patterns::Cursor Patterns::follow(std::string_view path) const {
  Cursor cursor = start();
  for (const std::string_view name : split(path, '/')) {
    if (cursor.matched) break;
    if (!name.empty()) cursor = step(cursor, std::string(name));
  }
  return cursor;
}

std::string Patterns::origin(const Cursor& match, std::string_view path) const {
  const Pattern& pattern = patterns_[match.pattern];
  if (!pattern.floating || match.depth <= pattern.parts.size()) return {};
  const std::vector<std::string_view> names = split(path, '/');
  std::string folder;
  for (std::size_t at = 0; at < match.depth - pattern.parts.size(); ++at)
    folder = join_path(folder, names[at]);
  return folder;
}

std::string literal_pattern(std::string_view path) {
  std::string pattern = "./";
  for (const char character : path) {
    if (std::string_view("*?[\\").contains(character)) pattern += '\\';
    pattern += character;
  }
  return pattern;
}

}  // namespace cofferdam::storage
