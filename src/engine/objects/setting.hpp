// What an engine is started with.
#pragma once

#include <memory>
#include "config/sections/config.hpp"
#include "engine/links/parent.hpp"
#include "ledger/events/tags.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::engine {

/// Of containers, of networks and of volumes.
inline constexpr std::size_t most_objects = 4096;
/// Of the files in an engine's folder.
inline constexpr int stored_version = 1;

struct Setting {
  Environment host;
  config::Config config;  ///< The most that a container may have.
  events::Tags tags;
  std::shared_ptr<Parent> parent;  ///< Null unless the engine serves a sandbox.
  std::string folder;              ///< Its own, in the state folder.

  Time started = now();

  /// Of the containers' roots and the volumes. No user of the service has a "+" in their name.
  [[nodiscard]] storage::Account account() const { return {host.state, "engine+"}; }
};

}  // namespace cofferdam::engine
