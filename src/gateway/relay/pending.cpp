#include "gateway/relay/pending.hpp"

#include "base/text/encoding.hpp"

namespace cofferdam::gateway {

PendingTable::PendingTable() : id_prefix_("cofferdam-" + random_hex(16)) {}

Result<Pending> PendingTable::add(JudgedRequest request, Sink reply, bool own) {
  auto pending = std::make_shared<PendingRequest>();
  pending->client_id = request.message.id();
  pending->key = id_key(pending->client_id);
  pending->request = std::move(request);
  pending->reply = std::move(reply);
  pending->own = own;

  const std::lock_guard lock(mutex_);
  if (!closed_.empty()) return fail("{}", closed_);
  if (requests_.size() >= max_pending) {
    // A cancelled request may still be answered. Once we forget one, no id of the client's is safe to use.
    forgot_cancelled_ |=
        std::erase_if(requests_, [](const auto& entry) { return entry.second->settled.load(); }) > 0;
    if (requests_.size() >= max_pending) return fail("{} requests are waiting already", max_pending);
  }
  if (own || forgot_cancelled_ || requests_.contains(pending->key) ||
      pending->client_id.text().starts_with(id_prefix_)) {
    const Json substitute = fmt::format("{}-{}", id_prefix_, ++substitutes_);
    pending->request.message.body.set("id", substitute);
    pending->key = id_key(substitute);
  }
  requests_.emplace(pending->key, pending);
  return pending;
}

Pending PendingTable::take_answered(const Json& id) {
  if (id.is_null()) return nullptr;
  const std::string key = id_key(id);
  const std::lock_guard lock(mutex_);
  const auto found = requests_.find(key);
  if (found == requests_.end() || !found->second->sent) return nullptr;
  return std::move(requests_.extract(found).mapped());
}

bool PendingTable::remove(const Pending& pending) {
  const std::lock_guard lock(mutex_);
  const auto found = requests_.find(pending->key);
  if (found == requests_.end() || found->second != pending) return false;
  requests_.erase(found);
  return true;
}

std::vector<Pending> PendingTable::select(const std::function<bool(const PendingRequest&)>& wanted) const {
  std::vector<Pending> selected;
  const std::lock_guard lock(mutex_);
  for (const auto& [key, pending] : requests_) {
    if (!pending->own && !pending->settled && wanted(*pending)) selected.push_back(pending);
  }
  return selected;
}

std::vector<Pending> PendingTable::close(const std::string& why) {
  std::vector<Pending> all;
  const std::lock_guard lock(mutex_);
  if (closed_.empty()) closed_ = why;
  all.reserve(requests_.size());
  for (auto& [key, pending] : requests_) all.push_back(std::move(pending));
  requests_.clear();
  return all;
}

}  // namespace cofferdam::gateway
