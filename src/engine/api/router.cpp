#include "engine/api/router.hpp"

#include "base/console/console.hpp"
#include "engine/api/call.hpp"
#include "storage/recorder.hpp"

namespace cofferdam::engine {
namespace {

struct Routed {
  const Operation* operation = nullptr;
  std::string name;
};

Routed route_request(const net::HttpRequest& request) {
  std::string_view path = request.path();
  if (path.starts_with("/v1.")) path.remove_prefix(std::min(path.find('/', 1), path.size()));
  for (const auto& table :
       {system_operations(), container_operations(), stream_operations(), archive_operations(),
        image_operations(), network_operations(), volume_operations()}) {
    for (const Operation& operation : table) {
      if (operation.method != request.method) continue;
      if (operation.path == path) return {&operation};
      const std::size_t star = operation.path.find('*');
      if (star == std::string_view::npos || path.size() < operation.path.size() ||
          !path.starts_with(operation.path.substr(0, star)) ||
          !path.ends_with(operation.path.substr(star + 1)))
        continue;
      return {&operation,
              percent_decode(path.substr(star, path.size() - operation.path.size() + 1)).value_or("")};
    }
  }
  return {};
}

Status dispatch_request(Inventory& engine, const net::HttpRequest& request, net::HttpResponder& responder,
                        bool for_reaper) {
  // No client of Docker's sends it, and a page in a sandbox's browser does.
  if (request.headers.get("Origin")) return refuse("Cofferdam refuses requests from web pages");
  Routed routed = route_request(request);
  if (routed.operation == nullptr) {
    return Failure(Error{fmt::format("Cofferdam's engine does not offer {} {}", printable(request.method, 20),
                                     printable(request.path(), 200)),
                         Fault::bad_input, ENOSYS});
  }
  if (for_reaper && !routed.operation->is_for_reaper)
    return refuse("Cofferdam refuses that to a reaper, which may only list and remove");
  Call call{engine, request, responder, std::move(routed.name), for_reaper};
  return routed.operation->handle(call);
}

}  // namespace

void record_refusal(const Setting& setting, const net::HttpRequest& request, const Error& error) {
  if (error.fault != Fault::refused || error.code != 0) return;
  const events::EngineRefusal refusal{printable(fmt::format("{} {}", request.method, request.path()), 300),
                                      error.message};
  if (setting.parent) {
    (void)setting.parent->ask(run::engine_link::Refused{refusal});
  } else if (const Status recorded = storage::ledger_recorder(setting.host.state, "")(refusal); !recorded) {
    notice(recorded.error().message);
  }
}

Result<net::HttpServer> serve_api(Inventory& engine, Fd listener, bool for_reaper) {
  const auto handle = [&engine, for_reaper](const net::HttpRequest& request, net::HttpResponder& responder) {
    const Status handled = dispatch_request(engine, request, responder, for_reaper);
    if (handled) return;
    record_refusal(engine.setting, request, handled.error());
    if (!responder.send(net::HttpResponse::json(status_of_error(handled.error()),
                                                Json::object({{"message", handled.error().message}}))))
      responder.abandon();
  };
  // A build's arguments and labels are in its query. A client may pause in reading a log for as long as it
  // likes.
  return net::HttpServer::start(std::move(listener), handle,
                                {.max_header = std::size_t{1} << 20,
                                 .max_connections = engine.setting.parent || for_reaper ? 256U : 4096U,
                                 .request_timeout = std::chrono::minutes(2),
                                 .idle_timeout = std::chrono::hours(24),
                                 .streams_body = [](const net::HttpRequest& request) {
                                   const Operation* operation = route_request(request).operation;
                                   return operation != nullptr && operation->streams_body;
                                 }});
}

}  // namespace cofferdam::engine
