// Gets values from their sources, outside the sandbox. What is short-lived is renewed under a lock in the
// state folder, so it happens once however many runs share the source.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "base/os/fd.hpp"
#include "net/http/client.hpp"
#include "secrets/sources/credential.hpp"

namespace cofferdam::secrets {

inline constexpr Millis command_timeout{60'000};

/// Not thread-safe. The answer of a command that expires is kept in the state folder until the last Fetcher
/// that used it is destroyed.
class Fetcher {
 public:
  /// `http` says how token endpoints are reached, and `timeout` how long a command may run. `host` must
  /// outlive this.
  explicit Fetcher(const Environment& host, net::HttpClientOptions http = {},
                   Millis timeout = command_timeout)
      : host_(host), http_(std::move(http)), timeout_(timeout) {}
  Fetcher(const Fetcher&) = delete;
  ~Fetcher();

  /// What the source holds now. It runs a command, but renews and shares nothing.
  [[nodiscard]] Result<Credential> peek(const Source& source) const;
  /// A value to use. `rejected` is the fingerprint of one that its service no longer takes.
  Result<Credential> fetch(const Source& source, std::string_view rejected = "");

 private:
  [[nodiscard]] Result<Secret> read(const Source& source) const;
  [[nodiscard]] Result<std::string> shared_path(const Source& source) const;
  Result<Credential> fetch_command(const Source& source, std::string_view rejected);
  Result<Credential> fetch_oauth(const Source& source);

  const Environment& host_;
  net::HttpClientOptions http_;
  Millis timeout_;
  std::map<std::string, Time> pauses_;  ///< Until when each token endpoint is left in peace.
  std::map<std::string, Fd> shares_;    ///< A shared lock for each kept answer, by its path.
};

}  // namespace cofferdam::secrets
