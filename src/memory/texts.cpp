#include "memory/texts.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::memory {

Result<std::string> keep_memory_text(const MemoryLabels& store, storage::Tree& tree,
                                     const std::string& path) {
  const storage::Node node = TRY(tree.node(path));
  if (!node.is_leaf()) return std::string();
  if (node.size <= MemoryLabels::max_text)
    return store.keep_text(TRY(tree.read(path, MemoryLabels::max_text)));
  return store.keep_text(TRY(read_some(TRY(tree.open_regular(path)).get(), MemoryLabels::max_text)));
}

Status place_memory_text(const MemoryLabels& store, storage::Tree& tree, const std::string& path,
                         const std::string& key, bool is_link) {
  const storage::Node present = TRY(tree.node(path));
  if (key.empty() && !present.exists()) return {};
  const std::string text = TRY(store.text(key));
  const storage::Place place = TRY(tree.prepare(path));
  if (key.empty() || present.is_folder()) TRY(remove_tree(place.folder, place.name));
  if (key.empty()) return {};

  const std::string draft = ".cofferdam-" + random_hex(16);
  Status status;
  if (is_link) {
    if (::symlinkat(text.c_str(), place.folder, draft.c_str()) != 0)
      status = fail_errno("cannot make a link");
  } else {
    const mode_t mode = present.type == storage::NodeType::file ? present.mode & 0777 : 0644;
    const Fd file = TRY(open_beneath(place.folder, draft, O_WRONLY | O_CREAT | O_EXCL, mode));
    status = write_all(file.get(), text);
    if (status && ::fdatasync(file.get()) != 0) status = fail_errno("cannot sync");
  }
  if (status && ::renameat(place.folder, draft.c_str(), place.folder, place.name.c_str()) != 0) {
    status = fail_errno("cannot rename");
  }
  if (status) return {};
  ::unlinkat(place.folder, draft.c_str(), 0);
  return Failure(status.error().within(printable(join_path(tree.root(), path))));
}

}  // namespace cofferdam::memory
