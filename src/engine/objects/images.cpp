#include "engine/objects/images.hpp"

#include <algorithm>
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "config/sections/engine_section.hpp"
#include "engine/terms/faults.hpp"

namespace cofferdam::engine {

bool Images::is_offered(const std::string& full_name) const {
  return std::ranges::any_of(setting_.config.engine->images, [&](const std::string& pattern) {
    return image::matches_pattern(pattern, full_name);
  });
}

std::optional<image::Image> Images::as_seen(image::Image image) const {
  if (!is_private()) return image;
  const std::lock_guard lock(mutex_);
  std::erase_if(image.names,
                [&](const std::string& name) { return names_.contains(name) || !is_offered(name); });
  for (const auto& [name, id] : names_) {
    if (id == image.id) image.names.push_back(name);
  }
  if (image.names.empty() && !made_.contains(image.id)) return std::nullopt;
  return image;
}

Result<image::Image> Images::find(const std::string& reference) const {
  std::string wanted = reference;
  const Result<std::string> name = image::full_name(reference);
  if (const std::lock_guard lock(mutex_); name && names_.contains(*name)) wanted = names_.at(*name);
  Result<image::Image> found =
      image::names_a_path(wanted) ? no_such("image", reference) : store_.find(wanted);
  if (!found) return found.error().code == ENOENT ? no_such("image", reference) : Failure(found.error());
  std::optional<image::Image> seen = as_seen(*std::move(found));
  // An image that it may see can have other names, which it may not.
  if (!seen ||
      (is_private() && name && std::ranges::count(seen->names, *name) == 0 && !seen->id.contains(reference)))
    return no_such("image", reference);
  return *std::move(seen);
}

Result<std::vector<image::Image>> Images::list() const {
  std::vector<image::Image> listed;
  for (image::Image& image : TRY(store_.list())) {
    if (auto seen = as_seen(std::move(image))) listed.push_back(*std::move(seen));
  }
  return listed;
}

Result<image::Image> Images::pull(const std::string& name, const image::PullOptions& options) const {
  if (image::names_a_path(name))
    return refuse("Cofferdam refuses to pull {}: it names a file of the host's", printable(name, 200));
  const std::string full = TRY(image::full_name(name));
  if (!is_private()) return store_.pull(full, options);
  if (!is_offered(full)) {
    return refuse("Cofferdam refuses to pull {0}: to allow it, add \"{0}\" to `images` in [engine]",
                  image::short_name(full));
  }
  // A login of the sandbox's choosing would carry its data out.
  return store_.pull(full, {.progress = options.progress});
}

Result<image::Image> Images::tag(const std::string& reference, const std::string& name) {
  const std::string id = TRY(find(reference)).id;
  if (!is_private()) return store_.tag(id, name);
  const std::string full = TRY(image::full_name(name));
  {
    const std::lock_guard lock(mutex_);
    if (names_.size() >= most_objects)
      return refuse("a sandbox gives at most {} names to images", most_objects);
    names_[full] = id;
  }
  return find(id);
}

Result<image::Store::Removed> Images::remove(const std::string& reference, bool force) {
  const image::Image found = TRY(find(reference));
  if (!is_private()) return store_.remove(reference, force);
  const std::string name = image::full_name(reference).value_or("");
  const std::lock_guard lock(mutex_);
  image::Store::Removed removed;
  for (const std::string& known : found.names) {
    if ((known == name || std::ranges::count(found.names, name) == 0) && names_.erase(known) > 0)
      removed.names.push_back(known);
  }
  // Its layers go when the run ends.
  if (removed.names.size() == found.names.size() && made_.erase(found.id) > 0) removed.id = found.id;
  if (removed.names.empty() && removed.id.empty())
    return refuse("Cofferdam refuses to remove {}: it is the user's", printable(reference, 200));
  return removed;
}

Status Images::adopt(const image::Image& made, const std::vector<std::string>& names) {
  if (is_private()) {
    TRY(make_folders(setting_.folder + "/images"));
    TRY(write_file(setting_.folder + "/images/" + made.id, "", 0600, Durability::cached));
    const std::lock_guard lock(mutex_);
    made_.insert(made.id);
  }
  for (const std::string& name : names) TRY(tag(made.id, name));
  return {};
}

void Images::remove_private() const {
  for (const FolderEntry& entry :
       list_folder(setting_.folder + "/images").value_or(std::vector<FolderEntry>())) {
    if (const auto made = store_.find(entry.name); made && made->names.empty())
      (void)store_.remove(entry.name);
  }
}

}  // namespace cofferdam::engine
