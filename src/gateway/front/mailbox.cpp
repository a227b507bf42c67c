#include "gateway/front/mailbox.hpp"

#include <poll.h>
#include <sys/eventfd.h>

#include <array>

namespace cofferdam::gateway {

Result<std::shared_ptr<Mailbox>> Mailbox::make() {
  Fd signal(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!signal) return fail_errno("cannot make an event descriptor");
  return std::make_shared<Mailbox>(std::move(signal));
}

void Mailbox::put(const Json& message) {
  const std::lock_guard lock(mutex_);
  if (messages_.size() >= max_waiting && message.find("method") != nullptr) return;
  messages_.push_back(message);
  eventfd_write(signal_.get(), 1);
}

std::deque<Json> Mailbox::take(int connection, std::optional<Millis> timeout) {
  std::array<pollfd, 2> ready = {{{signal_.get(), POLLIN, 0}, {connection, POLLRDHUP, 0}}};
  poll(ready.data(), ready.size(), timeout ? static_cast<int>(timeout->count()) : -1);
  const std::lock_guard lock(mutex_);
  eventfd_t ignored = 0;
  eventfd_read(signal_.get(), &ignored);
  return std::exchange(messages_, {});
}

void Switchboard::attach(const std::shared_ptr<Mailbox>& stream, bool standing) {
  const std::lock_guard lock(mutex_);
  streams_.insert(standing ? streams_.begin() : streams_.end(), stream);
  for (const Json& message : std::exchange(backlog_, {})) stream->put(message);
}

void Switchboard::detach(const std::shared_ptr<Mailbox>& stream) {
  const std::lock_guard lock(mutex_);
  std::erase(streams_, stream);
}

void Switchboard::put(const Json& message) {
  const std::lock_guard lock(mutex_);
  if (!streams_.empty()) return streams_.front()->put(message);
  if (backlog_.size() == max_backlog) backlog_.pop_front();
  backlog_.push_back(message);
}

}  // namespace cofferdam::gateway
