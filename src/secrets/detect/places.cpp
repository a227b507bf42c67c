#include "secrets/detect/places.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "base/text/text.hpp"
#include "secrets/detect/table.hpp"

namespace cofferdam::secrets {
namespace {

using PathNames = std::span<const std::string_view>;

bool name_matches(std::string_view pattern, std::string_view name) {
  // Nearly every comparison ends here.
  if (name.empty() || (pattern.front() != '*' && pattern.front() != name.front()) ||
      (pattern.back() != '*' && pattern.back() != name.back())) {
    return false;
  }
  std::size_t star = pattern.find('*');
  if (star == pattern.npos) return pattern == name;
  if (!name.starts_with(pattern.substr(0, star))) return false;
  for (std::size_t end = star;;) {
    name.remove_prefix(end);
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == pattern.npos) return name.ends_with(pattern);
    end = name.find(pattern.substr(0, star));
    if (end == name.npos) return false;
    end += star;
  }
}

struct PlacePattern {
  std::vector<std::string_view> names;
  bool is_folder = false;

  [[nodiscard]] bool matches(PathNames path) const {
    if (path.size() < names.size()) return false;
    if (!is_folder) return std::ranges::equal(names, path.last(names.size()), name_matches);
    for (; path.size() > names.size(); path = path.subspan(1)) {
      if (std::ranges::equal(names, path.first(names.size()), name_matches)) return true;
    }
    return false;
  }
};
using PlacePatterns = std::vector<PlacePattern>;

const PlacePatterns& place_patterns(std::string_view place) {
  static const auto table = [] {
    std::map<std::string_view, PlacePatterns> classes;
    for (const std::vector<std::string_view>& row : table_rows("places.txt")) {
      for (const std::string_view word : PathNames(row).subspan(1)) {
        const bool is_folder = word.ends_with('/');
        classes[row[0]].push_back({split(word.substr(0, word.size() - (is_folder ? 1 : 0)), '/'), is_folder});
      }
    }
    return classes;
  }();
  return table.at(place);
}

class PathPlace {
 public:
  explicit PathPlace(std::string_view path) : lowered_(lower(path)), names_(split(lowered_, '/')) {}
  PathPlace(const PathPlace&) = delete;

  [[nodiscard]] bool is(std::string_view place) const {
    return std::ranges::any_of(place_patterns(place),
                               [&](const PlacePattern& pattern) { return pattern.matches(names_); });
  }

  /// Tools keep their caches in node_modules too, and those hold what was built from the user's files.
  [[nodiscard]] bool is_package() const {
    return is("package") && !lowered_.contains("node_modules/.cache/");
  }

  /// Such as .env.example, which is there to be copied and filled in.
  [[nodiscard]] bool is_template() const {
    const std::string name = replace_all(replace_all(names_.back(), "-", "."), "_", ".");
    constexpr auto marks = std::to_array<std::string_view>(
        {"example", "examples", "sample", "template", "tmpl", "tpl", "dist", "default", "defaults"});
    return std::ranges::any_of(split(name, '.'),
                               [&](std::string_view word) { return std::ranges::count(marks, word) > 0; });
  }

 private:
  std::string lowered_;
  std::vector<std::string_view> names_;
};

}  // namespace

FileRole role_of(std::string_view path) {
  using enum FileRole;
  if (path.empty()) return ordinary;
  const PathPlace place(path);
  const auto has = [&](FileRole role) { return place.is(enum_names(role)[static_cast<std::size_t>(role)]); };
  for (const FileRole role : {netrc, pgpass, bare_token, git_config, store}) {
    if (has(role)) return role;
  }
  if ((path.ends_with("/config") || path.ends_with("/config.worktree")) && path.contains(".git/"))
    return git_config;
  if (has(settings) && !place.is_template()) return settings;
  if (place.is_package()) return package;
  return has(config) && !place.is_template() ? config : ordinary;
}

bool is_in_package(std::string_view path) {
  return PathPlace(path).is_package();
}

bool is_local_to_installation(std::string_view path) {
  return !path.contains('/') || PathPlace(path).is("local");
}

bool is_test_or_doc(std::string_view path) {
  return PathPlace(path).is("tests");
}

bool is_build_output(std::string_view path) {
  return PathPlace(path).is("built");
}

}  // namespace cofferdam::secrets
