#include "image/layers/view.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "image/layers/archive.hpp"

namespace cofferdam::image {
namespace {

constexpr int most_view_links = 40;

/// Given the folders that are merged at some path, topmost first: what is merged at `name` in it.
std::vector<std::string> merged_at(const std::vector<std::string>& folders, std::string_view name) {
  std::vector<std::string> merged;
  for (const std::string& folder : folders) {
    const std::string path = join_path(folder, name);
    const std::optional<struct stat> status = status_of(path);
    if (!status) continue;
    const bool is_whiteout = S_ISCHR(status->st_mode);
    if (S_ISDIR(status->st_mode) || (merged.empty() && !is_whiteout)) merged.push_back(path);
    char mark = 0;
    if (!S_ISDIR(status->st_mode) ||
        (lgetxattr(path.c_str(), opaque_attribute, &mark, 1) == 1 && mark == 'y'))
      break;
  }
  return merged;
}

}  // namespace

std::optional<std::string> locate_in_layers(const std::vector<std::string>& layers, const std::string& path) {
  std::vector<std::vector<std::string>> trail = {{layers.rbegin(), layers.rend()}};
  int links = 0;
  for (std::string rest = path; !rest.empty();) {
    const std::size_t slash = rest.find('/');
    const std::string name = rest.substr(0, slash);
    rest.erase(0, slash == std::string::npos ? slash : slash + 1);
    if (name == ".." && trail.size() > 1) trail.pop_back();
    if (name.empty() || name == "." || name == "..") continue;
    std::vector<std::string> merged = merged_at(trail.back(), name);
    if (merged.empty()) return std::nullopt;
    const Result<std::string> target = read_link(AT_FDCWD, merged.front());
    if (!target) {
      trail.push_back(std::move(merged));
      continue;
    }
    if (++links > most_view_links) return std::nullopt;
    if (target->starts_with('/')) trail.resize(1);
    rest = *target + "/" + rest;
  }
  return trail.back().empty() ? std::nullopt : std::optional(trail.back().front());
}

std::string read_in_layers(const std::vector<std::string>& layers, const std::string& path,
                           std::size_t limit) {
  const std::optional<std::string> found = locate_in_layers(layers, path);
  const std::optional<struct stat> status = found ? status_of(*found) : std::nullopt;
  return status && S_ISREG(status->st_mode) ? read_file(*found, limit).value_or("") : "";
}

}  // namespace cofferdam::image
