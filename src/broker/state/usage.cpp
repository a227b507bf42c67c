#include "broker/state/usage.hpp"

#include "base/text/text.hpp"

namespace cofferdam::broker {

Judged<void> RouteUsage::check_size(const policy::Route& route, std::uint64_t size) const {
  const auto& limit = route.limits.sent;
  if (!limit || (size <= *limit && sent_ <= *limit - size)) return {};
  return refused(
      403, "limit_sent",
      fmt::format("this would pass the {} that may be sent to {}", format_size(*limit), route.origin()),
      "a higher max_sent");
}

Judged<void> RouteUsage::admit(const policy::Route& route, std::uint64_t size, Instant now) {
  const policy::RouteLimits& allowed = route.limits;
  if (allowed.requests && requests_ >= *allowed.requests) {
    return refused(
        403, "limit_requests",
        fmt::format("the route to {} has had its {}", route.origin(), counted(*allowed.requests, "request")),
        "a higher max_requests");
  }
  if (auto fits = check_size(route, size); !fits) return fits;
  if (allowed.rate) {
    while (!recent_.empty() && recent_.front() + allowed.rate->period <= now) recent_.pop_front();
    if (recent_.size() >= allowed.rate->count) {
      auto refusal =
          refused(429, "limit_rate",
                  fmt::format("the route to {} takes {} in {}; try again later", route.origin(),
                              counted(allowed.rate->count, "request"), format_duration(allowed.rate->period)),
                  "a higher rate");
      const auto wait = recent_[recent_.size() - allowed.rate->count] + allowed.rate->period - now;
      refusal.error().retry_after = static_cast<int>(std::chrono::ceil<std::chrono::seconds>(wait).count());
      return refusal;
    }
    recent_.push_back(now);
  }
  ++requests_;
  return {};
}

Judged<void> RouteUsage::send(const policy::Route& route, std::uint64_t size) {
  auto fits = check_size(route, size);
  if (fits) sent_ += size;
  return fits;
}

RouteUsage& Usage::of(const policy::Route& route) {
  return routes_[route.name + '\n' + route.host + '\n' + std::to_string(route.port) + '\n' + route.secret];
}

}  // namespace cofferdam::broker
