#include "ledger/events/tally.hpp"

#include <algorithm>
#include "base/text/text.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/run.hpp"

namespace cofferdam::events {
namespace {

using Counts = std::map<std::string, std::uint64_t>;

void count_host(Counts& counts, const std::string& host, std::uint64_t times) {
  const bool fits = !host.empty() && (counts.size() < Tally::most_hosts || counts.contains(host));
  counts[fits ? printable(host, 255) : "(others)"] += times;
}

/// "1,234,567".
std::string with_commas(std::uint64_t number) {
  return number < 1000 ? std::to_string(number)
                       : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

/// "git 20, sh 3 and 2 more", the commonest first.
std::string name_commonest(const Counts& counts, std::size_t most_named) {
  std::vector<std::pair<std::string, std::uint64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  sorted.resize(std::min(sorted.size(), most_named));
  std::vector<std::string> named;
  named.reserve(sorted.size());
  for (const auto& [name, times] : sorted)
    named.push_back(fmt::format("{} ({})", printable(name, 255), with_commas(times)));
  if (counts.empty()) return "none";
  return join(named, ", ") +
         (counts.size() > most_named ? fmt::format(" and {} more", counts.size() - most_named) : "");
}

std::string describe_tokens(const RunSummary& summary) {
  const Tokens& tokens = summary.tokens;
  std::string text = with_commas(tokens.total());
  if (summary.token_limit) text += " of " + with_commas(*summary.token_limit);
  if (tokens.total() == 0) return text;
  text += fmt::format(": {} in", with_commas(tokens.input));
  if (tokens.cached > 0) text += fmt::format(" ({} cached)", with_commas(tokens.cached));
  text += fmt::format(", {} out", with_commas(tokens.output));
  return tokens.estimated == 0 ? text
                               : fmt::format("{}; {} are estimated", text, with_commas(tokens.estimated));
}

}  // namespace

void Tally::add(const Entry& event) {
  started_ |= event.is<Gate>();
  if (!started_ || has_ended_) return;
  const auto times = static_cast<std::uint64_t>(event.count());
  if (auto ended = event.as<RunSummary>()) {
    summary_ = *std::move(ended);
    has_ended_ = true;
  } else if (const auto usage = event.as<ModelUsage>()) {
    summary_.tokens.input += usage->input * times;
    summary_.tokens.cached += usage->cached * times;
    summary_.tokens.output += usage->output * times;
    summary_.tokens.estimated += usage->estimated * times;
  } else if (event.is<Request>() || event.is<Connection>() || event.is<Dns>()) {
    const Gist gist = event.gist();

    const bool allowed = gist.sort.decision == Decision::allow;
    if (event.is<Dns>()) {
      if (!allowed) count_host(refused_names_, gist.subject.name, times);
    } else if (gist.sort.code !=
               "websocket_off") {  // A client that is told this goes on without the upgrade.
      count_host(allowed ? summary_.reached : summary_.refused,
                 gist.subject.host.empty() ? gist.subject.address : gist.subject.host, times);
    }
  }
}

RunSummary Tally::summary() const {
  RunSummary summary = summary_;
  // A look-up counts only where nothing came of it.
  for (const auto& [name, times] : refused_names_) {
    if (!has_ended_ && !summary.reached.contains(name)) summary.refused.try_emplace(name, times);
  }
  return summary;
}

std::vector<ActivityLine> describe_activity(const RunSummary& summary, std::size_t most_named) {
  std::string files = with_commas(summary.files_changed) + " changed";
  if (summary.files_held > 0)
    files += fmt::format(", {} of them held for review", with_commas(summary.files_held));
  std::string commands = summary.commands ? with_commas(*summary.commands) : "not counted";
  if (!summary.programs.empty()) commands += ": " + name_commonest(summary.programs, most_named);
  return {{"files", files, true, summary.files_changed == 0},
          {"commands", commands, false, summary.commands.value_or(0) <= 1},
          {"reached", name_commonest(summary.reached, most_named), true, summary.reached.empty()},
          {"refused", name_commonest(summary.refused, most_named), true, summary.refused.empty()},
          {"tokens", describe_tokens(summary), summary.token_limit.has_value(), summary.tokens.total() == 0}};
}

}  // namespace cofferdam::events
