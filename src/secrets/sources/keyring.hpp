// The brokered secrets of one run, kept current: it follows their files, renews what expires, and knows what
// is revoked.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "net/http/client.hpp"
#include "secrets/match/matcher.hpp"
#include "secrets/sources/credential.hpp"

namespace cofferdam::secrets {

/// Thread-safe. It has a thread only while a source can change, and that thread sleeps until one does.
class Keyring {
 public:
  struct Key {
    std::string name;
    Source source;
  };
  struct Standing {
    std::string name;
    std::string fingerprint;
    bool revoked = false;
  };
  /// Called on the keyring's thread with no lock held.
  struct Listener {
    std::function<void(const Standing&)> refreshed;
    std::function<void(const std::string& name, const Error&)> failed;
    /// The file of this key is now another file, as after an editor's save.
    std::function<void(const std::string& name)> replaced;
  };

  /// `host` must outlive this.
  Keyring(const Environment& host, net::HttpClientOptions http);
  ~Keyring();

  /// Fetches every value. Call once. An error names the secret and its source.
  Status load(const std::vector<Key>& keys);
  /// From now on values are kept current.
  Status follow(Listener listener);
  /// Ends that. The values stay.
  void stop();

  [[nodiscard]] std::vector<Standing> standings() const;
  /// Nothing if it is revoked or unknown.
  [[nodiscard]] std::optional<Secret> value(std::string_view name) const;
  /// Every value with its companions, and the last few that each replaced.
  [[nodiscard]] std::vector<Watched> watched() const;
  /// `shape` filled in for the key `name`; see login_file.hpp.
  [[nodiscard]] Json login(std::string_view name, const Json& shape, std::string_view placeholder) const;

  /// Reads the revocations again and returns the keys whose standing changed. If they cannot be read, every
  /// key counts as revoked.
  std::vector<Standing> check_revocations();
  /// The service refused this key, so ask its source again soon.
  void suspect(std::string_view name, Time at = now());

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::secrets
