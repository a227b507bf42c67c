// The gateway's own listing of a server's tools. A client need not list before it calls, so we do: to notice
// a changed tool, and to have the tools that the planner and the ready policy start from.
#include <future>

#include "base/os/environment.hpp"
#include "base/text/text.hpp"
#include "gateway/mcp/methods.hpp"
#include "gateway/relay/relay.hpp"
#include "gateway/relay/tasks.hpp"

namespace cofferdam::gateway {
namespace {

constexpr Millis survey_timeout{60'000};
constexpr int max_survey_pages = 256;
constexpr std::string_view protocol_meta_prefix = "io.modelcontextprotocol/";

// A stateless server wants to know the revision and the client with every request.
Json protocol_meta_of(const RpcMessage& request) {
  Json meta;
  for (const auto& [key, value] : request.params()["_meta"].members()) {
    if (key.starts_with(protocol_meta_prefix)) meta.set(key, value);
  }
  return meta;
}

}  // namespace

Result<Json> Relay::ask_server(std::string_view method, Json params) {
  const auto promise = std::make_shared<std::promise<Json>>();
  std::future<Json> response = promise->get_future();
  const Sink keep = [promise](const Json& message) { promise->set_value(message); };
  const Pending pending =
      TRY(pending_.add({.message = make_request(0, method, std::move(params))}, keep, true));
  forward(pending);
  if (response.wait_for(survey_timeout) != std::future_status::ready) {
    pending_.remove(pending);
    return fail("the server did not answer `{}` in {}", method, format_duration(survey_timeout));
  }
  return response.get();
}

Status Relay::survey(const Json& meta) {
  Json params = Json::object();
  if (!meta.is_null()) params.set("_meta", meta);
  for (int page = 0; page < max_survey_pages; ++page) {
    const Json response = TRY(ask_server("tools/list", params));
    const Json& error = response["error"];
    if (error["code"].to_int() == static_cast<int>(RpcCode::method_not_found)) return {};
    if (!error.is_null()) return fail("{}", printable(error["message"].text(), 500));
    TRY(checkpoint_.learn(response["result"]["tools"].items()));
    if (!response["result"]["nextCursor"].is_string()) return {};
    params.set("cursor", response["result"]["nextCursor"]);
  }
  return fail("the list has more than {} pages", max_survey_pages);
}

Status Relay::survey_alone() {
  const Json client = Json::object({{"name", "cofferdam"}, {"version", version()}});
  const Json greeting = TRY(ask_server("initialize", Json::object({{"protocolVersion", handshake_revision},
                                                                   {"capabilities", Json::object()},
                                                                   {"clientInfo", client}})));
  if (greeting.find("result") != nullptr) {
    TRY(send_to_server(make_notification("notifications/initialized")));
    return survey(Json());
  }
  const std::string prefix(protocol_meta_prefix);
  return survey(Json::object({{prefix + "protocolVersion", stateless_revision},
                              {prefix + "clientInfo", client},
                              {prefix + "clientCapabilities", Json::object()}}));
}

void Relay::cancel_task(const std::string& id) {
  const std::shared_ptr<const Task> task = checkpoint_.known_task(id);
  if (!task) return;
  Json params = Json::object({{"taskId", id}});
  if (const Json meta = protocol_meta_of(task->request.message); !meta.is_null()) params.set("_meta", meta);
  (void)ask_server("tasks/cancel", std::move(params));
}

bool Relay::needs_survey(const PendingRequest& pending) const {
  const std::string& method = pending.request.message.method();
  if (method == "tools/call" && tools_in_doubt_) return true;
  return (pending.judged() || method == "tools/list") && !surveyed_ && checkpoint_.needs_tools();
}

void Relay::survey_then_continue(const Pending& pending) {
  if (needs_survey(*pending)) {
    // Cleared first, so that a change announced during the survey leads to another.
    tools_in_doubt_ = false;
    if (const Status surveyed = survey(protocol_meta_of(pending->request.message)); !surveyed) {
      tools_in_doubt_ = true;
      const std::string reason = "the server's tools could not be listed: " + surveyed.error().message;
      if (pending->judged()) checkpoint_.refuse_request(pending->request, reason);
      return answer(pending, make_denial(Json(), pending->request.message.method(), reason));
    }
    checkpoint_.prepare();
    surveyed_ = true;
  }
  judge(pending, Patience::none);
}

}  // namespace cofferdam::gateway
