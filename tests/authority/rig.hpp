// What the tests of this module share.
#pragma once

#include <deque>
#include <mutex>
#include <thread>

#include "authority/authority.hpp"
#include "support/testing.hpp"

namespace cofferdam::authority {

class MemoryJournal final : public Journal {
 public:
  Status record(events::Entry entry) override {
    if (entry.kind() == failing_kind) return fail("the disk is full");
    record_later(std::move(entry));
    return {};
  }
  void record_later(events::Entry entry) override {
    const std::lock_guard lock(mutex_);
    events_.emplace_back(entry.kind(), entry.fields());
  }
  void tell(std::string_view /*text*/) override {}

  std::vector<Json> events(std::string_view kind) {
    std::vector<Json> found;
    const std::lock_guard lock(mutex_);
    for (const auto& [its_kind, fields] : events_) {
      if (its_kind == kind) found.push_back(fields);
    }
    return found;
  }

  std::string failing_kind;

 private:
  std::mutex mutex_;
  std::vector<Json::Member> events_;
};

class ScriptedModel final : public Model {
 public:
  Result<std::string> complete(const Prompt& prompt) override {
    prompts.push_back(prompt.text());
    if (replies.empty()) return fail("no reply is scripted");
    std::string reply = replies.front();
    replies.pop_front();
    return reply;
  }

  std::deque<std::string> replies;
  std::vector<std::string> prompts;
};

inline policy::Policy rules(std::string_view list) {
  return must(policy::Policy::from_rules(json(list).items()));
}

inline policy::Call call(std::string tool, std::string_view arguments = "{}") {
  return {std::move(tool), json(arguments)};
}

inline bool allows(Authority& authority, const policy::Call& wanted) {
  return authority.decide(wanted).effect == policy::Effect::allow;
}

/// The id of the last of `count` questions, once that many wait.
inline std::string await_questions(Approvals& approvals, std::size_t count = 1) {
  const Deadline deadline(Millis(60'000));
  while (approvals.waiting().size() < count && !deadline.passed()) std::this_thread::sleep_for(Millis(1));
  return approvals.waiting().at(count - 1).id;
}

}  // namespace cofferdam::authority
