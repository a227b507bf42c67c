// Turns a container into a run. The engine's config is the ceiling: it gives the routes, the secrets and the
// gate, bounds the limits, and says which folders may be bound.
#pragma once

#include "engine/objects/facilities.hpp"
#include "engine/objects/particulars.hpp"
#include "fleet/holder.hpp"

namespace cofferdam::engine {

/// Refuses a recipe that asks for more than the ceiling.
Status admit(const Setting& setting, const Recipe& recipe);

/// Whether a container on these networks gets the ceiling's routes.
bool has_way_out(const Facilities& facilities, const std::map<std::string, Endpoint>& networks);

Station station_of(const StoredContainer& container);

/// A launch, and the place on the switchboard that it needs.
struct Berth {
  fleet::Launch launch;
  std::shared_ptr<Switchboard::Place> place;
};

/// For the steps of a build.
Berth berth_for_build(Facilities& facilities, bool has_routes);

/// One gated run of a container.
class ContainerRun {
 public:
  /// `files_only` is for a copy to or from a container that is stopped: no network, and no limit but the
  /// ceiling's.
  static Result<std::unique_ptr<ContainerRun>> open(Facilities& facilities, const StoredContainer& container,
                                                    bool files_only);
  explicit ContainerRun(Facilities& facilities) : facilities_(facilities) {}
  ContainerRun(const ContainerRun&) = delete;
  ~ContainerRun() { close(0); }

  /// Returns what was left undone.
  std::string close(int exit_code);

  std::shared_ptr<Switchboard::Place> place;
  std::shared_ptr<fleet::Holder> holder;

 private:
  Facilities& facilities_;
  std::atomic<bool> is_counted_ = true;
};

}  // namespace cofferdam::engine
