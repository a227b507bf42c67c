// Records what the run did, in sum, and tells the user at exit.
#include <algorithm>
#include <mutex>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "ledger/events/run.hpp"
#include "ledger/events/tally.hpp"
#include "run/parts/parts.hpp"
#include "sandbox/protocol/command_log.hpp"

namespace cofferdam::run {
namespace {

constexpr std::size_t most_named_at_exit = 4;
constexpr std::size_t most_started_named = 200;

class ActivityPart final : public Part {
 public:
  using Counts = std::map<std::string, std::uint64_t>;

  explicit ActivityPart(Context& context) : context_(context) {}

  Status probe(gate::Report& report) override {
    const config::Config& config = context_.config();
    if (config.sandbox->tokens && std::ranges::none_of(config.network->broker.routes, &policy::Route::model))
      report.warnings.emplace_back(
          "`tokens` under [limits] limits nothing, since no route has `model = true`");
    return {};
  }

  void observe(const ledger::Event& event) override {
    const std::lock_guard lock(mutex_);
    tally_.add(event);
    if (const auto start = event.as<events::RunStart>()) note_started(start->command);
    if (const auto start = event.as<events::CommandStart>()) note_started(start->command);
  }

  Status finish(Ending& ending) override {
    if (!ending.started) return {};
    std::unique_lock lock(mutex_);
    events::RunSummary summary = tally_.summary();
    lock.unlock();
    summary.files_changed = ending.files_changed;
    summary.files_held = ending.files_held;
    summary.token_limit = context_.config().sandbox->tokens;
    if (auto seen = context_.sandbox().commands_seen()) {
      summary.commands = seen->total;
      summary.programs = with_names(std::move(seen->programs));
      summary.command_lines = std::move(seen->shell_lines);
    }
    context_.record_later(summary);
    if (context_.request().is_users_own()) show(ending);
    return {};
  }

 private:
  void note_started(const std::vector<std::string>& words) {
    if (!words.empty() && started_.size() < most_started_named)
      ++started_[printable(file_name(words.front()), 80)];
  }

  /// The guest cannot read the name of a program that it starts itself, but we gave it those.
  Counts with_names(Counts programs) {
    const std::lock_guard lock(mutex_);
    const auto unnamed = programs.extract("");
    std::uint64_t left = unnamed ? unnamed.mapped() : 0;
    for (const auto& [name, times] : started_) {
      const std::uint64_t taken = std::min(left, times);
      if (taken > 0) programs[name] += taken;
      left -= taken;
    }
    if (left > 0) programs["(unknown)"] = left;
    return programs;
  }

  /// From the event as it was recorded, which holds no secret. A run that left no trace gets no lines.
  void show(Ending& ending) {
    const std::lock_guard lock(mutex_);
    std::string lines;
    bool left_a_trace = false;
    for (const events::ActivityLine& line : events::describe_activity(tally_.summary(), most_named_at_exit)) {
      if (line.is_blank) continue;
      left_a_trace = left_a_trace || line.topic != "commands";
      lines += fmt::format("\n  {:<9} {}", line.topic, line.text_with_basis());
    }
    if (left_a_trace)
      ending.summary.insert(ending.summary.begin(),
                            "what the run did (`cofferdam report` has more):" + lines);
  }

  Context& context_;
  std::mutex mutex_;
  events::Tally tally_;
  Counts started_;
};

}  // namespace

std::unique_ptr<Part> make_activity_part(Context& context) {
  return std::make_unique<ActivityPart>(context);
}

}  // namespace cofferdam::run
