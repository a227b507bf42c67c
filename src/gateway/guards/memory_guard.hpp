// Labels what a tainted run writes through a memory tool, and keeps it from later runs until it is reviewed.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include <set>
#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/json/record.hpp"
#include "gateway/guards/services.hpp"
#include "memory/memory.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::gateway {

/// What a run may see of the facts that have labels.
struct FactLabels {
  std::set<std::string> withheld;  ///< Their keys.
  std::map<std::string, std::string>
      tainting;          ///< From the key of each that is shown to the source of taint.
  std::string unsifted;  ///< The source of taint for a result that is no graph.

  void fields(Shape& shape) {
    shape.field("withheld", withheld);
    shape.field("tainting", tainting);
    shape.field("unsifted", unsifted);
  }
};

struct Sifting {
  std::size_t withheld = 0;
  std::optional<std::string> taint;  ///< Its source, if what is left holds labelled facts.
};

// These two read a server's result, and so run in the worker.

/// Takes withheld facts out of the result of a read.
Sifting sift_labelled_facts(const FactLabels& labels, Json& result);
/// The keys of the facts that were new, if the result of a write says which.
std::optional<std::set<std::string>> facts_reported_new(const Json& result);

/// A label belongs to a fact, not to a server, so renaming or moving the store sheds none. Calls have their
/// server's own names here. Thread-safe.
class MemoryGuard {
 public:
  MemoryGuard(const Services& services, std::string server);

  /// Before an allowed call goes to the server. After an error it must not.
  Status before(const policy::Call& call, const Json& message = {});
  /// After a write. Otherwise a tainted run could hide any reviewed fact just by writing it again.
  Status unlabel_known_facts(const policy::Call& call, const std::set<std::string>& added);
  /// For a read. After an error its result must not be shown.
  [[nodiscard]] Result<FactLabels> labels() const;

 private:
  using Labels = std::map<std::string, memory::Label>;
  [[nodiscard]] Result<Labels> load() const;

  const Services& services_;
  const std::string server_;
  const memory::MemoryLabels store_;
  std::mutex mutex_;
  std::map<std::string, int> writes_;  ///< How often this run wrote each fact that had no label before.
};

}  // namespace cofferdam::gateway
