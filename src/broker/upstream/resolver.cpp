#include "broker/upstream/resolver.hpp"

namespace cofferdam::broker {
namespace {

constexpr Millis address_lifetime = std::chrono::seconds(30);
constexpr Millis failed_lookup_lifetime = std::chrono::seconds(1);

}  // namespace

std::optional<Result<std::vector<std::string>>> Resolver::look_up(const std::string& host, Task& waiter) {
  if (const auto found = known_.find(host); found != known_.end() && loop_.now() < found->second.until) {
    return found->second.addresses;
  }
  const bool is_asked = asked_.contains(host);
  const bool may_ask = !is_asked && asked_.size() < max_lookups;
  auto& waiters = is_asked || may_ask ? asked_[host] : queued_;
  // A client that gives up and asks again, over and over, must not grow the list.
  std::erase_if(waiters, [&](const std::weak_ptr<Task>& task) {
    return task.expired() || task.lock().get() == &waiter;
  });
  waiters.push_back(waiter.weak_from_this());
  if (may_ask) ask_(host);
  return std::nullopt;
}

void Resolver::answer(const std::string& host, Result<std::vector<std::string>> addresses) {
  std::erase_if(known_, [&](const auto& entry) { return entry.second.until <= loop_.now(); });
  const Instant until = loop_.now() + (addresses ? address_lifetime : failed_lookup_lifetime);
  known_.insert_or_assign(host, Known{std::move(addresses), until});
  for (const auto& waiter : asked_[host]) wake(waiter);
  asked_.erase(host);
  for (const auto& waiter : std::exchange(queued_, {})) wake(waiter);
}

}  // namespace cofferdam::broker
