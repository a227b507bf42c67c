#include "broker/state/questions.hpp"

#include "broker/terms/limits.hpp"

namespace cofferdam::broker {

std::shared_ptr<Questions::Question> Questions::ask(const events::Request& request, Task& waiter) {
  std::string key = encode(request).dump();
  auto known = by_request_.find(key);
  if (known == by_request_.end()) {
    if (open_.size() >= limits::open_questions) return nullptr;
    known = by_request_.emplace(key, std::make_shared<Question>(Question{.key = key})).first;
    open_.emplace(++asked_, known->second);
    send_({asked_, encode(request)});
  }
  std::vector<std::weak_ptr<Task>>& waiters = known->second->waiters;
  std::erase_if(waiters, [](const std::weak_ptr<Task>& task) { return task.expired(); });
  waiters.push_back(waiter.weak_from_this());
  return known->second;
}

Status Questions::answer(const protocol::Answered& given) {
  const auto found = open_.extract(given.number);
  if (!found) return fail("no question {} is open", given.number);
  Question& question = *found.mapped();
  question.answered = true;
  question.refusal = given.refusal;
  for (const auto& waiter : std::exchange(question.waiters, {})) wake(waiter);
  if (!given.once) {
    by_request_.erase(question.key);
    return {};
  }
  question.is_for_one = true;
  const auto route = policy::parse_route(*given.once);
  if (route) question.pass = *route;
  if (!route) by_request_.erase(question.key);
  return route ? Status() : Failure(route.error());
}

std::optional<policy::Route> Questions::take_pass(Question& question) {
  if (question.pass) by_request_.erase(question.key);
  return std::exchange(question.pass, std::nullopt);
}

}  // namespace cofferdam::broker
