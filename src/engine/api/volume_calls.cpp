// Volumes.
#include "config/sections/engine_section.hpp"
#include "engine/api/call.hpp"

namespace cofferdam::engine {
namespace {

Result<Volume> volume_named(const Call& call) {
  auto volume = call.engine.volumes.find(call.name);
  if (volume && call.may_see(volume->labels)) return volume;
  return Failure(
      Error{fmt::format("get {}: no such volume", printable(call.name, 200)), Fault::bad_input, ENOENT});
}

Json show_volume(const Volume& volume) {
  return Json::object({{"Name", volume.name},
                       {"Driver", "local"},
                       {"Mountpoint", ""},
                       {"CreatedAt", format_time(volume.created)},
                       {"Labels", encode(volume.labels)},
                       {"Scope", "local"},
                       {"Options", nullptr}});
}

Status list_volumes(Call& call) {
  const Filters filters = TRY(call.filters({"name", "driver", "dangling"}));
  Json listed = Json::array();
  for (const Volume& volume : call.engine.volumes.list()) {
    if (call.may_see(volume.labels) && filters.passes_labels(volume.labels) &&
        filters.finds("name", volume.name) && filters.is("driver", "local") &&
        (!filters.has("dangling") || filters.is_flag("dangling", call.engine.users_of(volume).empty()))) {
      listed.push(show_volume(volume));
    }
  }
  return call.send(Json::object({{"Volumes", listed}, {"Warnings", nullptr}}));
}

Status create_volume(Call& call) {
  Reading reading{.droppable = call.engine.setting.config.engine->drop_fields};
  VolumeRequest request = TRY(read_volume_request(TRY(call.body()), reading));
  return call.send(show_volume(TRY(call.engine.create_volume(request.name, std::move(request.labels)))), 201);
}

Status inspect_volume(Call& call) {
  return call.send(show_volume(TRY(volume_named(call))));
}

Status remove_volume(Call& call) {
  const Result<Volume> volume = volume_named(call);
  if (volume || !call.flag("force")) TRY(call.engine.remove(TRY(volume)));
  return call.send_status(204);
}

Status prune_volumes(Call& call) {
  const Filters filters = TRY(call.filters({"all"}));
  const bool all = filters.has("all") && filters.is_flag("all", true);
  Json removed = Json::array();
  for (const Volume& volume : call.engine.volumes.list()) {
    if ((all || volume.is_anonymous()) && call.may_see(volume.labels) &&
        filters.passes_labels(volume.labels) && call.engine.remove(volume))
      removed.push(volume.name);
  }
  return call.send(Json::object({{"VolumesDeleted", removed}, {"SpaceReclaimed", 0}}));
}

}  // namespace

std::span<const Operation> volume_operations() {
  static constexpr Operation table[] = {
      {"GET", "/volumes", list_volumes, true},         {"POST", "/volumes/create", create_volume},
      {"POST", "/volumes/prune", prune_volumes, true}, {"GET", "/volumes/*", inspect_volume},
      {"DELETE", "/volumes/*", remove_volume, true},
  };
  return table;
}

}  // namespace cofferdam::engine
