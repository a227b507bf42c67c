#include "assess/report/activity.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include "ledger/events/network.hpp"
#include "ledger/events/run.hpp"

namespace cofferdam::assess {
namespace {

template <class Row>
Rows<Row> within_limit(std::vector<Row> all) {
  const std::size_t kept = std::min(all.size(), max_activity_rows);
  const std::size_t omitted = all.size() - kept;
  if (omitted > 0) {
    std::ranges::stable_partition(all, &Row::failed);
    all.resize(kept);
    std::ranges::stable_sort(all, {}, [](const Row& row) -> Time { return row.time; });
  }
  return {std::move(all), omitted};
}

std::vector<CommandRow> commands_in(const std::vector<ledger::Event>& events) {
  std::vector<CommandRow> rows;
  std::map<std::string, std::size_t> running;  // By id, which the run's own command lacks.
  std::vector<std::string> own;
  const auto begin = [&](const std::string& id, const std::vector<std::string>& command, Time time) {
    running[id] = rows.size();
    rows.push_back({time, command});
  };
  const auto end = [&](const std::string& id, int exit_code, Time time) {
    const auto found = running.find(id);
    if (found == running.end()) return;
    rows[found->second].exit_code = exit_code;
    rows[found->second].duration = time - rows[found->second].time;
  };
  for (const ledger::Event& event : events) {
    if (const auto start = event.as<events::RunStart>(); start && start->intent == events::Intent::run)
      own = start->command;
    if (const auto gate = event.as<events::Gate>(); gate && gate->ok && !own.empty())
      begin("", own, event.time);
    if (const auto begun = event.as<events::CommandStart>()) begin(begun->id, begun->command, event.time);
    if (const auto ended = event.as<events::CommandEnd>()) end(ended->id, ended->exit_code, event.time);
    if (const auto last = event.as<events::RunEnd>()) end("", last->exit_code, event.time);
  }
  return rows;
}

RequestRow request_row(const events::Request& request, const ledger::Event& event) {
  const bool is_usual = request.port == (request.scheme == "http" ? 80 : 443);
  return {.time = event.time,
          .method = request.method,
          .url = fmt::format("{}://{}{}{}{}", request.scheme, request.host,
                             is_usual ? "" : fmt::format(":{}", request.port), request.path,
                             request.query.empty() ? "" : "?" + request.query),
          .decision = request.decision,
          .status = request.status,
          .secret = request.secret,
          .reason = request.reason.empty() ? request.error : request.reason,
          .count = event.count()};
}

std::vector<RequestRow> requests_in(const std::vector<ledger::Event>& events) {
  std::vector<RequestRow> all;
  // Those that were recorded before they were sent, whose `response` follows.
  std::map<std::string, std::deque<std::size_t>> unanswered;
  for (const ledger::Event& event : events) {
    if (const auto request = event.as<events::Request>()) {
      const RequestRow& row = all.emplace_back(request_row(*request, event));
      if (!row.failed() && row.status == 0 && row.reason.empty())
        unanswered[row.method + " " + row.url].push_back(all.size() - 1);
    } else if (const auto response = event.as<events::Response>()) {
      RequestRow answer = request_row(*response, event);
      answer.decision = events::Decision::allow;
      answer.count = 1;
      std::deque<std::size_t>& waiting = unanswered[answer.method + " " + answer.url];
      if (waiting.empty()) continue;
      // One event may stand for several requests, which need not fare alike.
      answer.time = all[waiting.front()].time;
      if (--all[waiting.front()].count == 0) waiting.pop_front();
      all.push_back(std::move(answer));
    }
  }
  std::erase_if(all, [](const RequestRow& row) { return row.count == 0; });
  std::ranges::stable_sort(all, {}, [](const RequestRow& row) -> Time { return row.time; });

  std::vector<RequestRow> rows;
  std::map<std::tuple<std::string, std::string, bool, int, std::string, std::string>, std::size_t> alike;
  for (RequestRow& row : all) {
    const auto [place, is_new] = alike.try_emplace(
        {row.method, row.url, row.failed(), row.status, row.secret, row.reason}, rows.size());
    if (is_new) {
      rows.push_back(std::move(row));
    } else {
      rows[place->second].count += row.count;
    }
  }
  return rows;
}

}  // namespace

Activity build_activity(const std::vector<ledger::Event>& events) {
  Activity activity{within_limit(commands_in(events)), within_limit(requests_in(events))};
  for (const ledger::Event& event : events) {
    if (event.is<events::RunSummary>()) activity.summary = event.as<events::RunSummary>();
  }
  return activity;
}

}  // namespace cofferdam::assess
