#include "workspace/protect/outer_pattern.hpp"

#include <fnmatch.h>

#include <span>

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "storage/patterns.hpp"
#include "workspace/survey/view.hpp"

namespace cofferdam::workspace {
namespace {

using PathNames = std::span<const std::string>;

std::vector<std::string> names_in_path(std::string_view path) {
  std::vector<std::string> names;
  for (const std::string_view name : split(path, '/')) {
    if (!name.empty() && name != ".") names.emplace_back(name);
  }
  return names;
}

/// Follows symlinks only as far as the workspace: those in it are protected along with their targets.
std::string resolve_up_to(const std::string& workspace, const std::string& path) {
  std::string reached = "/";
  for (const std::string& name : names_in_path(path)) {
    const bool has_arrived = is_within(reached, workspace);
    reached = join_path(reached, name);
    if (!has_arrived) reached = View().resolve(reached);
  }
  return reached;
}

std::string extend_pattern(std::string pattern, PathNames globs) {
  for (const std::string& glob : globs) pattern = join_path(pattern, glob);
  return pattern;
}

/// Adds what is left of `globs` for each way in which they can match the folders `way`.
void add_remainders(PathNames globs, PathNames way, std::vector<std::string>& found) {
  if (globs.empty() || way.empty()) {
    found.push_back(extend_pattern("./", globs));
  } else if (globs.front() == "**") {
    add_remainders(globs.subspan(1), way, found);
    add_remainders(globs, way.subspan(1), found);
  } else if (::fnmatch(globs.front().c_str(), way.front().c_str(), FNM_CASEFOLD) == 0) {
    add_remainders(globs.subspan(1), way.subspan(1), found);
  }
}

}  // namespace

std::vector<std::string> patterns_within(const std::string& workspace, std::string_view pattern,
                                         const std::string& folder, const Environment& host) {
  const std::size_t first_glob = pattern.find_first_of("*?[\\");
  // With no slash before the glob, npos + 1 is 0.
  const std::size_t plain =
      first_glob == std::string_view::npos ? pattern.size() : pattern.rfind('/', first_glob) + 1;
  const std::string start = resolve_up_to(workspace, host.resolve(pattern.substr(0, plain), folder));
  const std::vector<std::string> globs = names_in_path(pattern.substr(plain));

  std::vector<std::string> found;
  if (is_within(start, workspace)) {
    found.push_back(extend_pattern(storage::literal_pattern(relative_path(start, workspace)), globs));
  } else if (is_within(workspace, start)) {
    add_remainders(globs, names_in_path(relative_path(workspace, start)), found);
  }
  return found;
}

}  // namespace cofferdam::workspace
