// How the service is set up. docs/reference/service.md describes each setting.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/sections/config.hpp"
#include "net/sockets.hpp"
#include "service/access/oidc.hpp"

namespace cofferdam::service {

/// For each user, but for `running_in_all`.
struct Quotas {
  unsigned sandboxes = 50;
  unsigned running = 10;
  unsigned running_in_all = 250;
  unsigned snapshots = 50;
  unsigned requests_each_second = 100;  ///< Twice as many may come in a burst.
  unsigned requests_at_once = 32;
  Millis idle = std::chrono::minutes(15);
};

struct ServiceOptions {
  net::HostPort listen{"127.0.0.1", 7310};
  std::string certificate;  ///< Paths of PEM files; both empty for plain HTTP.
  std::string key;
  config::Config ceiling;
  std::vector<std::string> shared;
  std::optional<OidcOptions> oidc;
  Quotas quotas;
};

}  // namespace cofferdam::service
