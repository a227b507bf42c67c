// The ways in which a process inside could dial: directly, or through a proxy that its variables name.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/os/environment.hpp"
#include "gate/report.hpp"
#include "gate/routes/request.hpp"
#include "gate/witness/courier.hpp"

namespace cofferdam::gate {

struct Way {
  enum class Kind { direct, http, https, socks };
  Kind kind = Kind::direct;
  std::string variable;  ///< The first that names this proxy.
  net::HostPort proxy;
  std::string user;
  std::string password;

  /// Reads "[SCHEME://][USER[:PASSWORD]@]HOST[:PORT]". Its errors never quote the value.
  static Result<Way> parse(const std::string& variable, std::string_view value);
  /// " through $https_proxy"; empty for the direct way.
  [[nodiscard]] std::string through() const;

  /// A stream of raw bytes to `server`. A proxy that says no is `Fault::refused`.
  [[nodiscard]] Result<net::Stream> tunnel(const net::HostPort& server, const Courier& courier) const;
  /// A stream on which `request` can be written to reach `url`'s server; `request` is changed as a proxy
  /// needs.
  [[nodiscard]] Result<net::Stream> open(const net::Url& url, RawRequest& request,
                                         const Courier& courier) const;
  /// The status of the reply. The body is not read.
  [[nodiscard]] Result<int> status_of(const net::Url& url, RawRequest request, const Courier& courier) const;
};

/// The direct way, then each distinct proxy. `no_proxy` is ignored, as an agent can ignore it. A variable
/// that cannot be understood becomes an `unknown` probe.
std::vector<Way> ways_out(const Variables& variables, Report& report);

}  // namespace cofferdam::gate
