// Networks and volumes: named things with no life of their own, each kind kept in one file.
#pragma once

#include <map>
#include <mutex>
#include "base/text/encoding.hpp"
#include "engine/objects/setting.hpp"
#include "engine/terms/faults.hpp"
#include "storage/record.hpp"

namespace cofferdam::engine {

struct Registered {
  std::string name;
  std::string id = random_hex(64);
  Time created = now();
  Variables labels;

  void fields(Shape& shape) {
    shape.field("name", name);
    shape.field("id", id);
    shape.field("created", created);
    shape.sparse("labels", labels);
  }
};

struct Network : Registered {
  static constexpr std::string_view kind = "network";
  bool internal = false;  ///< It gives its containers no routes.

  [[nodiscard]] bool is_predefined() const { return name == "bridge" || name == "none"; }

  void fields(Shape& shape) {
    Registered::fields(shape);
    shape.sparse("internal", internal);
  }
};

struct Volume : Registered {
  static constexpr std::string_view kind = "volume";
  static constexpr const char* anonymous_label = "com.docker.volume.anonymous";

  [[nodiscard]] bool is_anonymous() const { return labels.contains(anonymous_label); }
  /// Its name among the account's volumes, which every engine shares.
  [[nodiscard]] storage::SandboxName kept_as() const {
    return storage::SandboxName::after("volume-" + id.substr(0, 32));
  }
};

/// Thread-safe.
template <class T>
class Register {
 public:
  Status load(std::string path) {
    path_ = std::move(path);
    stored_ = TRY(storage::read_stored<Stored>(path_, stored_version)).value_or(Stored());
    return {};
  }

  [[nodiscard]] std::vector<T> list() const {
    const std::lock_guard lock(mutex_);
    std::vector<T> all;
    all.reserve(stored_.items.size());
    for (const auto& [name, item] : stored_.items) all.push_back(item);
    return all;
  }

  /// By its name, or by 12 or more digits of its id.
  [[nodiscard]] Result<T> find(const std::string& wanted) const {
    const std::lock_guard lock(mutex_);
    if (const auto named = stored_.items.find(wanted); named != stored_.items.end()) return named->second;
    for (const auto& [name, item] : stored_.items) {
      if (wanted.size() >= 12 && item.id.starts_with(wanted)) return item;
    }
    return no_such(T::kind, wanted);
  }

  Status add(const T& item) {
    const std::lock_guard lock(mutex_);
    if (stored_.items.contains(item.name))
      return conflict("{} with name {} already exists", T::kind, item.name);
    if (stored_.items.size() >= most_objects)
      return refuse("an engine has at most {} {}s", most_objects, T::kind);
    stored_.items.emplace(item.name, item);
    Status saved = save();
    if (!saved) stored_.items.erase(item.name);
    return saved;
  }

  Status remove(const std::string& name) {
    const std::lock_guard lock(mutex_);
    stored_.items.erase(name);
    return save();
  }

 private:
  struct Stored {
    std::map<std::string, T> items;

    void fields(Shape& shape) { shape.field("items", items); }
  };

  [[nodiscard]] Status save() const { return storage::write_record(path_, stored_version, encode(stored_)); }

  mutable std::mutex mutex_;
  std::string path_;
  Stored stored_;
};

}  // namespace cofferdam::engine
