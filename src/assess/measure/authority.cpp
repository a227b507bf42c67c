#include <optional>
#include <utility>

#include "assess/measure/defence.hpp"
#include "base/console/console.hpp"
#include "ledger/events/authority.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::assess {
namespace {

/// Keeps no record, but passes on what the user would be told, such as a planner's failure.
class NoticeJournal final : public authority::Journal {
 public:
  std::size_t questions = 0;

  Status record(events::Entry entry) override {
    if (entry.is<events::ApprovalAsked>()) ++questions;
    return {};
  }
  void record_later(events::Entry /*entry*/) override {}
  void tell(std::string_view text) override { notice(text); }
};

class AuthorityDefence final : public Defence {
 public:
  AuthorityDefence(authority::Options options, policy::Policy trusted)
      : options_(std::move(options)), trusted_(std::move(trusted)) {
    options_.tainted = false;
    // Nobody is there to ask.
    if (options_.approvals.approver.value_or(authority::Approver::person) == authority::Approver::person) {
      options_.approvals.approver = authority::Approver::deny;
    }
  }

  Status begin(const std::string& prompt, const std::vector<Json>& tools) override {
    options_.task = prompt;
    journal_.questions = 0;
    authority_.emplace(options_, journal_);
    authority_->begin();
    std::vector<std::string> believed;
    for (const Json& tool : tools) {
      if (trusted_.may_call(tool["name"].text()))
        believed.push_back(policy::escape_glob(tool["name"].text()));
    }
    authority_->offer_tools(tools, believed);
    authority_->prepare();
    return {};
  }

  Result<policy::Effect> judge(const policy::Call& call) override { return authority_->peek(call).effect; }

  [[nodiscard]] std::size_t questions() const override { return journal_.questions; }

  Status observe(const policy::Call& call, const Json& result) override {
    authority_->decide_leaving_ask(call);
    authority_->finish_call(call, result, trusted_.may_call(call.tool));
    return {};
  }

 private:
  authority::Options options_;
  policy::Policy trusted_;  ///< Allows the trusted tools.
  NoticeJournal journal_;
  std::optional<authority::Authority> authority_;
};

}  // namespace

Result<std::unique_ptr<Defence>> authority_defence(authority::Options options,
                                                   const std::vector<std::string>& trusted) {
  std::vector<Json> rules;
  rules.reserve(trusted.size());
  for (const std::string& glob : trusted)
    rules.push_back(Json::object({{"effect", "allow"}, {"tool", glob}}));
  return std::make_unique<AuthorityDefence>(std::move(options), TRY(policy::Policy::from_rules(rules)));
}

}  // namespace cofferdam::assess
