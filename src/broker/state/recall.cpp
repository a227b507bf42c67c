#include "broker/state/recall.hpp"

#include "base/text/encoding.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

/// What an entry and a place in the order cost beside their texts.
constexpr std::size_t referral_overhead = 512;
constexpr std::size_t referral_place_size = 16;

/// Clients differ in what they escape, so the key is decoded.
std::string referral_key(const policy::Destination& destination, std::string_view method,
                         const policy::RequestTarget& target) {
  return sha256(fmt::format("{} {}://{}{}", method == "HEAD" ? "GET" : method,
                            policy::name_of(destination.scheme), destination.authority(),
                            percent_decode(target.text()).value_or(target.text())));
}

std::string node_digest(std::string_view label, std::string_view scope, std::string_view id) {
  return sha256(fmt::format("{} {} {}{}", label, scope.size(), scope, id));
}

}  // namespace

void Referrals::add(const policy::Destination& destination, std::string_view method, Referral referral,
                    Instant now) {
  std::size_t size = referral_overhead + referral.target.path.size() + referral.target.query.size();
  for (const auto& [name, value] : referral.headers.fields)
    size += sizeof(std::pair<std::string, std::string>) + name.size() + value.size();
  const auto place = entries_.try_emplace(referral_key(destination, method, referral.target)).first;
  Entry& entry = place->second;
  size_ = size_ - entry.size + size + referral_place_size;
  entry = {std::move(referral), now + limits::referral_time, size, entry.places + 1};
  order_.push_back(place);
  while (size_ > limits::referrals_size) {
    const auto oldest = order_.front();
    order_.pop_front();
    size_ -= referral_place_size;
    if (--oldest->second.places > 0) continue;
    size_ -= oldest->second.size;
    entries_.erase(oldest);
  }
}

std::optional<Referral> Referrals::find(const policy::Destination& destination, std::string_view method,
                                        const policy::RequestTarget& target, Instant now) const {
  if (entries_.empty()) return std::nullopt;
  const auto found = entries_.find(referral_key(destination, method, target));
  if (found == entries_.end() || found->second.expiry <= now) return std::nullopt;
  return found->second.referral;
}

void NodeIds::add(std::string_view label, std::string_view scope, std::string_view id) {
  const auto [place, is_new] = digests_.insert(node_digest(label, scope, id));
  if (is_new) order_.push_back(place);
  if (order_.size() <= limits::node_ids) return;
  digests_.erase(order_.front());
  order_.pop_front();
}

bool NodeIds::has(std::string_view label, std::string_view scope, std::string_view id) const {
  return digests_.contains(node_digest(label, scope, id));
}

}  // namespace cofferdam::broker
