// What the service keeps on disk about one user: their sandboxes, and the secrets that they revoked.
#pragma once

#include <string>
#include <vector>

#include "base/clock.hpp"
#include "service/sandboxes/ceiling.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::service {

/// A sandbox outlives its runs: whenever it has none and is used, another starts on the same home.
struct SandboxRecord {
  static constexpr std::size_t max_runs = 100;

  storage::SandboxName label;
  Time created = now();
  Wish wish;
  std::string task;
  std::vector<std::string> runs;  ///< The latest, oldest first.
};

/// Holds nothing in memory. Each change is atomic and durable.
class UserStore {
 public:
  /// `user` must pass `check_user_name`.
  UserStore(const std::string& state, const std::string& user);

  [[nodiscard]] Result<std::vector<std::string>> labels() const;
  /// An unknown label is bad input with the code ENOENT.
  [[nodiscard]] Result<SandboxRecord> read(const storage::SandboxName& label) const;
  Status write(const SandboxRecord& record) const;
  Status remove(const storage::SandboxName& label) const;
  /// For `Launch::history`.
  [[nodiscard]] std::string history_path(const storage::SandboxName& label) const;

  [[nodiscard]] Result<std::vector<std::string>> revoked() const;
  Status set_revoked(const std::string& secret, bool revoked) const;

 private:
  [[nodiscard]] std::string path_of(const storage::SandboxName& label) const;

  std::string folder_;
};

/// Bad input with the code ENOENT. It reads the same whether the thing is absent or somebody else's.
Failure no_such(std::string_view thing);

}  // namespace cofferdam::service
