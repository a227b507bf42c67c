#include "engine/links/switchboard.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>
#include <algorithm>
#include <thread>
#include "base/text/encoding.hpp"
#include "net/sockets.hpp"
#include "net/unix_sockets.hpp"

namespace cofferdam::engine {
namespace {

namespace peers = broker::peers;

constexpr Millis holder_patience(10'000);
constexpr std::string_view routes_prefix = "198.18.";

/// Every address is local inside, so the socket can bear the caller's. With `waits`, it is connected on
/// return.
Result<Fd> dial_with(Result<Fd> made, const std::string& from, const std::string& to, std::uint16_t port,
                     bool waits) {
  Fd socket = TRY(std::move(made));
  const auto source = net::SocketAddress::numeric(from, 0);
  const auto target = net::SocketAddress::numeric(to, port);
  if (!source || !target) return bad_input("that is no address");
  const int on = 1;
  const timeval patience{.tv_sec = 2};
  setsockopt(socket.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(socket.get(), IPPROTO_IP, IP_BIND_ADDRESS_NO_PORT, &on, sizeof on);
  setsockopt(socket.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  TRY(set_nonblocking(socket.get(), !waits));
  if (bind(socket.get(), source->get(), source->size()) != 0 ||
      (connect(socket.get(), target->get(), target->size()) != 0 && (waits || errno != EINPROGRESS)))
    return fail_errno("cannot connect");
  return socket;
}

}  // namespace

/// One run.
struct Switchboard::Line {
  std::shared_ptr<Place> place;
  Channel holder;
  Channel broker;
  std::mutex asking;
  std::mutex telling;                                    ///< Taken before the switchboard's lock.
  std::map<std::string, std::vector<std::string>> told;  ///< Names, by address.

  /// One socket is as good as another, so an answer that comes late does no harm.
  Result<Fd> open_socket() {
    const std::lock_guard lock(asking);
    std::vector<Fd> given =
        TRY(call(holder, run::engine_link::OpenSocket(), {}, holder_patience)).descriptors;
    if (given.size() != 1) return fail("the container gave no socket");
    return std::move(given[0]);
  }

  template <class News>
  Status tell(const News& news, const std::vector<int>& descriptors) {
    const std::lock_guard lock(telling);
    return post(broker, news, descriptors);
  }
};

Result<std::unique_ptr<Switchboard>> Switchboard::open(const std::string& path, Parent* parent) {
  unlink(path.c_str());
  auto board = std::make_unique<Switchboard>(path, parent, TRY(net::listen_at(path)));
  board->refresh_routes();
  TRY(board->crew_.go([self = board.get()] { self->accept_runs(); }));
  return board;
}

Switchboard::Switchboard(std::string path, Parent* parent, Fd listener)
    : path_(std::move(path)), parent_(parent), listener_(std::move(listener)) {}

Switchboard::~Switchboard() {
  shutdown(listener_.get(), SHUT_RDWR);
  crew_.wait();
  unlink(path_.c_str());
}

void Switchboard::enrol(const std::string& id, std::optional<Station> station) {
  const std::lock_guard lock(mutex_);
  roster_.erase(id);
  if (station) roster_.emplace(id, *std::move(station));
}

std::shared_ptr<Switchboard::Place> Switchboard::reserve(Station station, std::vector<Fd> lent) {
  auto place = std::make_shared<Place>(Place{random_hex(32), std::move(lent), std::move(station)});
  const std::lock_guard lock(mutex_);
  places_.remove_if([](const auto& old) { return old.expired(); });
  places_.push_back(place);
  return place;
}

void Switchboard::change(Place& place, Station station) {
  {
    const std::lock_guard lock(mutex_);
    station.borrows_routes = place.station.borrows_routes;
    place.station = std::move(station);
  }
  tell_names();
}

void Switchboard::refresh_routes() {
  if (parent_ == nullptr) return;
  auto listed = parent_->ask(run::engine_link::ListRoutes());
  if (!listed) return;
  // A route to an address, or to "localhost", is served at that address, which a container has for itself.
  std::erase_if(listed->body, [](const auto& route) { return !route.second.starts_with(routes_prefix); });
  {
    const std::lock_guard lock(mutex_);
    routes_ = std::move(listed->body);
  }
  tell_names();
}

void Switchboard::accept_runs() {
  for (;;) {
    const auto socket = std::make_shared<Fd>(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (*socket) {
      (void)crew_.go([this, socket] { serve(Channel(std::move(*socket))); });
    } else if (errno == EINVAL) {
      return;
    } else {
      std::this_thread::sleep_for(Millis(50));  // Out of descriptors, most likely.
    }
  }
}

void Switchboard::serve(Channel holder) {
  const auto hello = take<run::engine_link::Hello>(holder, holder_patience);
  auto pair = Channel::make_pair();
  if (!hello || !pair) return;
  const auto line = std::make_shared<Line>();
  line->holder = std::move(holder);
  line->broker = std::move(pair->first);
  line->broker.limit_messages(1024);
  std::vector<int> given = {pair->second.fd()};
  {
    const std::lock_guard lock(mutex_);
    for (const auto& reserved : places_) {
      if (auto place = reserved.lock(); place && equal_in_constant_time(place->ticket, hello->body.ticket))
        line->place = std::move(place);
    }
  }
  if (!line->place) return;
  for (const Fd& tree : line->place->lent) given.push_back(tree.get());
  if (!answer(line->holder, Result<Done>(), given)) return;
  pair->second = Channel();
  {
    const std::lock_guard lock(mutex_);
    lines_.push_back(line);
  }
  tell_names();
  while (const auto dial = take<peers::Dial>(line->broker)) answer_dial(*line, dial->body);
  {
    const std::lock_guard lock(mutex_);
    lines_.remove(line);
  }
  tell_names();
}

void Switchboard::answer_dial(Line& line, const peers::Dial& dial) {
  peers::Dialled dialled{.number = dial.number};
  std::shared_ptr<Line> called;
  std::unique_lock lock(mutex_);
  const Station& caller = line.place->station;
  const std::string from = caller.address;
  const bool is_routed = caller.borrows_routes && dial.address.starts_with(routes_prefix);
  for (const auto& other : lines_) {
    const Station& station = other->place->station;
    if (station.address != dial.address || !names_between(caller, station)) continue;
    called = other;
    dialled.peer = station.name;
  }
  const auto is_peer = [&](const auto& entry) {
    return entry.second.address == dial.address && names_between(caller, entry.second);
  };
  const bool is_stranger = !called && !is_routed && std::ranges::none_of(roster_, is_peer);
  lock.unlock();
  if (!called && !is_routed) {
    if (is_stranger) dialled.refusal = "no container on this one's networks has this address";
    (void)line.tell(dialled, {});
    return;
  }
  const Result<Fd> socket =
      dial_with(called ? called->open_socket() : parent_->ask_for(run::engine_link::OpenSocket()), from,
                dial.address, dial.port, false);
  (void)line.tell(dialled, socket ? std::vector{socket->get()} : std::vector<int>());
}

Result<std::shared_ptr<Switchboard::Line>> Switchboard::line_of(const Place& place) {
  const std::lock_guard lock(mutex_);
  const auto line =
      std::ranges::find(lines_, &place, [](const auto& candidate) { return candidate->place.get(); });
  if (line == lines_.end()) return fail("the container has ended");
  return *line;
}

Result<Fd> Switchboard::open_socket(const Place& place) {
  return TRY(line_of(place))->open_socket();
}

Status Switchboard::put_through(const Place& place, const Fd& client, std::uint16_t port) {
  const std::shared_ptr<Line> line = TRY(line_of(place));
  std::unique_lock lock(mutex_);
  const std::string address = place.station.address;
  lock.unlock();
  const Fd inside = TRY(dial_with(line->open_socket(), peers::gateway_address, address, port, true));
  return line->tell(peers::Published(), {client.get(), inside.get()});
}

void Switchboard::tell_names() {
  std::unique_lock lock(mutex_);
  const std::list<std::shared_ptr<Line>> lines = lines_;
  lock.unlock();
  for (const auto& line : lines) tell_names(*line);
}

void Switchboard::tell_names(Line& line) {
  const std::lock_guard telling(line.telling);
  std::map<std::string, std::vector<std::string>> wanted;
  {
    const std::lock_guard lock(mutex_);
    const Station& caller = line.place->station;
    for (const auto& other : lines_) {
      if (auto names = names_between(caller, other->place->station))
        wanted[other->place->station.address] = *std::move(names);
    }
    for (const auto& [id, station] : roster_) {
      if (wanted.contains(station.address)) continue;
      for (std::string& name : names_between(caller, station).value_or(std::vector<std::string>()))
        wanted[peers::absent_address].push_back(std::move(name));
    }
    for (const auto& [name, address] : routes_) {
      if (caller.borrows_routes) wanted[address].push_back(name);
    }
  }
  for (const auto& [address, names] : line.told) {
    if (!wanted.contains(address)) (void)post(line.broker, peers::Named{address, {}});
  }
  for (const auto& [address, names] : wanted) {
    if (line.told[address] != names) (void)post(line.broker, peers::Named{address, names});
  }
  line.told = std::move(wanted);
}

}  // namespace cofferdam::engine
