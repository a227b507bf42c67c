// Networks. One is only a set of containers that may reach each other.
#include "config/sections/engine_section.hpp"
#include "engine/api/call.hpp"

namespace cofferdam::engine {
namespace {

Result<Network> network_named(const Call& call) {
  auto network = call.engine.networks.find(call.name);
  if (network && call.may_see(network->labels)) return network;
  return Failure(
      Error{fmt::format("network {} not found", printable(call.name, 200)), Fault::bad_input, ENOENT});
}

Json show_network(const Network& network) {
  // Testcontainers that run in a container themselves look for published ports at the gateway.
  const Json range = Json::object(
      {{"Subnet", fmt::format("{}0.0/16", broker::peers::address_prefix)}, {"Gateway", "127.0.0.1"}});
  return Json::object({{"Name", network.name},
                       {"Id", network.id},
                       {"Created", format_time(network.created)},
                       {"Scope", "local"},
                       {"Driver", network.name == "none" ? "null" : "bridge"},
                       {"EnableIPv6", false},
                       {"Internal", network.internal},
                       {"Attachable", true},
                       {"IPAM", Json::object({{"Driver", "default"}, {"Config", Json::array({range})}})},
                       {"Containers", Json::object()},
                       {"Options", Json::object()},
                       {"Labels", encode(network.labels)}});
}

Status list_networks(Call& call) {
  const Filters filters = TRY(call.filters({"name", "id", "driver", "scope", "type", "dangling"}));
  Json listed = Json::array();
  for (const Network& network : call.engine.networks.list()) {
    if (!call.may_see(network.labels) || !filters.passes_labels(network.labels) ||
        !filters.finds("name", network.name))
      continue;
    Json shown = show_network(network);
    if (filters.starts("id", network.id) && filters.is("driver", shown["Driver"].text()) &&
        filters.is("scope", "local") && filters.is("type", network.is_predefined() ? "builtin" : "custom") &&
        (!filters.has("dangling") ||
         filters.is_flag("dangling",
                         !network.is_predefined() && call.engine.users_of(network, true).empty()))) {
      listed.push(std::move(shown));
    }
  }
  return call.send(listed);
}

Status inspect_network(Call& call) {
  const Network network = TRY(network_named(call));
  Json members = Json::object();
  for (const auto& container : call.engine.containers()) {
    container->peek([&](const Particulars& now) {
      if (now.is_active() && now.recipe.networks.contains(network.name))
        members.set(
            now.id,
            Json::object({{"Name", now.name}, {"EndpointID", now.id}, {"IPv4Address", now.address + "/16"}}));
    });
  }
  return call.send(show_network(network).set("Containers", std::move(members)));
}

Status create_network(Call& call) {
  Reading reading{.droppable = call.engine.setting.config.engine->drop_fields};
  NetworkRequest request = TRY(read_network_request(TRY(call.body()), reading));
  if (request.name == "host" || request.name == "default")
    return conflict("{} is a pre-defined network and cannot be created", request.name);
  const Network network{{.name = request.name, .labels = std::move(request.labels)}, request.internal};
  TRY(call.engine.networks.add(network));
  call.engine.feed.add({"network", "create", network.id, {{"name", network.name}, {"type", "bridge"}}});
  const std::string warning =
      reading.dropped.empty()
          ? ""
          : fmt::format("Cofferdam goes without {}, as its config says", join(reading.dropped, ", "));
  return call.send(Json::object({{"Id", network.id}, {"Warning", warning}}), 201);
}

Status remove_network(Call& call) {
  TRY(call.engine.remove(TRY(network_named(call))));
  return call.send_status(204);
}

template <bool connects>
Status change_members(Call& call) {
  const Network network = TRY(network_named(call));
  const Json body = TRY(call.body());
  Reading reading{.droppable = call.engine.setting.config.engine->drop_fields};
  std::string wanted;
  Endpoint endpoint;
  {
    Wire wire(body, reading);
    wire.pass_over({"Force"});
    wanted = wire.text("Container");
    endpoint = read_endpoint(wire.value("EndpointConfig"), reading);
  }
  TRY(reading.outcome());
  const auto container = TRY(call.engine.find(wanted));
  TRY(connects ? call.engine.connect(*container, network, std::move(endpoint))
               : call.engine.disconnect(*container, network));
  return call.send_status(200);
}

Status prune_networks(Call& call) {
  const Filters filters = TRY(call.filters({"until"}));
  Json removed = Json::array();
  for (const Network& network : call.engine.networks.list()) {
    if (call.may_see(network.labels) && filters.passes_labels(network.labels) &&
        filters.is_old_enough(network.created) && call.engine.remove(network))
      removed.push(network.name);
  }
  return call.send(Json::object({{"NetworksDeleted", removed}}));
}

}  // namespace

std::span<const Operation> network_operations() {
  static constexpr Operation table[] = {
      {"GET", "/networks", list_networks, true},
      {"POST", "/networks/create", create_network},
      {"POST", "/networks/prune", prune_networks, true},
      {"GET", "/networks/*", inspect_network},
      {"POST", "/networks/*/connect", change_members<true>},
      {"POST", "/networks/*/disconnect", change_members<false>},
      {"DELETE", "/networks/*", remove_network, true},
  };
  return table;
}

}  // namespace cofferdam::engine
