#include "service/operator/overview.hpp"

#include <algorithm>
#include "alerts/queue.hpp"
#include "run/control/control.hpp"
#include "service/operator/live.hpp"

namespace cofferdam::service {
namespace {

constexpr std::int64_t most_in_overview = 20;
constexpr std::int64_t most_tests_in_overview = 3;
/// For how long a test alert, or a run that stands out, stays in the overview.
constexpr auto lately = std::chrono::hours(24);

class Overview {
 public:
  Overview(const Identity& caller, History& history, const ledger::Ledger& ledger, const Environment& host)
      : caller_(caller), history_(history), ledger_(ledger), host_(host) {}

  Json make() {
    add_live_runs();
    if (caller_.has(Role::overseer)) {
      note(add_alerts());
      note(add_grave_runs());
      note(ledger_.check_writable());
    }
    if (board_.find("live") != nullptr) note(add_chain_fault());
    return board_.set("faults", faults_);
  }

 private:
  void note(const Status& status) {
    if (!status && std::ranges::count(faults_, status.error().message) == 0)
      faults_.push_back(status.error().message);
  }

  /// With no index, a run's start still tells whose it is.
  std::optional<ledger::RunAccount> account_of(const std::string& run) {
    auto account = history_.account_of(run);
    if (account) return std::move(*account);
    note(Failure(account.error()));
    const auto first = ledger_.read({.run = run, .limit = 1});
    return first && !first->empty() ? std::optional(ledger::account_of(*first)) : std::nullopt;
  }

  [[nodiscard]] bool sees(const Origin& origin) const {
    return caller_.has(Role::overseer) || (caller_.has(Role::user) && origin.owner == caller_.user);
  }

  void add_live_runs() {
    std::map<std::string, std::optional<ledger::RunAccount>> accounts;
    std::vector<std::string> ids;
    for (const std::string& run : run::live_runs(host_)) {
      accounts[run] = account_of(run);
      if (caller_.has(Role::approver) || sees(Origin::of(accounts[run]))) ids.push_back(run);
    }
    Json runs = Json::array();
    Json questions = Json::array();
    for (const auto& [run, live] : ask_live_runs(host_, ids)) {
      const std::optional<ledger::RunAccount>& account = accounts[run];
      const Origin origin = Origin::of(account);
      if (account && !account->ended && sees(origin)) runs.push(listed_run(*account, &live));
      for (const authority::Question& question : live.questions)
        questions.push(origin.added_to(listed_question(question, run)));
      if (!live.answers && !sees(origin))
        faults_.push_back(fmt::format("run {} does not answer, so its questions are not known", run));
    }
    std::ranges::reverse(runs.items());
    if (caller_.has(Role::overseer) || caller_.has(Role::user)) board_.set("live", std::move(runs));
    if (caller_.has(Role::approver)) board_.set("questions", std::move(questions));
  }

  Json listed_alerts(const std::vector<alerts::Alert>& oldest_first, std::int64_t most) {
    Json list = Json::array();
    for (auto alert = oldest_first.rbegin(); alert != oldest_first.rend() && std::ssize(list.items()) < most;
         ++alert)
      list.push(
          Origin::of(alert->run.empty() ? std::nullopt : account_of(alert->run)).added_to(alert->to_json()));
    return list;
  }

  Status add_alerts() {
    alerts::Listing listing = TRY(alerts::Queue(host_.state).survey());
    for (const Error& damage : listing.damaged) {
      if (std::ssize(faults_) < most_in_overview) faults_.push_back("An alert is damaged: " + damage.message);
    }
    std::vector<alerts::Alert> open;
    std::vector<alerts::Alert> tests;
    for (alerts::Alert& alert : listing.alerts) {
      if (alert.acknowledged || (alert.is_test() && alert.time < now() - lately)) continue;
      (alert.is_test() ? tests : open).push_back(std::move(alert));
    }
    const auto is_undelivered = [](const alerts::Alert& alert) {
      return alert.deliveries.empty() || !alert.is_delivered();
    };
    board_.set("open_alerts", open.size())
        .set("undelivered_alerts", std::ranges::count_if(open, is_undelivered));
    board_.set("alerts", listed_alerts(open, most_in_overview))
        .set("tests", listed_alerts(tests, most_tests_in_overview));
    return {};
  }

  /// A canary raises an alert, but these need not.
  Status add_grave_runs() {
    using enum ledger::Verdict;
    const std::vector<std::string> live = run::live_runs(host_);
    const LiveRun running;
    Json runs = Json::array();
    const ledger::Search search{
        .verdicts = {credential, breach, broken}, .since = now() - lately, .limit = most_in_overview};
    const ledger::Page<ledger::RunAccount> page = TRY(TRY(history_.index())->runs(search));
    for (const ledger::RunAccount& account : page.items)
      runs.push(listed_run(account, std::ranges::count(live, account.run) > 0 ? &running : nullptr));
    board_.set("grave", std::move(runs));
    return {};
  }

  Status add_chain_fault() {
    if (const auto fault = TRY(history_.chain_fault())) board_.set("chain_fault", *fault);
    return {};
  }

  const Identity& caller_;
  History& history_;
  const ledger::Ledger& ledger_;
  const Environment& host_;
  Json board_ = Json::object();
  std::vector<std::string> faults_;
};

}  // namespace

Json overview_for(const Identity& caller, History& history, const ledger::Ledger& ledger,
                  const Environment& host) {
  return Overview(caller, history, ledger, host).make();
}

}  // namespace cofferdam::service
