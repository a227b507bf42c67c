#include "service/operator/live.hpp"

#include <algorithm>
#include <atomic>
#include <thread>
#include "base/text/text.hpp"
#include "run/control/control.hpp"

namespace cofferdam::service {
namespace {

constexpr std::size_t most_runs_asked_at_once = 16;

std::string_view state_of(const ledger::RunAccount& account, const LiveRun* live) {
  if (account.gate == false) return "refused";
  if (live != nullptr) {
    if (!live->answers) return "silent";
    if (account.frozen) return "frozen";
    return !account.gate && account.start && account.start->intent == events::Intent::run ? "starting"
                                                                                          : "live";
  }
  if (!account.exit_code) return "cut_off";
  if (!account.stopped.empty()) return "stopped";
  // A sandbox that takes several commands ends with 0 whatever became of them.
  return account.exit_code != 0 || account.failed_commands > 0 ? "failed" : "ended";
}

/// A live run's having no end speaks for itself.
std::string reason_of(const ledger::RunAccount& account, bool live) {
  if (!live) return account.reason();
  ledger::RunAccount so_far = account;
  so_far.ended = now();
  return account.gate ? so_far.reason() : "";
}

struct ListedRun {
  ledger::RunAccount account;
  const LiveRun* live = nullptr;

  void fields(Shape& shape) {
    events::RunStart start = account.start.value_or(events::RunStart());
    bool is_live = live != nullptr;
    std::string state(state_of(account, live));
    ledger::Verdict verdict = account.verdict();
    std::string reason = reason_of(account, is_live);
    shape.field("run", account.run);
    shape.field("started", account.started);
    shape.defaulted("ended", account.ended);
    shape.field("live", is_live);
    shape.field("state", state);
    shape.defaulted("owner", start.owner);
    shape.defaulted("name", start.name);
    start.tags.fields(shape);
    shape.field("command", start.command);
    shape.field("directory", start.directory);
    shape.field("intent", start.intent);
    shape.defaulted("gate", account.gate);
    shape.sparse("fingerprint", account.fingerprint);
    shape.defaulted("exit_code", account.exit_code);
    shape.sparse("stopped", account.stopped);
    shape.field("commands", account.commands);
    shape.field("failed_commands", account.failed_commands);
    shape.sparse("latest_command", account.latest_command);
    shape.field("denials", account.denials);
    shape.field("verdict", verdict);
    shape.field("reason", reason);
  }
};

}  // namespace

std::map<std::string, LiveRun> ask_live_runs(const Environment& host, const std::vector<std::string>& runs) {
  std::vector<LiveRun> said(runs.size());
  std::atomic<std::size_t> next = 0;
  const auto ask = [&] {
    for (std::size_t index = next++; index < runs.size(); index = next++) {
      auto waiting = run::send_control(host, runs[index], run::verbs::ListQuestions(), live_run_patience);
      // Any other failure is that of a run which is starting or ending, and has no questions.
      said[index].answers = waiting || (waiting.error().code != ETIMEDOUT && waiting.error().code != EAGAIN);
      if (waiting) said[index].questions = std::move(*waiting);
    }
  };
  {
    std::vector<std::jthread> others;
    for (std::size_t count = 1; count < std::min(runs.size(), most_runs_asked_at_once); ++count)
      others.emplace_back(ask);
    ask();
  }
  std::map<std::string, LiveRun> live;
  for (std::size_t index = 0; index < runs.size(); ++index) live.emplace(runs[index], std::move(said[index]));
  return live;
}

Json listed_run(const ledger::RunAccount& account, const LiveRun* live) {
  return encode(ListedRun{account, account.ended ? nullptr : live});
}

Json listed_question(authority::Question question, const std::string& run) {
  question.run = run;
  return encode(question).set("lines", authority::describe_question(question));
}

}  // namespace cofferdam::service
