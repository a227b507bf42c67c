#include "run/session.hpp"

#include <termios.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <mutex>
#include <thread>

#include <shared_mutex>
#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "config/sections/sandbox_section.hpp"
#include "ledger/events/run.hpp"
#include "ledger/runs/account.hpp"
#include "ledger/store/recorder.hpp"
#include "run/control/exec_server.hpp"
#include "run/control/server.hpp"
#include "run/control/verbs.hpp"
#include "run/machine/backends.hpp"
#include "run/machine/layout.hpp"
#include "run/parts/parts.hpp"

namespace cofferdam::run {
namespace {

using Redactor = std::function<std::string(std::string_view)>;

events::Outcome recorded_outcome(gate::Outcome outcome) {
  switch (outcome) {
    case gate::Outcome::pass:
      return events::Outcome::pass;
    case gate::Outcome::fail:
      return events::Outcome::fail;
    case gate::Outcome::not_checked:
      return events::Outcome::not_checked;
    case gate::Outcome::unknown:
      break;
  }
  return events::Outcome::unknown;
}

}  // namespace

class Session::State final : public Context {
 public:
  State(Request request, Environment host)
      : request_(std::move(request)),
        host_(std::move(host)),
        recorder_(host_.state,
                  [this](const Error& error) { halt(error.within("nothing more can be recorded")); }) {}

  ~State() {
    Ending ignored;
    (void)close(exit_not_started, ignored);
    control_.reset();
    while (!parts_.empty()) parts_.pop_back();
  }

  /// An error here is the user's to mend, and no sandbox is launched.
  Status plan(const PartMaker& extra) {
    Parts made = make_parts(*this);
    parts_ = std::move(made.in_order);
    authority_ = made.authority;
    if (extra) parts_.push_back(extra(*this));
    record_later(describe());
    spec_ = TRY(begin_layout(request_, host_, report_.warnings));
    while (planned_ < parts_.size()) TRY(parts_[planned_++]->plan(spec_));
    return finish_layout(spec_, host_);
  }

  /// Whatever goes wrong from the launch on is a probe with no answer.
  Status run_gate() {
    Status probed = launch_and_probe();
    if (const auto reason = stop_reason()) probed = Failure(*reason);
    if (!probed && probed.error().fault == Fault::bad_input) return probed;
    if (!probed) report_.add_setup_failure(probed.error());
    for (const gate::Probe& probe : report_.probes)
      record_later(events::Probe{probe.id, recorded_outcome(probe.result), probe.evidence});
    record_later(events::Gate{report_.ok(), report_.fingerprint, report_.remarks, report_.warnings,
                              report_.components});
    if (!report_.ok() || request_.intent != Intent::run) return {};
    for (const auto& part : parts_) TRY(part->begin());
    TRY(flush());
    started_ = true;
    if (spec_.limits.time) timer_ = std::thread([this] { enforce_time_limit(*spec_.limits.time); });
    if (spec_.limits.disk) disk_watch_ = std::thread([this] { enforce_disk_limit(); });
    return {};
  }

  Result<sandbox::Sandbox*> open_sandbox() {
    if (const auto reason = stop_reason()) return Failure(*reason);
    if (!started_) return refuse("the gate has not passed, so no command starts");
    return &*sandbox_;
  }

  [[nodiscard]] bool out_of_time() const { return out_of_time_; }

  std::string limit_behind(int exit_code) {
    if (out_of_time_) return "time";
    if (started_ && spec_.limits.disk) room_on_disk();
    if (const auto reason = stop_reason()) return reason->code == EDQUOT ? "disk" : "";
    // Asked after a success too, so that a later command is not blamed.
    const std::string met = started_ ? sandbox_->limit_met() : "";
    return exit_code != 0 ? met : "";
  }

  Status close(int exit_code, Ending& ending) {
    if (closed_.exchange(true)) return {};
    if (control_) control_->withdraw();
    if (sandbox_) sandbox_->end();
    if (timer_.joinable()) timer_.join();
    if (disk_watch_.joinable()) disk_watch_.join();
    // What another terminal's command printed last is evidence too.
    const std::lock_guard without_visitors(visitors_);
    ending.started = started_;
    Status outcome;
    const auto keep_first = [&](const Status& status) {
      if (outcome) outcome = status;
    };
    while (planned_ > 0) keep_first(parts_[--planned_]->finish(ending));
    control_.reset();
    release_held_events();
    if (const auto reason = stop_reason()) record_later(events::RunStop{reason->message});
    record_later(events::RunEnd{exit_code, verdict_at_end()});
    keep_first(recorder_.close());
    return outcome;
  }

  [[nodiscard]] const gate::Report& report() const { return report_; }

  [[nodiscard]] ledger::RunAccount account() {
    const std::lock_guard lock(holding_);
    return account_;
  }

  [[nodiscard]] std::optional<Error> stop_reason() const {
    const std::lock_guard lock(stopping_);
    return stop_reason_;
  }

  [[nodiscard]] const std::string& id() const override { return id_; }
  [[nodiscard]] const Request& request() const override { return request_; }
  [[nodiscard]] const Environment& host() const override { return host_; }
  [[nodiscard]] const sandbox::Spec& spec() const override { return spec_; }
  void observe_output(std::string_view stream, std::string_view bytes) {
    for (const auto& part : parts_) part->observe_output(stream, bytes);
  }
  AuthorityPart& authority() { return *authority_; }
  sandbox::Sandbox& sandbox() override { return sandbox_.value(); }

  Status record(events::Entry entry) override {
    record_later(std::move(entry));
    return flush();
  }

  void record_later(events::Entry entry) override {
    ledger::Event event(id_, std::move(entry));
    if (redact_) event.redact(redact_);
    {
      const std::lock_guard lock(holding_);
      account_.add(event);
      if (held_) {
        held_->push_back(event);
      } else {
        recorder_.add(event);
      }
    }
    for (const auto& part : parts_) part->observe(event);
  }

  Status flush() override { return recorder_.flush(); }
  void redact_events(Redactor redact) override { redact_ = std::move(redact); }

  void tell(std::string_view text) override {
    // While the command has the terminal, it is raw: a newline alone does not return the cursor.
    termios modes{};
    if (tcgetattr(STDERR_FILENO, &modes) != 0 || (modes.c_oflag & OPOST) != 0) return notice(text);
    (void)write_all(STDERR_FILENO, replace_all("\ncofferdam: " + printable_lines(text) + "\n", "\n", "\r\n"));
  }

  void stop(Error reason) override { halt(std::move(reason)); }

 private:
  void halt(Error reason) {
    keep_reason(std::move(reason));
    if (sandbox_) sandbox_->end();
  }

  void keep_reason(Error reason) {
    const std::lock_guard lock(stopping_);
    if (!stop_reason_) stop_reason_ = std::move(reason);
  }

  /// Returns when the sandbox has ended, at the limit or before it.
  void enforce_time_limit(Millis limit) {
    if (wait_readable(sandbox_->pidfd(), limit)) return;
    out_of_time_ = true;
    keep_reason(Error{fmt::format("the time limit of {} was reached; raise `time` under [limits] for longer",
                                  format_duration(limit))});
    for (const int number : {SIGTERM, SIGCONT}) sandbox_->signal_commands(number);
    const Deadline grace(grace_period);
    while (!grace.passed() && sandbox_->signal_commands(0) && !wait_readable(sandbox_->pidfd(), Millis(20))) {
    }
    sandbox_->end();
  }

  /// Stops the run if there is none, or if it cannot be told.
  std::uint64_t room_on_disk() {
    const std::uint64_t limit = *spec_.limits.disk;
    const Result<std::uint64_t> used = sandbox_->disk_used();
    if (used && *used < limit) return limit - *used;
    halt(used ? Error{fmt::format("the disk limit of {} was reached; raise `disk` under [limits] for more",
                                  format_size(limit)),
                      Fault::refused, EDQUOT}
              : used.error().within("the use of the disk cannot be counted"));
    return 0;
  }

  /// Looks again before a fast disk could have filled the room, but spends at most a fifth of the time on it.
  void enforce_disk_limit() {
    constexpr std::uint64_t bytes_per_milli = 2 << 20;
    for (Millis pause(0); !wait_readable(sandbox_->pidfd(), pause);) {
      const auto start = std::chrono::steady_clock::now();
      const Millis to_fill(room_on_disk() / bytes_per_milli);
      const Millis taken = std::chrono::ceil<Millis>(std::chrono::steady_clock::now() - start);
      pause = std::max(std::clamp(to_fill, Millis(100), Millis(10'000)), 4 * taken);
    }
  }

  /// Secrets are read while the parts attach, and earlier events, the command line first of all, may hold
  /// one.
  void release_held_events() {
    const std::lock_guard lock(holding_);
    for (ledger::Event& event : std::exchange(held_, std::nullopt).value_or(std::vector<ledger::Event>())) {
      if (redact_) event.redact(redact_);
      recorder_.add(std::move(event));
    }
  }

  events::Verdict verdict_at_end() {
    ledger::RunAccount ended = account();
    ended.add({id_, events::RunEnd()});
    return ended.verdict();
  }

  [[nodiscard]] events::RunStart describe() const {
    return {.command = request_.command,
            .directory = request_.directory,
            .config = request_.config.path,
            .name = request_.name,
            .owner = request_.owner,
            .parent = request_.parent,
            .intent = request_.intent == Intent::run ? events::Intent::run : events::Intent::check,
            .version = std::string(version()),
            .tags = request_.tags};
  }

  Status launch_and_probe() {
    sandbox_.emplace(
        TRY(sandbox::Sandbox::launch(*request_.backend, spec_, [this](const Error& why) { halt(why); })));
    for (const auto& part : parts_) TRY(part->spawn());
    TRY(recorder_.open());
    for (const auto& part : parts_) TRY(part->attach());
    sandbox_->begin_seal();
    release_held_events();
    for (const auto& part : parts_) TRY(part->prepare());
    control_.emplace(
        TRY(ControlServer::open(host_, id_, [this](ControlRequest& request) { control(request); })));
    TRY(sandbox_->seal());
    for (const auto& part : parts_) TRY(part->probe(report_));
    return {};
  }

  void control(ControlRequest& request) {
    request.on<verbs::GetStatus>([this](const auto&) {
      return verbs::RunStatus{id_, request_.parent,
                              encode(describe()).set("started", started_.load()).set("pid", getpid())};
    });
    request.on<verbs::Freeze>([this](const auto&) -> Result<verbs::Nothing> {
      TRY(sandbox_->freeze());
      TRY(record(events::RunFreeze()));
      return std::nullopt;
    });
    request.on<verbs::Thaw>([this](const auto&) -> Result<verbs::Nothing> {
      TRY(sandbox_->thaw());
      TRY(record(events::RunThaw()));
      return std::nullopt;
    });
    request.on<verbs::Stop>([this](const verbs::Stop& order) {
      stop(refuse("{}", order.reason).error());
      return verbs::Nothing();
    });
    request.on<verbs::Exec>([&](const auto&) -> Result<verbs::Nothing> {
      const std::shared_lock visiting(visitors_, std::try_to_lock);
      if (!visiting || closed_ || !started_) return refuse("run {} is starting or has ended", id_);
      TRY(open_sandbox());
      TRY(serve_exec(*this, request.caller(), [this](std::string_view stream, std::string_view bytes) {
        observe_output(stream, bytes);
      }));
      return std::nullopt;
    });
    for (const auto& part : parts_) part->control(request);
  }

  const Request request_;
  const Environment host_;
  const std::string id_ = ledger::new_run_id(now());
  sandbox::Spec spec_;
  gate::Report report_;
  Redactor redact_;
  std::optional<sandbox::Sandbox> sandbox_;
  mutable std::mutex stopping_;
  std::optional<Error> stop_reason_;
  ledger::Recorder recorder_;
  std::mutex holding_;
  ledger::RunAccount account_;
  std::optional<std::vector<ledger::Event>> held_{std::in_place};
  std::vector<std::unique_ptr<Part>> parts_;
  AuthorityPart* authority_ = nullptr;
  std::size_t planned_ = 0;
  std::shared_mutex visitors_;  ///< Shared by the commands of `cofferdam exec`.
  std::optional<ControlServer> control_;
  std::thread timer_;
  std::thread disk_watch_;
  std::atomic<bool> out_of_time_ = false;
  std::atomic<bool> started_ = false;
  std::atomic<bool> closed_ = false;
};

Session::Session(std::unique_ptr<State> state) : state_(std::move(state)) {}
Session::Session(Session&&) noexcept = default;
Session::~Session() = default;

Result<Session> Session::open(Request request, Environment host, const PartMaker& extra) {
  if (!request.backend) request.backend = make_backend(request.config.sandbox->image.gvisor, host);
  auto state = std::make_unique<State>(std::move(request), std::move(host));
  Status opened = state->plan(extra);
  if (opened) opened = state->run_gate();
  if (opened) return Session(std::move(state));
  state->stop(opened.error());
  return Failure(opened.error());
}

Context& Session::context() {
  return *state_;
}

AuthorityPart& Session::authority() {
  return state_->authority();
}

const gate::Report& Session::report() const {
  return state_->report();
}

Result<sandbox::Process> Session::start(const sandbox::Command& command) {
  return TRY(state_->open_sandbox())->start(command);
}

Result<sandbox::Process> Session::transfer(const sandbox::protocol::Transfer& order, int content) {
  return TRY(state_->open_sandbox())->transfer(order, content);
}

ledger::RunAccount Session::account() const {
  return state_->account();
}

bool Session::out_of_time() const {
  return state_->out_of_time();
}

std::string Session::limit_behind(int exit_code) {
  return state_->limit_behind(exit_code);
}

void Session::observe_output(std::string_view stream, std::string_view bytes) {
  state_->observe_output(stream, bytes);
}

std::optional<Error> Session::stop_reason() const {
  return state_->stop_reason();
}

Status Session::close(int exit_code, Ending& ending) {
  return state_->close(exit_code, ending);
}

}  // namespace cofferdam::run
