// What becomes of a request that no route covers, before it is refused: it is read far enough to say what
// would allow it, and with `ask` it waits for a person's answer.
#pragma once

#include <memory>
#include <optional>

#include "broker/inspect/account.hpp"
#include "broker/inspect/judge.hpp"
#include "broker/state/hub.hpp"
#include "broker/state/questions.hpp"

namespace cofferdam::broker {

class Petition {
 public:
  Petition(Hub& hub, const Request& request, const Account& account)
      : hub_(hub), request_(request), account_(account) {}

  /// The routes by which this request is judged: those in force, and the one that it alone was given.
  const std::shared_ptr<const policy::RouteTable>& routes();
  /// Whether `pursue` is due for this refusal, once the whole body is there.
  [[nodiscard]] bool has_grounds(const Refusal& refusal, std::size_t held) const;
  /// The final refusal; or nothing, and `waiter` is woken when the request is to be judged again.
  Judged<void> pursue(Verdict& verdict, std::string_view body, Task& waiter);

 private:
  [[nodiscard]] bool may_ask() const;
  [[nodiscard]] Judged<void> search_body(std::string_view body) const;
  Judged<void> await_answer(const Refusal& refusal, Task& waiter);

  Hub& hub_;
  const Request& request_;
  const Account& account_;
  std::optional<Json> calls_;
  std::shared_ptr<Questions::Question> question_;
  int fruitless_answers_ = 0;
  std::optional<policy::Route> pass_;
  std::shared_ptr<const policy::RouteTable> beneath_pass_;
  std::shared_ptr<const policy::RouteTable> with_pass_;
};

}  // namespace cofferdam::broker
