#include "workspace/stage/originals.hpp"

#include <dirent.h>

#include <algorithm>

#include "base/text/path.hpp"
#include "workspace/git/index.hpp"
#include "workspace/stage/collect.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::size_t files_at_a_glance = 16;
constexpr std::size_t bytes_at_a_glance = std::size_t{256} << 10;
constexpr std::size_t files_in_a_search = 1000;
constexpr std::size_t bytes_in_a_search = std::size_t{8} << 20;
constexpr std::size_t most_originals_noted = 500'000;

void keep_newest(std::vector<SeenFile>& files, std::size_t count) {
  const auto end = files.begin() + static_cast<std::ptrdiff_t>(std::min(count, files.size()));
  std::partial_sort(files.begin(), end, files.end(), [](const SeenFile& one, const SeenFile& other) {
    return one.node.changed > other.node.changed;
  });
  files.erase(end, files.end());
}

}  // namespace

Originals Originals::glance(const std::string& root, std::int64_t started, std::vector<SeenFile> files) {
  Originals originals;
  std::erase_if(files, [](const SeenFile& file) { return file.path.starts_with(".git/"); });
  if (files.empty()) return originals;
  for (const SeenFile& file : files) originals.note(file, started);
  if (Result<storage::Tree> tree = storage::Tree::open(root, storage::Tree::Access::as_permitted))
    originals.read_newest(*tree, std::move(files), files_at_a_glance, bytes_at_a_glance);
  return originals;
}

Originals Originals::search(const std::string& root, std::int64_t started,
                            const std::atomic<bool>& cancelled) {
  Originals originals;
  Result<storage::Tree> tree = storage::Tree::open(root, storage::Tree::Access::as_permitted);
  if (!tree) return originals;
  std::vector<SeenFile> newest;
  // What is missed only leaves a conflict where there could have been a merge.
  std::ignore = tree->walk("", [&](const std::string& path, unsigned char type) -> Result<bool> {
    if (cancelled || originals.stamps_.size() == most_originals_noted) return fail("enough");
    if (type != DT_REG) return file_name(path) != ".git" && file_name(path) != "node_modules";
    newest.push_back({path, tree->node(path).value_or(storage::Node())});
    originals.note(newest.back(), started);
    if (newest.size() == 4 * files_in_a_search) keep_newest(newest, files_in_a_search);
    return false;
  });
  if (!cancelled) originals.read_newest(*tree, std::move(newest), files_in_a_search, bytes_in_a_search);
  return originals;
}

void Originals::note(const SeenFile& file, std::int64_t started) {
  if (file.node.type == storage::NodeType::file && !changed_since(file.node, started))
    stamps_.emplace(path_key(file.path), file.node);
}

void Originals::read_newest(storage::Tree& tree, std::vector<SeenFile> files, std::size_t most_files,
                            std::size_t most_bytes) {
  const std::size_t largest = most_bytes / 4;
  std::erase_if(files, [&](const SeenFile& file) { return file.node.size > largest || !node(file.path); });
  keep_newest(files, most_files);
  for (const auto& [path, noted] : files) {
    if (noted.size > most_bytes) continue;
    most_bytes -= noted.size;
    const Result<Fd> file = tree.open_regular(path);
    if (!file) continue;
    Result<std::string> text = read_some(file->get(), noted.size + 1);
    struct stat status{};
    if (text && text->size() == noted.size && ::fstat(file->get(), &status) == 0 &&
        storage::Node::from(status).changed == noted.changed) {
      texts_.emplace(path, std::move(*text));
    }
  }
}

void Originals::add(Originals other) {
  stamps_.merge(other.stamps_);
  texts_.merge(other.texts_);
}

const storage::Node* Originals::node(const std::string& path) const {
  const auto found = stamps_.find(path_key(path));
  return found == stamps_.end() ? nullptr : &found->second;
}

const std::string* Originals::text(const std::string& path) const {
  const auto found = texts_.find(path);
  return found == texts_.end() ? nullptr : &found->second;
}

}  // namespace cofferdam::workspace
