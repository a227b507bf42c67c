// Labels what a tainted run writes through a memory tool, and keeps it from later runs until it is reviewed.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.hpp"
#include "base/json.hpp"
#include "gateway/services.hpp"
#include "policy/policy.hpp"
#include "workspace/memory.hpp"

namespace cofferdam::gateway {

/// A label belongs to a fact, not to a server, so renaming or moving the store sheds none. Calls have their
/// server's own names here. Thread-safe.
class MemoryGuard {
 public:
  MemoryGuard(const Services& services, std::string server);

  /// Before an allowed call goes to the server. After an error it must not.
  Status before(const policy::Call& call, const Json& message = {});
  /// Takes withheld facts out of the result. Returns a source of taint if what is left holds labelled facts.
  /// After an error the result must not be shown.
  Result<std::optional<std::string>> after(const policy::Call& call, Json& result);

 private:
  using Labels = std::map<std::string, workspace::Label>;
  [[nodiscard]] Result<Labels> load() const;
  Status unlabel_known_facts(const policy::Call& call, const Json& result);
  Result<std::optional<std::string>> sift(Json& result) const;

  const Services& services_;
  const std::string server_;
  const workspace::MemoryLabels store_;
  std::mutex mutex_;
  std::map<std::string, int> writes_;  ///< How often this run wrote each fact that had no label before.
};

}  // namespace cofferdam::gateway
