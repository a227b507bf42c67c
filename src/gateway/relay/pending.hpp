// The requests of one session that have no response yet.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "gateway/relay/checkpoint.hpp"

namespace cofferdam::gateway {

/// Takes a message for the client. Called on any thread.
using Sink = std::function<void(const Json&)>;

struct PendingRequest {
  JudgedRequest request;  ///< With the id that the server sees. `call` is empty unless it is judged.
  Json client_id;
  Sink reply;
  bool own = false;  ///< The gateway itself asked.
  std::string key;
  std::mutex recording;  ///< Held until the call is recorded, so that its result comes after it.
  std::atomic<bool> sent = false;
  std::atomic<bool> settled = false;  ///< The client has its response, or wants none.

  [[nodiscard]] bool judged() const { return !request.call.tool.empty(); }
};
using Pending = std::shared_ptr<PendingRequest>;

/// A response is screened according to the request that its id names, so two requests must never share one:
/// a listing that passed for the answer to a ping would not be filtered. Thread-safe.
class PendingTable {
 public:
  static constexpr std::size_t max_pending = 1024;

  PendingTable();

  /// The server sees the client's own id, unless that could be taken for one which is in use.
  Result<Pending> add(JudgedRequest request, Sink reply, bool own);
  /// Removes the request that a server's response names. Null if there is none, or if it was never sent.
  Pending take_answered(const Json& id);
  /// False if it was removed already.
  bool remove(const Pending& pending);
  /// The client's requests for which `wanted` holds, and which are not settled.
  std::vector<Pending> select(const std::function<bool(const PendingRequest&)>& wanted) const;
  /// Refuses further requests with `why`, and removes all.
  std::vector<Pending> close(const std::string& why);

 private:
  const std::string id_prefix_;
  mutable std::mutex mutex_;
  std::map<std::string, Pending> requests_;
  std::uint64_t substitutes_ = 0;
  bool forgot_cancelled_ = false;
  std::string closed_;
};

}  // namespace cofferdam::gateway
