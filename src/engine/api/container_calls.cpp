// A container's life.
#include <algorithm>
#include <csignal>
#include "engine/api/call.hpp"
#include "engine/api/views.hpp"

namespace cofferdam::engine {
namespace {

bool passes_container_filters(const Inventory& engine, const Particulars& container, const Filters& filters) {
  const Recipe& recipe = container.recipe;
  const auto is_on = [&](const std::string& wanted) {
    return recipe.networks.contains(engine.networks.find(wanted).value_or(Network()).name);
  };
  const auto is_from = [&](const std::string& wanted) {
    return engine.images.find(wanted).value_or(image::Image()).id == container.image_id;
  };
  const auto mounts = [&](const std::string& wanted) {
    return std::ranges::any_of(
        recipe.mounts, [&](const Mount& mount) { return mount.source == wanted || mount.target == wanted; });
  };
  return filters.passes_labels(recipe.labels) && filters.starts("id", container.id) &&
         (filters.finds("name", container.name) || filters.finds("name", "/" + container.name)) &&
         filters.is("status", encode(container.phase).text()) &&
         filters.is("health", container.health.status.empty() ? "none" : container.health.status) &&
         filters.is("exited", container.phase == Phase::exited ? std::to_string(container.exit_code) : "") &&
         filters.any("network", is_on) && filters.any("ancestor", is_from) && filters.any("volume", mounts);
}

Status list_containers(Call& call) {
  const Filters filters =
      TRY(call.filters({"id", "name", "status", "health", "exited", "network", "ancestor", "volume"}));
  const std::int64_t most = TRY(call.integer("limit")).value_or(0);
  const bool all = call.flag("all") || most > 0 || filters.has("status") || filters.has("exited");
  Json listed = Json::array();
  for (const auto& container : call.engine.containers()) {
    const auto is_candidate = [&](const Particulars& now) {
      return (all || now.is_active()) && filters.passes_labels(now.recipe.labels) &&
             call.may_see(now.recipe.labels) && !(call.is_reapers && now.recipe.is_reaper);
    };
    if ((most > 0 && std::ssize(listed.items()) >= most) || !container->peek(is_candidate)) continue;
    const Particulars now = container->particulars();
    if (passes_container_filters(call.engine, now, filters)) listed.push(show_in_list(call.engine, now));
  }
  return call.send(listed);
}

Status create_container(Call& call) {
  TRY(call.check_platform());
  const auto container = TRY(call.engine.create(call.query("name"), TRY(call.body())));
  Json warnings = Json::array();
  for (const std::string& dropped : container->particulars().recipe.dropped)
    warnings.push(fmt::format("Cofferdam goes without {}, as its config says", dropped));
  return call.send(Json::object({{"Id", container->id()}, {"Warnings", warnings}}), 201);
}

Status inspect_container(Call& call) {
  return call.send(show_in_full(call.engine, TRY(call.container())->particulars()));
}

Status start_container(Call& call) {
  return call.send_status(TRY(TRY(call.container())->start()) ? 204 : 304);
}

Result<std::optional<int>> signal_asked(const Call& call) {
  if (call.query("signal").empty()) return std::nullopt;
  return TRY(parse_signal(call.query("signal")));
}

Status stop_container(Call& call) {
  const auto container = TRY(call.container());
  const auto signal = TRY(signal_asked(call));
  if (!container->stop(signal, TRY(call.integer("t")))) return call.send_status(304);
  container->announce("stop");
  return call.send_status(204);
}

Status restart_container(Call& call) {
  const auto container = TRY(call.container());
  const auto signal = TRY(signal_asked(call));
  TRY(container->restart(signal, TRY(call.integer("t"))));
  return call.send_status(204);
}

Status kill_container(Call& call) {
  const auto container = TRY(call.container());
  TRY(container->signal(TRY(signal_asked(call)).value_or(SIGKILL)));
  return call.send_status(204);
}

template <bool paused>
Status pause_container(Call& call) {
  TRY(TRY(call.container())->pause(paused));
  return call.send_status(204);
}

Status rename_container(Call& call) {
  const std::string name = call.query("name");
  TRY(call.engine.rename(*TRY(call.container()), name.substr(name.starts_with('/') ? 1 : 0)));
  return call.send_status(204);
}

Status wait_for_container(Call& call) {
  using enum Container::Awaited;
  const auto container = TRY(call.container());
  const std::string condition = call.query("condition");
  if (!condition.empty() && condition != "not-running" && condition != "next-exit" && condition != "removed")
    return bad_input("invalid condition: {}", printable(condition, 40));
  // A client starts the container once it has the head.
  const auto exit = container->wait(condition == "removed"     ? removed
                                    : condition == "next-exit" ? next_exit
                                                               : not_running,
                                    call.responder.fd(), [&] { (void)call.begin("application/json"); });
  if (!exit) return fail("the wait was broken off");
  return call.responder.write(Json::object({{"StatusCode", exit->code}, {"Error", nullptr}}).dump() + "\n");
}

Status remove_container(Call& call) {
  if (call.flag("link")) return bad_input("a link goes only with its container");
  TRY(call.engine.remove(*TRY(call.container()), call.flag("force"), call.flag("v")));
  return call.send_status(204);
}

Status prune_containers(Call& call) {
  const Filters filters = TRY(call.filters({"until"}));
  Json removed = Json::array();
  for (const auto& container : call.engine.containers()) {
    const auto is_due = [&](const Particulars& now) {
      return filters.passes_labels(now.recipe.labels) && filters.is_old_enough(now.created);
    };
    if (container->peek(is_due) && call.engine.remove(*container, false, false))
      removed.push(container->id());
  }
  return call.send(Json::object({{"ContainersDeleted", removed}, {"SpaceReclaimed", 0}}));
}

}  // namespace

std::span<const Operation> container_operations() {
  static constexpr Operation table[] = {
      {"GET", "/containers/json", list_containers, true},
      {"POST", "/containers/create", create_container},
      {"POST", "/containers/prune", prune_containers},
      {"GET", "/containers/*/json", inspect_container},
      {"POST", "/containers/*/start", start_container},
      {"POST", "/containers/*/stop", stop_container, true},
      {"POST", "/containers/*/restart", restart_container},
      {"POST", "/containers/*/kill", kill_container},
      {"POST", "/containers/*/pause", pause_container<true>},
      {"POST", "/containers/*/unpause", pause_container<false>},
      {"POST", "/containers/*/rename", rename_container},
      {"POST", "/containers/*/wait", wait_for_container},
      {"DELETE", "/containers/*", remove_container, true},
  };
  return table;
}

}  // namespace cofferdam::engine
