#include "base/text/glob.hpp"

#include <glob.h>

#include "base/text/path.hpp"

namespace cofferdam {

std::vector<std::string> matching_paths(std::string_view folder, std::string_view pattern) {
  std::string literal;
  for (const char byte : folder) {
    if (std::string_view("\\*?[]{},").contains(byte)) literal += '\\';
    literal += byte;
  }
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(join_path(literal, pattern).c_str(), GLOB_BRACE, nullptr, &found) == 0) {
    for (std::size_t index = 0; index < found.gl_pathc; ++index)
      paths.push_back(normalise_path(found.gl_pathv[index]));
  }
  globfree(&found);
  return paths;
}

}  // namespace cofferdam
