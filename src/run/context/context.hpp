// What a part may use of its run.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/os/environment.hpp"
#include "ledger/events/entry.hpp"
#include "run/context/part.hpp"
#include "run/context/request.hpp"
#include "sandbox/sandbox.hpp"

namespace cofferdam::run {

/// Thread-safe.
class Context {
 public:
  [[nodiscard]] virtual const std::string& id() const = 0;
  [[nodiscard]] virtual const Request& request() const = 0;
  [[nodiscard]] const config::Config& config() const { return request().config; }
  [[nodiscard]] virtual const Environment& host() const = 0;
  /// Complete once every part has planned.
  [[nodiscard]] virtual const sandbox::Spec& spec() const = 0;
  /// From `attach` on.
  virtual sandbox::Sandbox& sandbox() = 0;

  /// Returns once the event is in the ledger. If it cannot be written the run is stopped, and the caller must
  /// not let the thing take effect. Floods are counted and folded.
  virtual Status record(events::Entry entry) = 0;
  /// As `record`, for what need not wait: the event is written with the next batch.
  virtual void record_later(events::Entry entry) = 0;
  /// Returns once all that was passed to `record_later` is in the ledger: one write for many events.
  virtual Status flush() = 0;
  /// During `plan`: every event's text passes through `redact` from then on.
  virtual void redact_events(std::function<std::string(std::string_view)> redact) = 0;

  /// Tells the user something at once, even while the command has the terminal.
  virtual void tell(std::string_view text) = 0;
  /// Kills everything inside. The first reason is shown and recorded.
  virtual void stop(Error reason) = 0;

 protected:
  ~Context() = default;
};

}  // namespace cofferdam::run
