#include "workspace/survey/view.hpp"

#include <fcntl.h>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::workspace {

bool is_stand_in(const std::string& path) {
  return read_link(AT_FDCWD, path) == stand_in_target;
}

void View::replace(const std::string& path, storage::NodeType type, std::string source) {
  replaced_[path] = {type, std::move(source)};
}

const std::string& View::source_of(const std::string& path) const {
  const auto found = replaced_.find(path);
  return found == replaced_.end() ? path : found->second.source;
}

storage::NodeType View::type(const std::string& path) const {
  if (const auto found = replaced_.find(path); found != replaced_.end()) return found->second.type;
  const std::optional<struct stat> status = status_of(path);
  if (!status || (S_ISLNK(status->st_mode) && is_stand_in(path))) return storage::NodeType::none;
  return storage::Node::from(*status).type;
}

std::optional<std::string> View::read(const std::string& path, std::size_t limit) const {
  if (type(path) != storage::NodeType::file) return std::nullopt;
  const Result<Fd> file = open_file(source_of(path), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!file) return std::nullopt;
  Result<std::string> content = read_all(file->get(), limit);
  if (!content) return std::nullopt;
  return std::move(*content);
}

std::string View::resolve(const std::string& path, std::vector<std::string>* links) const {
  constexpr int max_links = 40;  // The kernel's limit.
  std::vector<std::string> pending;
  const auto push_front = [&](const std::string& text) {
    const std::vector<std::string_view> names = split(text, '/');
    pending.insert(pending.end(), names.rbegin(), names.rend());
  };
  push_front(path);
  std::string reached = "/";
  for (int followed = 0; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (name.empty() || name == ".") continue;
    std::string next = name == ".." ? normalise_path(reached + "/..") : join_path(reached, name);
    if (type(next) != storage::NodeType::link || ++followed > max_links) {
      reached = std::move(next);
      continue;
    }
    const std::string target = read_link(AT_FDCWD, source_of(next)).value_or("");
    if (links != nullptr) links->push_back(std::move(next));
    if (target.starts_with('/')) reached = "/";
    push_front(target);
  }
  return reached;
}

}  // namespace cofferdam::workspace
