// The run whose sandbox an engine serves, as that engine sees it.
#pragma once

#include <mutex>
#include "base/ipc/messages.hpp"
#include "base/os/environment.hpp"
#include "run/context/container.hpp"

namespace cofferdam::engine {

/// Thread-safe.
class Parent {
 public:
  Parent(Channel requests, run::engine_link::Commission commission)
      : requests_(std::move(requests)), commission_(std::move(commission)) {}

  [[nodiscard]] const run::engine_link::Commission& commission() const { return commission_; }

  template <class Request>
  Result<Received<typename Request::Reply>> ask(const Request& request) {
    const std::lock_guard lock(mutex_);
    return call(requests_, request);
  }

  /// For the requests whose reply brings one descriptor.
  template <class Request>
  Result<Fd> ask_for(const Request& request) {
    std::vector<Fd> descriptors = TRY(ask(request)).descriptors;
    if (descriptors.size() != 1) return fail("the run gave no descriptor");
    return std::move(descriptors[0]);
  }

 private:
  std::mutex mutex_;
  Channel requests_;
  const run::engine_link::Commission commission_;
};

}  // namespace cofferdam::engine
