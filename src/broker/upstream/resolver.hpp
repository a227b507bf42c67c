// The addresses of upstreams. The supervisor looks them up, so the broker needs no thread and no name
// service.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "broker/io/loop.hpp"

namespace cofferdam::broker {

class Resolver {
 public:
  static constexpr std::size_t max_lookups = 16;  ///< Under way at once.

  /// `answer` must follow each call of `ask`.
  Resolver(Loop& loop, std::function<void(const std::string& host)> ask)
      : loop_(loop), ask_(std::move(ask)) {}

  /// Nothing yet if the name is being looked up; `waiter` is woken when that is done.
  std::optional<Result<std::vector<std::string>>> look_up(const std::string& host, Task& waiter);
  void answer(const std::string& host, Result<std::vector<std::string>> addresses);

 private:
  struct Known {
    Result<std::vector<std::string>> addresses;
    Instant until;
  };

  Loop& loop_;
  std::function<void(const std::string&)> ask_;
  std::map<std::string, Known> known_;
  std::map<std::string, std::vector<std::weak_ptr<Task>>> asked_;
  std::vector<std::weak_ptr<Task>> queued_;  ///< Those who wait for a turn to ask.
};

}  // namespace cofferdam::broker
