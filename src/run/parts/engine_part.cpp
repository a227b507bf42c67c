#include <netinet/in.h>
#include <sys/socket.h>
#include <algorithm>
#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>
#include "authority/authority.hpp"
#include "base/ipc/messages.hpp"
#include "base/os/process.hpp"
#include "config/sections/backend.hpp"
#include "config/sections/engine_section.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/run.hpp"
#include "net/sockets.hpp"
#include "run/context/container.hpp"
#include "run/machine/lending.hpp"
#include "run/parts/authority_part.hpp"
#include "run/parts/network_part.hpp"
#include "run/parts/parts.hpp"

namespace cofferdam::run {
namespace {

constexpr Millis engine_exit_time = std::chrono::minutes(2);

/// A container has the sandbox's back end and limits, and no route, secret, tool or file of its own.
Json document_of_siblings(const Json& document) {
  Json limits = document["limits"].is_object() ? document["limits"] : Json::object();
  limits.erase("tokens");
  Json engine = document["engine"];
  engine.erase("inside");
  return config::on_backend_of(document, Json::object({{"limits", limits}, {"engine", engine}}));
}

class EnginePart final : public Part {
 public:
  EnginePart(Context& context, NetworkPart& network, AuthorityPart& authority)
      : context_(context), network_(network), authority_(authority) {}

  Status plan(sandbox::Spec& spec) override {
    if (!context_.config().engine->inside) return {};
    spec.variables["DOCKER_HOST"] = fmt::format("tcp://127.0.0.1:{}", engine_link::port);
    spec.variables["DOCKER_BUILDKIT"] = "0";
    // The containers end with the run, so Testcontainers need no reaper.
    spec.variables.try_emplace("TESTCONTAINERS_RYUK_DISABLED", "true");
    return {};
  }

  Status begin() override {
    if (!context_.config().engine->inside) return {};
    const Fd listener = TRY(context_.sandbox().open_socket(AF_INET, SOCK_STREAM, 0));
    TRY(net::listen_with(listener.get(), *net::SocketAddress::numeric("127.0.0.1", engine_link::port)));
    auto [requests, their_requests] = TRY(Channel::make_pair());
    auto [notices, their_notices] = TRY(Channel::make_pair());
    engine_.emplace(TRY(
        Child::start({.command = {own_program, "engine-inside"},
                      .variables = context_.host().variables,
                      .descriptors = {-1, -1, 2, their_requests.fd(), their_notices.fd(), listener.get()}})));
    engine_link::Commission commission{document_of_siblings(context_.config().document),
                                       context_.config().folder, context_.id(), context_.request().tags};
    for (const sandbox::File& file : network_.trust_files()) commission.trust_files.push_back({file});
    their_notices = Channel();
    TRY(post(notices, commission));
    requests_ = std::move(requests);
    thread_ = std::thread([this] { serve(); });
    const std::lock_guard lock(mutex_);
    notices_ = std::move(notices);
    return {};
  }

  void observe(const ledger::Event& event) override {
    if (event.is<events::Routes>()) notify(engine_link::Notice::routes_changed);
    if (event.is<events::RunFreeze>()) notify(engine_link::Notice::frozen);
    if (event.is<events::RunThaw>()) notify(engine_link::Notice::thawed);
  }

  Status finish(Ending& /*ending*/) override {
    if (!engine_) return {};
    is_finishing_ = true;
    {
      const std::lock_guard lock(mutex_);
      notices_ = Channel();
    }
    // Each holder ends its container when the engine has gone.
    if (!engine_->wait_for(engine_exit_time)) engine_->signal(SIGKILL);
    if (thread_.joinable()) thread_.join();
    return {};
  }

 private:
  void notify(engine_link::Notice notice) {
    const std::lock_guard lock(mutex_);
    if (notices_.fd() >= 0) (void)post(notices_, notice);
  }

  void serve() {
    using namespace engine_link;
    while (const auto request = take<std::variant<OpenSocket, ListRoutes, Lend, Taint, Refused>>(requests_))
      (void)std::visit([this](const auto& kind) { return reply_to(kind); }, request->body);
    if (!is_finishing_) context_.stop(Error{"the sandbox's Docker engine ended unexpectedly"});
  }

  [[nodiscard]] Status hand_over(const Result<Fd>& made) const {
    return made ? answer(requests_, Result<Done>(), {made->get()}) : requests_.reply(Failure(made.error()));
  }

  Status reply_to(const engine_link::OpenSocket& /*request*/) {
    return hand_over(context_.sandbox().open_socket(AF_INET, SOCK_STREAM, 0));
  }

  Status reply_to(const engine_link::Lend& request) {
    return hand_over(lend(context_.sandbox(), context_.spec(), request.path, request.writable, request.make));
  }

  Status reply_to(const engine_link::ListRoutes& /*request*/) {
    Variables addresses;
    for (const broker::Listener& listener : network_.listeners()) addresses[listener.host] = listener.address;
    return answer(requests_, Result<Variables>(addresses));
  }

  Status reply_to(const engine_link::Taint& /*request*/) {
    authority_.authority().taint("a container's image");
    return answer(requests_, context_.flush());
  }

  Status reply_to(const engine_link::Refused& request) {
    return answer(requests_, context_.record(static_cast<const events::EngineRefusal&>(request)));
  }

  Context& context_;
  NetworkPart& network_;
  AuthorityPart& authority_;
  std::optional<Child> engine_;
  Channel requests_;
  std::thread thread_;
  std::atomic<bool> is_finishing_ = false;
  std::mutex mutex_;
  Channel notices_;
};

}  // namespace

std::unique_ptr<Part> make_engine_part(Context& context, NetworkPart& network, AuthorityPart& authority) {
  return std::make_unique<EnginePart>(context, network, authority);
}

}  // namespace cofferdam::run
