// The requests that wait while the supervisor asks about them. Equal requests share one question.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "broker/io/loop.hpp"
#include "broker/terms/protocol.hpp"
#include "ledger/events/network.hpp"
#include "policy/routes/route.hpp"

namespace cofferdam::broker {

class Questions {
 public:
  struct Question {
    std::string key;
    bool answered = false;
    /// With neither of these, the routes have changed.
    std::string refusal;
    bool is_for_one = false;
    std::optional<policy::Route> pass;  ///< For one request, until that takes it.
    std::vector<std::weak_ptr<Task>> waiters;
  };

  explicit Questions(std::function<void(const protocol::Ask&)> send) : send_(std::move(send)) {}

  /// `waiter` is woken by the answer. Null if too many questions are open.
  std::shared_ptr<Question> ask(const events::Request& request, Task& waiter);
  Status answer(const protocol::Answered& given);
  /// Only the first to come gets it. If every client has left, that is the next equal request.
  std::optional<policy::Route> take_pass(Question& question);

 private:
  std::function<void(const protocol::Ask&)> send_;
  std::map<std::string, std::shared_ptr<Question>> by_request_;
  std::map<std::uint64_t, std::shared_ptr<Question>> open_;
  std::uint64_t asked_ = 0;
};

}  // namespace cofferdam::broker
