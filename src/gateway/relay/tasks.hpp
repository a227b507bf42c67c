// The tasks of one server. A task is a call whose result comes later, to whoever names its id, so each id is
// tied to the call that was admitted.
#pragma once

#include <cstddef>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/json/json.hpp"
#include "gateway/relay/checkpoint.hpp"

namespace cofferdam::gateway {

struct Task {
  JudgedRequest request;
  std::mutex mutex;         ///< Held while a state is judged. Guards the rest.
  bool is_admitted = true;  ///< False for one that was begun elsewhere, until it is judged.
  std::string denial;       ///< Once set, the client sees the task as failed.
  std::string outcome;      ///< The digest of the last one that the run has taken in.
  std::mutex inputs_mutex;  ///< Either lock allows reading `inputs`. This one never waits long.
  std::map<std::string, std::string> inputs;  ///< By key, the digest of each request that was let through.
};

/// Thread-safe.
class TaskTable {
 public:
  /// Past this the oldest is forgotten, and then counts as one that was begun elsewhere.
  static constexpr std::size_t max_tasks = 1024;
  static constexpr std::size_t max_inputs = 256;

  /// An id that is in use is refused: its result would be judged as another call's.
  Status begin(const std::string& id, const JudgedRequest& request);
  /// For an unknown id, a new task that is not admitted.
  std::shared_ptr<Task> find(const std::string& id);
  /// Null for an unknown id.
  std::shared_ptr<Task> known(const std::string& id);

 private:
  std::shared_ptr<Task> add_locked(const std::string& id);

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Task>> tasks_;  ///< By the digest of the id.
  std::deque<std::string> order_;
};

/// The task with which a server answers a call, in either revision's form; null if it is an ordinary result.
const Json* task_begun_by(const Json& response);
/// Whether a task's state holds a result, an error or requests for input, however it spells them.
bool has_payload(const Json& state);

}  // namespace cofferdam::gateway
