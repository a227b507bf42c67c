#include "engine/engine.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "engine/api/router.hpp"
#include "net/unix_sockets.hpp"

namespace cofferdam::engine {
namespace {

constexpr std::string_view passing_prefix = "passing-";

/// Removes all that an engine has, and its folder.
Status dissolve(std::unique_ptr<Inventory> inventory) {
  const std::string folder = inventory->setting.folder;
  inventory->stop_all();
  TRY(inventory->remove_all());
  inventory.reset();
  return remove_tree(folder);
}

/// An engine that was to leave nothing behind may have been killed.
void sweep_passing_engines(const std::string& engines, const Setting& like) {
  for (const FolderEntry& entry : list_folder(engines).value_or(std::vector<FolderEntry>())) {
    if (!entry.name.starts_with(passing_prefix)) continue;
    Setting setting{.host = like.host, .config = like.config, .folder = join_path(engines, entry.name)};
    // One that is being made has no register yet, and may not have its lock.
    if (!exists(setting.folder + "/networks.json")) continue;
    const Result<Fd> lock = lock_file(setting.folder + "/lock", LockWait::give_up);
    if (!lock) continue;
    auto left = Inventory::open(std::move(setting));
    if (const Status swept = left ? dissolve(*std::move(left)) : Failure(left.error()); !swept)
      notice(swept.error().within("what an earlier engine left").message);
  }
}

/// A socket on which nobody listens is an earlier engine's.
Result<Fd> take_socket(const std::string& path) {
  if (const auto status = status_of(path)) {
    if (!S_ISSOCK(status->st_mode)) return bad_input("{} exists, and is no socket", printable(path));
    if (const auto other = net::connect_at(path); other || other.error().code != ECONNREFUSED)
      return bad_input("something else listens on {}", printable(path));
    unlink(path.c_str());
  }
  return net::listen_at(path);
}

}  // namespace

struct Engine::State {
  Fd lock;
  bool is_passing = false;
  std::optional<TempFolder> socket_folder;
  std::string socket;
  std::unique_ptr<Inventory> inventory;
  std::optional<net::HttpServer> server;
  std::vector<std::shared_ptr<Container>> frozen;

  /// `identity` is empty for an engine that leaves nothing behind.
  Status open(Setting setting, const std::string& identity) {
    // Each connection and each container takes descriptors.
    if (rlimit limit{}; getrlimit(RLIMIT_NOFILE, &limit) == 0) {
      limit.rlim_cur = limit.rlim_max;
      setrlimit(RLIMIT_NOFILE, &limit);
    }
    const std::string engines = TRY(setting.host.state_folder("engines"));
    sweep_passing_engines(engines, setting);
    is_passing = identity.empty();
    setting.folder = join_path(engines, is_passing ? std::string(passing_prefix) + random_hex(16)
                                                   : sha256_hex(identity).substr(0, 16));
    TRY(make_folders(setting.folder));
    auto taken = lock_file(setting.folder + "/lock", LockWait::give_up);
    if (!taken)
      return taken.error().fault == Fault::refused
                 ? bad_input("an engine runs on {} already", printable(identity))
                 : Failure(taken.error());
    lock = *std::move(taken);
    TRY(remove_tree(setting.folder + "/scratch"));
    TRY(make_folders(setting.folder + "/scratch"));
    inventory = TRY(Inventory::open(std::move(setting)));
    inventory->serve_reaper = [&engine = *inventory](Fd listener) -> Result<std::shared_ptr<void>> {
      return std::make_shared<net::HttpServer>(TRY(serve_api(engine, std::move(listener), true)));
    };
    return {};
  }

  ~State() {
    if (!inventory) return;
    if (server && !socket.empty()) unlink(socket.c_str());
    // First, since a handler may wait for a container.
    inventory->stop_all();
    server.reset();
    if (!is_passing) return;
    if (const Status removed = dissolve(std::move(inventory)); !removed) notice(removed.error().message);
  }
};

Engine::Engine(std::unique_ptr<State> state) : state_(std::move(state)) {}
Engine::Engine(Engine&&) noexcept = default;
Engine::~Engine() = default;

Result<Engine> Engine::start(EngineOptions options, const Environment& host) {
  auto state = std::make_unique<State>();
  if (options.socket.empty()) {
    // Clients take no path of more than 107 bytes, so it is not in the state folder.
    state->socket_folder.emplace(TRY(TempFolder::make(host.get("XDG_RUNTIME_DIR").value_or("/tmp"))));
    state->socket = state->socket_folder->path() + "/docker.sock";
  } else {
    const auto folder = real_path(parent_path(options.socket));
    if (!folder) return bad_input("the socket's folder: {}", folder.error().message);
    state->socket = join_path(*folder, file_name(options.socket));
  }
  TRY(state->open({host, std::move(options.config), std::move(options.tags)},
                  options.socket.empty() ? "" : state->socket));
  state->server.emplace(TRY(serve_api(*state->inventory, TRY(take_socket(state->socket)))));
  return Engine(std::move(state));
}

Result<Engine> Engine::start(const std::shared_ptr<Parent>& parent, Fd listener, const Environment& host) {
  const run::engine_link::Commission& commission = parent->commission();
  auto state = std::make_unique<State>();
  TRY(state->open(
      {host, TRY(config::read_config(commission.document, commission.folder, host)), commission.tags, parent},
      ""));
  state->server.emplace(TRY(serve_api(*state->inventory, std::move(listener))));
  return Engine(std::move(state));
}

const std::string& Engine::socket() const {
  return state_->socket;
}

void Engine::pause_all(bool paused) {
  for (const auto& container : paused ? state_->inventory->containers() : std::exchange(state_->frozen, {})) {
    container->await_turn();
    if (container->pause(paused) && paused) state_->frozen.push_back(container);
  }
}

void Engine::refresh_routes() {
  state_->inventory->switchboard->refresh_routes();
}

Status serve_sandbox(const Environment& host) {
  using namespace run::engine_link;
  for (const int descriptor : {requests_descriptor, notices_descriptor, listener_descriptor}) {
    if (fcntl(descriptor, F_SETFD, FD_CLOEXEC) != 0)
      return bad_input("`engine-inside` is started by `run`, not by hand");
  }
  const Channel notices{Fd(notices_descriptor)};
  const auto parent =
      std::make_shared<Parent>(Channel(Fd(requests_descriptor)), TRY(take<Commission>(notices)).body);
  Engine engine = TRY(Engine::start(parent, Fd(listener_descriptor), host));
  while (const auto news = take<Notice>(notices)) {
    if (news->body == Notice::routes_changed) {
      engine.refresh_routes();
    } else {
      engine.pause_all(news->body == Notice::frozen);
    }
  }
  return {};
}

}  // namespace cofferdam::engine
