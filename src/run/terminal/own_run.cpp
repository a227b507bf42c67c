// `cofferdam run`: a session of our own, with one command in the foreground.
#include <csignal>
#include "base/console/console.hpp"
#include "gate/notes/told.hpp"
#include "run/session.hpp"
#include "run/terminal/site.hpp"

namespace cofferdam::run {
namespace {

class OwnSite final : public Site {
 public:
  explicit OwnSite(Session& session) : session_(session), context_(session.context()) {}

  Result<sandbox::Terminal> open_terminal() override { return context_.sandbox().open_terminal(); }
  Result<sandbox::Process> start(const sandbox::Command& command) override { return session_.start(command); }
  void observe_output(std::string_view stream, std::string_view bytes) override {
    session_.observe_output(stream, bytes);
  }
  [[nodiscard]] bool outlasts_command() const override { return false; }
  [[nodiscard]] bool is_out_of_time() const override { return session_.out_of_time(); }
  void end(const sandbox::Process* /*running*/) override { context_.sandbox().end(); }
  void note_failure(const Error& error) override { context_.stop(error); }

  /// Nothing may run inside while nobody watches it.
  Status suspend(const sandbox::Process& /*process*/) override {
    TRY(context_.sandbox().freeze(sandbox::Hold::suspension));
    return context_.flush();
  }
  void resume(const sandbox::Process& /*process*/) override {
    (void)context_.sandbox().thaw(sandbox::Hold::suspension);
  }

 private:
  Session& session_;
  Context& context_;
};

}  // namespace

Result<int> run_in_foreground(Request request, const Environment& host, const PartMaker& extra) {
  Session session = TRY(Session::open(std::move(request), host, extra));
  const gate::Report& report = session.report();
  for (const std::string& warning :
       gate::warnings_to_show(report, session.context().config().written, host.state))
    notice("warning: " + warning);
  notice(report.ok() ? report.summary() : report.summary() + "\nThe command was not started.");

  OwnSite site(session);
  const Result<int> ran =
      report.ok() ? run_command(site, session.context().request().command) : exit_not_started;
  if (!ran) session.context().stop(ran.error());
  const std::string limit = session.limit_behind(ran.value_or(0));
  const int exit_code = limit == "disk" && ran == 0 ? 128 + SIGKILL : ran.value_or(exit_not_started);
  Ending ending;
  const Status closed = session.close(exit_code, ending);
  // Only now: a part may find what has ended the command while the run closes.
  const auto reason = session.stop_reason();
  // Nothing is left to lose, and what follows may block on a stalled reader.
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM}) (void)std::signal(number, SIG_DFL);
  if (reason && report.ok()) notice("the run was stopped: " + reason->message);
  if (!reason && !limit.empty())
    notice(fmt::format("the run met its limit on {0}; raise `{0}` under [limits] for more", limit));
  for (const std::string& line : ending.summary) notice(line);
  if (closed) return exit_code;
  if (report.ok() && !(reason && reason->message.contains(closed.error().message)))
    notice(closed.error().message);
  // The command's success is not the run's if its changes or its record are incomplete.
  return exit_code != 0 ? exit_code : exit_not_started;
}

}  // namespace cofferdam::run
