// Every alert, kept in the state folder from before its first delivery, so that none is lost with a process.
#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "alerts/alert.hpp"
#include "base/error.hpp"
#include "base/os/fd.hpp"

namespace cofferdam::alerts {

/// What the queue holds. One damaged file hides no other.
struct Listing {
  std::vector<Alert> alerts;   ///< Oldest first.
  std::vector<Error> damaged;  ///< Each names its file.
};

/// Safe to use from several threads and processes. Making one touches no file.
class Queue {
 public:
  /// `state` is Cofferdam's state folder.
  explicit Queue(std::string state) : state_(std::move(state)) {}

  /// The alert outlives any process at once, and a loss of power from its first `update`.
  Status add(const Alert& alert) const;
  /// Whether `add` would work. Leaves no alert behind.
  Status check_writable() const;
  /// The alert whose id starts with `prefix`. None, or more than one, is bad input.
  Result<Alert> find(const std::string& prefix) const;
  Result<Listing> survey() const;
  /// As `survey`, but a damaged file is an error.
  Result<std::vector<Alert>> list() const;
  /// The ids of real alerts that some contact has yet to get or stands by for, and that nobody has
  /// acknowledged.
  Result<std::vector<std::string>> pending() const;

  /// Notes that a person has seen the alert, here and as `alert.acknowledged` in the ledger. The first
  /// acknowledgement stands.
  Result<Alert> acknowledge(const std::string& prefix, const Acknowledger& by) const;
  /// Changes the stored alert under a lock, and returns it as changed.
  Result<Alert> update(const std::string& id, const std::function<void(Alert&)>& change) const;
  /// The sole right to attempt one delivery, until the descriptor closes. Refused while another holds it.
  Result<Fd> claim(const std::string& id, std::size_t delivery) const;

 private:
  [[nodiscard]] std::string path_of(const std::string& name) const;

  std::string state_;
};

}  // namespace cofferdam::alerts
