#include "gateway/front/job.hpp"

#include <deque>
#include <thread>

#include "base/worker/worker.hpp"
#include "gateway/front/agent_settings.hpp"
#include "gateway/front/http_front.hpp"
#include "gateway/front/stdio_front.hpp"
#include "gateway/link/uplink.hpp"
#include "gateway/mcp/http_rules.hpp"
#include "net/http/server.hpp"

namespace cofferdam::gateway {
namespace {

using protocol::Front;

/// Serves clients on a thread of its own, so that no order has to wait for them.
class Fronts {
 public:
  Fronts(protocol::Serve order, Uplink& uplink, std::vector<Fd> ends, Pipe stop)
      : order_(std::move(order)), uplink_(uplink), ends_(std::move(ends)), stop_(std::move(stop)) {}

  void run() {
    const Status outcome = serve();
    protocol::Ended ended;
    if (!outcome) ended = {outcome.error().message, outcome.error().fault == Fault::bad_input};
    uplink_.note(ended);
  }

  void stop() { stop_.write.reset(); }

  void announce_tools_changed() {
    const std::lock_guard lock(mutex_);
    if (announce_) announce_();
  }

 private:
  Status serve() {
    for (std::size_t place = 0; place < order_.servers.size(); ++place) {
      const ServerProfile& server = order_.servers[place];
      checkpoints_.emplace_back(uplink_, place, server, TRY(authority::ToolSet::of(server.trusted)));
    }
    return order_.front == Front::stdio ? serve_stdio() : serve_http();
  }

  Connector connector(std::size_t place) {
    if (!order_.remote) return stdio_connector(uplink_.starter(place));
    net::HttpHeaders headers;
    if (!order_.remote->bearer_token.empty())
      headers.set("Authorization", "Bearer " + order_.remote->bearer_token);
    return http_connector(order_.remote->url, headers, {.variables = order_.remote->variables});
  }

  /// On return no question waits any more, so the fronts can be destroyed.
  Status while_open(std::function<void()> announce, const std::function<Status()>& wait) {
    std::unique_lock lock(mutex_);
    announce_ = std::move(announce);
    lock.unlock();
    uplink_.note(protocol::Ready());
    Status outcome = wait();
    or_abandon(uplink_.ask(protocol::Closing()));
    lock.lock();
    announce_ = nullptr;
    return outcome;
  }

  Status serve_stdio() {
    const auto front = TRY(StdioFront::open(checkpoints_.at(0), connector(0), ends_.at(1).get()));
    return while_open([&] { front->announce_tools_changed(); },
                      [&] { return front->serve(ends_.at(0).get(), stop_.read.get()); });
  }

  Status serve_http() {
    std::deque<HttpFront> fronts;
    for (std::size_t place = 0; place < checkpoints_.size(); ++place) {
      fronts.emplace_back(checkpoints_[place], connector(place));
      if (order_.front == Front::sandbox && uplink_.standing()->needs_tools) TRY(survey(place));
    }
    const net::HttpServer server = TRY(net::HttpServer::start(
        std::move(ends_.at(0)),
        [&](const net::HttpRequest& request, net::HttpResponder& responder) {
          handle(fronts, request, responder);
        },
        {.max_body = max_message_size, .screen = [this](const net::HttpRequest& request) {
           return screen_request(request, order_.token);
         }}));
    return while_open(
        [&] {
          for (HttpFront& front : fronts) front.announce_tools_changed();
        },
        [&] {
          wait_readable(stop_.read.get(), std::nullopt);
          return Status();
        });
  }

  /// Now, before the agent runs: nothing that it reads can reach the first policy.
  Status survey(std::size_t place) {
    const Status surveyed =
        TRY(Relay::open(checkpoints_[place], connector(place), [](const Json&) {}))->survey_alone();
    if (surveyed) return {};
    return Failure(surveyed.error().within(
        fmt::format("cannot list the tools of [mcp.{}]", order_.servers[place].name)));
  }

  void handle(std::deque<HttpFront>& fronts, const net::HttpRequest& request, net::HttpResponder& responder) {
    const bool is_alone = order_.front == Front::http;
    for (std::size_t place = 0; place < fronts.size(); ++place) {
      if (request.path() == (is_alone ? "/mcp" : "/mcp/" + order_.servers[place].name))
        return fronts[place].handle(request, responder);
    }
    const bool is_hook = order_.takes_hooks && request.path() == "/hook" && request.method == "POST";
    (void)responder.send(
        is_hook    ? answer_hook_request(request)
        : is_alone ? rpc_refusal(404, "the server is at /mcp")
                   : rpc_refusal(404, fmt::format("no server is here; {} lists them", mcp_settings_path)));
  }

  net::HttpResponse answer_hook_request(const net::HttpRequest& request) {
    Result<HookEvent> event = parse_hook_event(request.body);
    const Result<Json> answered =
        event ? uplink_.ask(protocol::AnswerHook{*std::move(event)}) : Failure(event.error());
    return answered ? net::HttpResponse::json(200, *answered)
                    : net::HttpResponse::error(400, answered.error().message);
  }

  const protocol::Serve order_;
  Uplink& uplink_;
  std::vector<Fd> ends_;
  Pipe stop_;
  std::deque<Checkpoint> checkpoints_;
  std::mutex mutex_;
  std::function<void()> announce_;
};

}  // namespace

Status serve_as_gateway(const Channel& supervisor) {
  auto first = TRY(take<protocol::Serve>(supervisor));
  std::vector<Fd>& given = first.descriptors;
  Uplink uplink(Channel(std::move(given.at(0))), TRY(ChangeCount::watch(std::move(given.at(1)))),
                TRY(NoteQueue::join(std::move(given.at(2)))));
  given.erase(given.begin(), given.begin() + 3);
  Fronts fronts(std::move(first.body), uplink, std::move(given), TRY(make_pipe()));
  TRY(answer(supervisor, Status()));

  std::thread([&fronts] { fronts.run(); }).detach();
  (void)serve_requests<std::variant<protocol::Announce, protocol::Stop>>(
      supervisor, Overloaded{[&](const protocol::Announce&, const std::vector<Fd>&) {
                               fronts.announce_tools_changed();
                               return Status();
                             },
                             [&](const protocol::Stop&, const std::vector<Fd>&) {
                               fronts.stop();
                               return Status();
                             }});
  abandon_gateway();
}

}  // namespace cofferdam::gateway
