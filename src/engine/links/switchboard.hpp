// Connects containers to each other. Each one's broker asks on a channel of its own, so none can pass for
// another; the switchboard judges the call, dials inside the other container, and hands the socket over. No
// traffic passes through the engine.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include "broker/terms/peers.hpp"
#include "engine/links/parent.hpp"
#include "engine/links/station.hpp"
#include "engine/streams/crew.hpp"

namespace cofferdam::engine {

/// Thread-safe.
class Switchboard {
  struct Line;

 public:
  /// A place on the switchboard, for the runs that show its ticket. It lasts as long as this does.
  struct Place {
    std::string ticket;
    std::vector<Fd> lent;
    Station station;  ///< Under the switchboard's lock.
  };

  /// `parent` may be null.
  static Result<std::unique_ptr<Switchboard>> open(const std::string& path, Parent* parent);
  Switchboard(std::string path, Parent* parent, Fd listener);
  /// Every run must have ended.
  ~Switchboard();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Of every container, running or not: to wait for a peer is no attempt to get out. Nothing strikes it off.
  void enrol(const std::string& id, std::optional<Station> station);
  std::shared_ptr<Place> reserve(Station station, std::vector<Fd> lent);
  void change(Place& place, Station station);
  /// Asks the parent for the names of its routes.
  void refresh_routes();

  /// An unbound TCP socket of that container's network.
  Result<Fd> open_socket(const Place& place);
  /// Relays a client of a published port to `port` inside.
  Status put_through(const Place& place, const Fd& client, std::uint16_t port);

 private:
  void accept_runs();
  void serve(Channel holder);
  void answer_dial(Line& line, const broker::peers::Dial& dial);
  Result<std::shared_ptr<Line>> line_of(const Place& place);
  void tell_names();
  void tell_names(Line& line);

  const std::string path_;
  Parent* const parent_;
  const Fd listener_;
  std::mutex mutex_;
  std::map<std::string, Station> roster_;
  std::list<std::weak_ptr<Place>> places_;
  std::list<std::shared_ptr<Line>> lines_;
  Variables routes_;  ///< Addresses, by name.
  Crew crew_;
};

}  // namespace cofferdam::engine
