#include "broker/upstream/upstreams.hpp"

#include "broker/terms/limits.hpp"

namespace cofferdam::broker {

std::string Target::key() const {
  return destination.host + ' ' + std::to_string(destination.port) +
         static_cast<char>('a' + static_cast<int>(destination.scheme)) + (wants_http2 ? '2' : '1') +
         (may_be_private ? 'p' : '-');
}

void Upstreams::send(Hub& hub, const std::shared_ptr<Stream>& stream, const Target& target, bool fresh) {
  if (hub.stage == Stage::rehearsal) return start_sink(hub, stream, target);
  if (const auto found = fresh ? pool_.end() : pool_.find(target.key()); found != pool_.end()) {
    // The one used last comes first, so that those which a burst left behind grow old and close.
    const std::vector<Upstream*>& candidates = found->second;
    for (std::size_t index = candidates.size(); index-- > 0;) {
      if (candidates[index]->take(stream)) return;
    }
  }
  start_dial(hub, stream, target);
}

bool Upstreams::offer(const std::string& key, Upstream& upstream) {
  if (pooled_ >= limits::pooled_connections) return false;
  pool_[key].push_back(&upstream);
  ++pooled_;
  return true;
}

void Upstreams::withdraw(const std::string& key, Upstream& upstream) {
  const auto found = pool_.find(key);
  if (found == pool_.end()) return;
  pooled_ -= std::erase(found->second, &upstream);
  if (found->second.empty()) pool_.erase(found);
}

}  // namespace cofferdam::broker
