// What an engine's containers share.
#pragma once

#include <atomic>
#include <functional>
#include "engine/links/switchboard.hpp"
#include "engine/objects/images.hpp"
#include "engine/objects/registers.hpp"
#include "engine/streams/feed.hpp"

namespace cofferdam::engine {

struct Facilities {
  explicit Facilities(Setting given) : setting(std::move(given)), images(setting) {}

  const Setting setting;
  Images images;
  Register<Network> networks;
  Register<Volume> volumes;
  Feed feed;
  std::unique_ptr<Switchboard> switchboard;
  std::atomic<std::uint32_t> runs = 0;  ///< That are live.
  std::atomic<bool> is_closing = false;
  /// For a container with `AutoRemove` that has ended.
  std::function<void(const std::string& id)> discard;
  /// Serves a reaper on that listener, for as long as the result lives.
  std::function<Result<std::shared_ptr<void>>(Fd listener)> serve_reaper;
  Crew crew;
};

}  // namespace cofferdam::engine
