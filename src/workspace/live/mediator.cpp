#include "workspace/live/mediator.hpp"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>
#include <csignal>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "workspace/live/desk.hpp"

namespace cofferdam::workspace {
namespace {

constexpr int threads_at_the_desk = 2;
constexpr std::size_t most_things_told = 20;
constexpr int millis_for_the_sandbox_to_end = 2000;

/// The first message. The second is empty, and comes with the descriptors of a `sandbox::Mediation`. The
/// mediator sends texts for the user, and an empty one when it has finished.
struct Mediate {
  std::string state;
  std::string run;
  std::set<std::string> foreign;
  std::vector<std::string> ignore_lists;
  std::string alias;

  void fields(Shape& shape) {
    shape.field("state", state);
    shape.field("run", run);
    shape.field("foreign", foreign);
    shape.field("alias", alias);
    shape.field("ignore_lists", ignore_lists);
  }
};

std::function<void(std::string)> teller(const Channel& parent) {
  return [&parent, told = std::make_shared<std::set<std::string>>()](std::string text) {
    if (told->size() < most_things_told && told->insert(text).second)
      std::ignore = answer(parent, Result<std::string>(std::move(text)));
  };
}

Status mediate(const Channel& parent) {
  ::umask(0);
  (void)std::signal(SIGIO, SIG_IGN);  // For a lease that somebody runs into.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);

  const Mediate order = TRY(take<Mediate>(parent)).body;
  Desk::Terms terms{.header = TRY(Stage::peek(order.state, Shelf::active, order.run)),
                    .stage = Stage::folder_of(order.state, Shelf::active, order.run),
                    .foreign = order.foreign,
                    .alias = order.alias,
                    .tell = teller(parent)};
  std::packaged_task<Result<Survey>()> surveying([roots = terms.header.roots] { return survey(roots); });
  std::future<Result<Survey>> surveyed = surveying.get_future();
  std::thread(std::move(surveying)).detach();
  terms.turns = TRY(open_file(join_path(order.state, "stages/live.lock"), O_RDONLY | O_CREAT));
  LiveLog log = TRY(LiveLog::begin(terms.stage));

  std::vector<Fd> given = TRY(take<Done>(parent)).descriptors;
  if (given.empty()) return answer(parent, Result<std::string>(""));  // The run was refused first.
  terms.listener = std::move(given.at(0));
  terms.inside = {std::move(given.at(1)), std::move(given.at(2)), order.ignore_lists};
  terms.command_log = std::move(given.at(3));
  Desk desk(std::move(terms), std::move(log), std::move(surveyed));
  for (int thread = 0; thread < threads_at_the_desk; ++thread)
    std::thread([&desk] { desk.serve(); }).detach();
  std::thread([&desk] { desk.watch_files(); }).detach();

  // A supervisor that was killed takes the sandbox along, a moment later.
  if (!take<Done>(parent)) {
    pollfd end{desk.listener(), 0, 0};
    ::poll(&end, 1, millis_for_the_sandbox_to_end);
  }
  desk.close();
  std::ignore = answer(parent, Result<std::string>(""));
  ::_exit(0);
}

COFFERDAM_WORKER mediator_job{"cofferdam-live", mediate};

}  // namespace

Result<std::unique_ptr<Mediator>> Mediator::start(const Stage& stage, const sandbox::Spec& spec,
                                                  std::vector<std::string> ignore_lists,
                                                  Listeners listeners) {
  Mediate order{.state = stage.state(), .run = stage.header().run, .ignore_lists = std::move(ignore_lists)};
  if (spec.image && spec.image->alias) order.alias = spec.image->alias->path;
  const auto note = [&](const std::string& path) {
    if (std::ranges::any_of(stage.header().roots,
                            [&](const std::string& root) { return path != root && is_within(path, root); }))
      order.foreign.insert(lower(path));
  };
  for (const sandbox::Mount& mount : spec.mounts) {
    if (mount.kind != sandbox::MountKind::mediated) note(mount.target);
  }
  for (const sandbox::File& file : spec.files) note(file.path);
  std::unique_ptr<Worker> worker = TRY(Worker::start(mediator_job, {.unconfined = true}));
  TRY(post(worker->channel(), order));
  return std::make_unique<Mediator>(std::move(worker), std::move(listeners));
}

Mediator::Mediator(std::unique_ptr<Worker> worker, Listeners listeners) : worker_(std::move(worker)) {
  listener_ = std::thread([this, to = std::move(listeners)] {
    auto said = take_answer<std::string>(worker_->channel());
    for (; said && !said->body.empty(); said = take_answer<std::string>(worker_->channel()))
      to.tell(said->body);
    if (said) return;
    Error loss =
        worker_->give_up(said.error()).error().within("nothing more can be written to the workspace");
    ending_ ? to.tell(loss.message) : to.lost(std::move(loss));
  });
}

Status Mediator::serve(sandbox::Mediation sandbox) {
  return post(worker_->channel(), Done(),
              {sandbox.listener.get(), sandbox.root.get(), sandbox.mounts.get(), sandbox.command_log.get()});
}

Mediator::~Mediator() {
  ending_ = true;
  std::ignore = post(worker_->channel(), Done());
  ::shutdown(worker_->channel().fd(), SHUT_WR);
  listener_.join();
}

}  // namespace cofferdam::workspace
