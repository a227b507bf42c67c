#include "engine/objects/inventory.hpp"

#include <algorithm>
#include <csignal>
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "config/sections/engine_section.hpp"
#include "config/sections/network_section.hpp"
#include "engine/objects/launch.hpp"
#include "image/kept.hpp"

namespace cofferdam::engine {
namespace {

std::string name_of_container(const Container& container) {
  return container.peek([](const Particulars& now) { return now.name; });
}

}  // namespace

Result<std::unique_ptr<Inventory>> Inventory::open(Setting setting) {
  auto made = std::make_unique<Inventory>(std::move(setting));
  Inventory& self = *made;
  const std::string& folder = self.setting.folder;
  TRY(self.networks.load(folder + "/networks.json"));
  TRY(self.volumes.load(folder + "/volumes.json"));
  if (!self.networks.find("bridge")) TRY(self.networks.add({{.name = "bridge"}}));
  if (!self.networks.find("none")) TRY(self.networks.add({{.name = "none"}, true}));
  self.switchboard = TRY(Switchboard::open(folder + "/switchboard", self.setting.parent.get()));
  self.discard = [&self](const std::string& id) {
    const auto container = self.find(id);
    const Status removed = container ? self.remove(**container, false, true) : Status();
    if (!removed && removed.error().code != EBUSY) notice(removed.error().message);
  };
  TRY(self.load_containers());
  return made;
}

Inventory::~Inventory() {
  stop_all();
  crew.wait();
}

Status Inventory::load_containers() {
  const std::string folder = setting.folder + "/containers";
  TRY(make_folders(folder));
  for (const FolderEntry& entry : TRY(list_folder(folder))) {
    const auto stored = storage::read_stored<StoredContainer>(
        fmt::format("{}/{}/container.json", folder, entry.name), stored_version);
    if (!stored) {
      notice(stored.error().message + "; that container is passed over");
    } else if (*stored) {
      containers_.push_back(std::make_shared<Container>(*this, **stored));
    } else {
      TRY(remove_tree(folder + "/" + entry.name));
    }
  }
  std::ranges::sort(containers_, std::greater(), [](const auto& container) {
    return container->peek([](const Particulars& now) { return now.created; });
  });
  for (const std::string& id :
       ids_where([](const Particulars& now) { return now.recipe.auto_remove && now.started; }))
    discard(id);
  return {};
}

std::vector<std::shared_ptr<Container>> Inventory::containers() const {
  const std::lock_guard lock(listing_);
  return containers_;
}

std::vector<std::string> Inventory::ids_where(const std::function<bool(const Particulars&)>& fits) const {
  std::vector<std::string> ids;
  for (const auto& container : containers()) {
    if (container->peek(fits)) ids.push_back(container->id());
  }
  return ids;
}

Result<std::shared_ptr<Container>> Inventory::find(std::string_view wanted) const {
  if (wanted.starts_with('/')) wanted.remove_prefix(1);
  std::vector<std::shared_ptr<Container>> by_start;
  for (const auto& container : containers()) {
    if (container->id() == wanted ||
        container->peek([&](const Particulars& now) { return now.name == wanted; }))
      return container;
    if (!wanted.empty() && container->id().starts_with(wanted)) by_start.push_back(container);
  }
  if (by_start.size() > 1) return bad_input("multiple IDs found with provided prefix: {}", wanted);
  if (by_start.empty()) return no_such("container", wanted);
  return by_start[0];
}

Status Inventory::check_name_is_free(const std::string& name) const {
  TRY(check_name("container", name));
  const std::vector<std::string> holders =
      ids_where([&](const Particulars& now) { return now.name == name; });
  if (holders.empty()) return {};
  return conflict(
      R"(Conflict. The container name "/{}" is already in use by container "{}". You have to remove (or rename) that container to be able to reuse that name.)",
      name, holders[0]);
}

/// In turn, so that an address which a peer remembers does not soon lead to another container.
Result<std::string> Inventory::free_address() {
  if (containers().size() >= most_objects) return refuse("an engine has at most {} containers", most_objects);
  std::set<std::string> taken;
  for (const auto& container : containers())
    taken.insert(container->peek([](const Particulars& now) { return now.address; }));
  for (;;) {
    last_address_ = last_address_ >= 0xfefe ? 2 : last_address_ + 1;
    const std::uint32_t last = last_address_ & 255;
    std::string address = fmt::format("{}{}.{}", broker::peers::address_prefix, last_address_ >> 8, last);
    if (last != 0 && last != 255 && !taken.contains(address)) return address;
  }
}

Status Inventory::settle_networks(Recipe& recipe) const {
  std::map<std::string, Endpoint> by_name;
  for (auto& [wanted, endpoint] : recipe.networks) {
    for (auto& [alias, linked] : endpoint.links) linked = name_of_container(*TRY(find(linked)));
    // A client may name one network by its id and by its name.
    Endpoint& settled = by_name[TRY(networks.find(wanted)).name];
    settled.aliases.insert(settled.aliases.end(), endpoint.aliases.begin(), endpoint.aliases.end());
    settled.links.merge(endpoint.links);
  }
  if (by_name.contains("none") && by_name.size() > 1)
    return bad_input("a container on the network `none` can be on no other");
  recipe.networks = std::move(by_name);
  return {};
}

Status Inventory::settle_volumes(Recipe& recipe) {
  for (const std::string& written : recipe.volumes_from) {
    const std::vector<std::string_view> pieces = split(written, ':');
    for (Mount mount : TRY(find(pieces[0]))->particulars().recipe.mounts) {
      if (mount.type == MountType::tmpfs) continue;
      mount.writable = mount.writable && pieces.back() != "ro";
      std::erase_if(recipe.mounts, [&](const Mount& own) {
        return own.target == mount.target && own.type == MountType::volume && own.source.empty();
      });
      if (std::ranges::count(recipe.mounts, mount.target, &Mount::target) == 0)
        recipe.mounts.push_back(std::move(mount));
    }
  }
  for (Mount& mount : recipe.mounts) {
    if (mount.type == MountType::volume) mount.source = TRY(create_volume(mount.source, mount.labels)).name;
  }
  return {};
}

Result<std::shared_ptr<Container>> Inventory::create(std::string name, const Json& body) {
  const image::Image image = TRY(images.find(TRY(read_image_name(body))));
  StoredContainer stored{
      .id = random_hex(64),
      .image_id = image.id,
      .created = now(),
      .recipe = TRY(read_container_request(body, image.config["config"], *setting.config.engine))};
  if (name.starts_with('/')) name.erase(0, 1);
  stored.name = name.empty() ? "container_" + stored.id.substr(0, 12) : name;
  if (stored.recipe.hostname.empty()) stored.recipe.hostname = stored.id.substr(0, 12);
  TRY(admit(setting, stored.recipe));

  const std::lock_guard lock(changing_);
  TRY(check_name_is_free(stored.name));
  stored.address = TRY(free_address());
  TRY(settle_networks(stored.recipe));
  TRY(settle_volumes(stored.recipe));
  auto container = std::make_shared<Container>(*this, std::move(stored));
  TRY(make_folders(container->folder()));
  TRY(container->save());
  container->announce("create");
  const std::lock_guard listing(listing_);
  containers_.insert(containers_.begin(), container);
  return container;
}

Status Inventory::rename(Container& container, const std::string& name) {
  const std::lock_guard lock(changing_);
  TRY(check_name_is_free(name));
  const std::string old = name_of_container(container);
  TRY(container.change([&](Particulars& now) {
    now.name = name;
    return Status();
  }));
  container.announce("rename", {{"oldName", "/" + old}});
  return {};
}

Status Inventory::remove(Container& container, bool force, bool with_volumes) {
  TRY(container.retire(force));
  TRY(container.erase());
  {
    const std::lock_guard listing(listing_);
    std::erase_if(containers_, [&](const auto& listed) { return listed.get() == &container; });
  }
  for (const Mount& mount : container.particulars().recipe.mounts) {
    if (!with_volumes || mount.type != MountType::volume) continue;
    // Another container may still use it.
    if (const auto volume = volumes.find(mount.source); volume && volume->is_anonymous())
      (void)remove(*volume);
  }
  container.mark_removed();
  return {};
}

Status Inventory::set_networks(Container& container,
                               const std::function<Status(std::map<std::string, Endpoint>&)>& edit) {
  const bool has_routes = setting.parent || !setting.config.network->broker.routes.empty();
  return container.change([&](Particulars& now) -> Status {
    std::map<std::string, Endpoint> next = now.recipe.networks;
    TRY(edit(next));
    if (now.is_active() && has_routes && has_way_out(*this, next) != has_way_out(*this, now.recipe.networks))
      return refuse(
          "Cofferdam refuses to give a running container its routes, or to take them away; stop it first");
    now.recipe.networks = std::move(next);
    return {};
  });
}

Status Inventory::connect(Container& container, const Network& network, Endpoint endpoint) {
  const std::lock_guard lock(changing_);
  TRY(networks.find(network.id));
  for (auto& [alias, linked] : endpoint.links) linked = name_of_container(*TRY(find(linked)));
  TRY(set_networks(container, [&](std::map<std::string, Endpoint>& next) -> Status {
    next[network.name] = endpoint;
    if (next.contains("none") && next.size() > 1)
      return bad_input("a container on the network `none` can be on no other");
    return {};
  }));
  feed.add({"network",
            "connect",
            network.id,
            {{"container", container.id()}, {"name", network.name}, {"type", "bridge"}}});
  return {};
}

Status Inventory::disconnect(Container& container, const Network& network) {
  TRY(set_networks(container, [&](std::map<std::string, Endpoint>& next) {
    return next.erase(network.name) > 0
               ? Status()
               : bad_input("container {} is not connected to network {}", container.id(), network.name);
  }));
  feed.add({"network",
            "disconnect",
            network.id,
            {{"container", container.id()}, {"name", network.name}, {"type", "bridge"}}});
  return {};
}

std::vector<std::string> Inventory::users_of(const Network& network, bool only_active) const {
  return ids_where([&](const Particulars& now) {
    return now.recipe.networks.contains(network.name) && (now.is_active() || !only_active);
  });
}

Status Inventory::remove(const Network& network) {
  const std::lock_guard lock(changing_);
  if (network.is_predefined())
    return conflict("{} is a pre-defined network and cannot be removed", network.name);
  if (!users_of(network, true).empty())
    return conflict("error while removing network: network {} has active endpoints", network.name);
  // A later network of that name is another one.
  for (const std::string& id : users_of(network, false)) {
    if (const auto container = find(id)) (void)disconnect(**container, network);
  }
  TRY(networks.remove(network.name));
  feed.add({"network", "destroy", network.id, {{"name", network.name}, {"type", "bridge"}}});
  return {};
}

Result<Volume> Inventory::create_volume(const std::string& name, Variables labels) {
  const std::lock_guard lock(changing_);
  if (auto known = volumes.find(name); known && known->name == name) return known;
  if (name.empty()) labels[Volume::anonymous_label] = "";
  Volume volume{{.name = name.empty() ? random_hex(64) : name, .labels = std::move(labels)}};
  TRY(check_name("volume", volume.name));
  TRY(volumes.add(volume));
  feed.add({"volume", "create", volume.name, {{"driver", "local"}}});
  return volume;
}

std::vector<std::string> Inventory::users_of(const Volume& volume) const {
  const auto is_it = [&](const Mount& mount) {
    return mount.type == MountType::volume && mount.source == volume.name;
  };
  return ids_where([&](const Particulars& now) { return std::ranges::any_of(now.recipe.mounts, is_it); });
}

Status Inventory::remove(const Volume& volume) {
  const std::lock_guard lock(changing_);
  if (const auto users = users_of(volume); !users.empty())
    return conflict("remove {}: volume is in use - [{}]", volume.name, join(users, ", "));
  TRY(image::remove_volume(setting.account(), volume.kept_as()));
  TRY(volumes.remove(volume.name));
  feed.add({"volume", "destroy", volume.name, {{"driver", "local"}}});
  return {};
}

std::vector<std::string> Inventory::users_of(const image::Image& image) const {
  return ids_where([&](const Particulars& now) { return now.image_id == image.id; });
}

void Inventory::stop_all() {
  static constexpr std::int64_t grace_seconds = 2;
  is_closing = true;
  Crew stopping;
  for (const auto& container : containers()) {
    const auto stop = [this, container] {
      container->await_turn();
      container->stop(setting.parent ? std::optional(SIGKILL) : std::nullopt, grace_seconds);
    };
    if (!stopping.go(stop)) stop();
  }
}

Status Inventory::remove_all() {
  for (const auto& container : containers()) TRY(remove(*container, true, false));
  for (const Volume& volume : volumes.list()) TRY(remove(volume));
  images.remove_private();
  return {};
}

}  // namespace cofferdam::engine
