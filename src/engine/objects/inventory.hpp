// All that an engine has, and the changes that concern more than one kind of it.
#pragma once

#include "engine/objects/container.hpp"
#include "engine/objects/execs.hpp"

namespace cofferdam::engine {

/// Thread-safe.
class Inventory : public Facilities {
 public:
  /// Takes up what is in the setting's folder. Every container is stopped.
  static Result<std::unique_ptr<Inventory>> open(Setting setting);
  using Facilities::Facilities;
  ~Inventory();

  /// Newest first.
  [[nodiscard]] std::vector<std::shared_ptr<Container>> containers() const;
  /// By its id, its name, or the start of its id.
  [[nodiscard]] Result<std::shared_ptr<Container>> find(std::string_view wanted) const;

  /// `name` may be empty.
  Result<std::shared_ptr<Container>> create(std::string name, const Json& body);
  Status rename(Container& container, const std::string& name);
  Status remove(Container& container, bool force, bool with_volumes);

  Status connect(Container& container, const Network& network, Endpoint endpoint);
  Status disconnect(Container& container, const Network& network);
  /// The ids of the containers that are on it, or only of those that run.
  [[nodiscard]] std::vector<std::string> users_of(const Network& network, bool only_active) const;
  Status remove(const Network& network);

  /// One that exists is returned as it is. With no name it is anonymous.
  Result<Volume> create_volume(const std::string& name, Variables labels);
  [[nodiscard]] std::vector<std::string> users_of(const Volume& volume) const;
  Status remove(const Volume& volume);

  [[nodiscard]] std::vector<std::string> users_of(const image::Image& image) const;

  /// Ends every run, each after a short grace. Nothing starts afterwards.
  void stop_all();
  /// After `stop_all`: removes the containers, the volumes and a sandbox's images.
  Status remove_all();

  Execs execs;

 private:
  Status load_containers();
  [[nodiscard]] Status check_name_is_free(const std::string& name) const;
  [[nodiscard]] Result<std::string> free_address();
  Status settle_networks(Recipe& recipe) const;
  Status settle_volumes(Recipe& recipe);
  Status set_networks(Container& container,
                      const std::function<Status(std::map<std::string, Endpoint>&)>& edit);
  std::vector<std::string> ids_where(const std::function<bool(const Particulars&)>& fits) const;

  /// Held while something is made or removed, so that nothing is removed as it comes into use.
  std::recursive_mutex changing_;
  std::uint32_t last_address_ = 1;
  mutable std::mutex listing_;
  std::vector<std::shared_ptr<Container>> containers_;
};

}  // namespace cofferdam::engine
