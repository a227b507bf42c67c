// The images that an engine's clients see. On the host those are the user's. A sandbox sees only those that
// `images` in [engine] names and those that it has made, and the names that it gives are its own: it can
// neither read the user's other images, nor put one of its own in their place.
#pragma once

#include <mutex>
#include <set>
#include "engine/objects/setting.hpp"
#include "image/store/store.hpp"

namespace cofferdam::engine {

/// Thread-safe. The calls mean what the store's do.
class Images {
 public:
  explicit Images(const Setting& setting) : setting_(setting), store_(setting.host) {}

  [[nodiscard]] const image::Store& store() const { return store_; }
  [[nodiscard]] bool is_private() const { return setting_.parent != nullptr; }

  [[nodiscard]] Result<image::Image> find(const std::string& reference) const;
  [[nodiscard]] Result<std::vector<image::Image>> list() const;
  Result<image::Image> pull(const std::string& name, const image::PullOptions& options) const;
  Result<image::Image> tag(const std::string& reference, const std::string& name);
  Result<image::Store::Removed> remove(const std::string& reference, bool force);

  /// Takes in an image that was built or committed for a client, and has no name yet.
  Status adopt(const image::Image& made, const std::vector<std::string>& names);
  /// Removes what a sandbox has made, also for an engine that was killed.
  void remove_private() const;

 private:
  [[nodiscard]] bool is_offered(const std::string& full_name) const;
  /// With the names that the sandbox may know; nothing if it may not see the image.
  [[nodiscard]] std::optional<image::Image> as_seen(image::Image image) const;

  const Setting& setting_;
  image::Store store_;
  mutable std::mutex mutex_;
  std::set<std::string> made_;
  std::map<std::string, std::string> names_;  ///< Ids, by the sandbox's own names.
};

}  // namespace cofferdam::engine
