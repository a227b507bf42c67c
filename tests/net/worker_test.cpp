#include "base/worker/worker.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "net/sockets.hpp"
#include "support/testing.hpp"

namespace cofferdam::net {
namespace {

/// Tries one thing in the worker, and answers whether it could.
struct Attempt {
  static constexpr std::string_view verb = "attempt";
  using Reply = bool;
  std::string what;
  std::string path;

  void fields(Shape& shape) {
    shape.field("what", what);
    shape.field("path", path);
  }
};

struct Unknown {
  static constexpr std::string_view verb = "unknown";
  using Reply = Done;
  void fields(Shape& /*shape*/) {}
};

Result<bool> attempt(const Attempt& request, std::vector<Fd>& files, const Channel& parent) {
  const std::string& what = request.what;
  const char* path = request.path.c_str();
  if (what == "read") return read_file(path).has_value();
  if (what == "write") return write_file(path, "x").has_value();
  if (what == "truncate") return Fd(open(path, O_RDONLY | O_TRUNC)).get() >= 0;
  if (what == "chmod") return chmod(path, 0777) == 0;
  if (what == "given") return TRY(read_all(files.at(0).get(), 100)) == request.path;
  if (what == "tcp") return Fd(socket(AF_INET, SOCK_STREAM, 0)).get() >= 0;
  if (what == "lookup") return resolve_host({request.path, 0}).has_value();
  if (what == "unix") return Fd(socket(AF_UNIX, SOCK_STREAM, 0)).get() >= 0;
  if (what == "exec") return execl("/bin/true", "true", nullptr) == 0;
  if (what == "signal") return kill(static_cast<pid_t>(std::stoi(request.path)), 0) == 0;
  if (what == "code") return mmap(nullptr, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
  if (what == "library") return dlopen("libBrokenLocale.so.1", RTLD_NOW) != nullptr;
  if (what == "variable") return environ[0] != nullptr;
  if (what == "descriptor") return fcntl(std::stoi(request.path), F_GETFD) >= 0;
  if (what == "fork") {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    return child > 0;
  }
  if (what == "thread") {
    bool ran = false;
    std::thread([&] { ran = true; }).join();
    return ran;
  }
  if (what == "nonsense") TRY(parent.reply(Json("no flag")));
  if (what == "bytes") TRY(write_all(parent.fd(), std::string("\x02\0\0\0{]", 6)));
  if (what == "crash") __builtin_trap();
  if (what == "hang") std::this_thread::sleep_for(std::chrono::seconds(30));
  return refuse("no \x1b[2J{}", what);
}

Status serve_attempts(const Channel& parent) {
  return serve_requests<std::variant<Attempt>>(parent, [&](const Attempt& request, std::vector<Fd>& files) {
    return attempt(request, files, parent);
  });
}

Status prepare_attempts(std::string_view argument) {
  return argument.empty() ? Status() : fail("cannot load {}", argument);
}

COFFERDAM_WORKER attempt_job{"test-attempts", serve_attempts, prepare_attempts};
COFFERDAM_WORKER idle_job{"test-idle", [](const Channel& /*parent*/) { return Status(); }};

bool can(Worker& worker, std::string what, std::string path = {}) {
  return must(worker.call(Attempt{std::move(what), std::move(path)}));
}

TEST(Worker, HasOnlyWhatItIsSent) {
  const Scratch scratch;
  const std::string file = scratch.write("note", "some text");
  const Fd opened = must(open_file(file, O_RDONLY));
  const Fd inheritable(fcntl(opened.get(), F_DUPFD, 40));
  const auto worker = must(Worker::start(attempt_job));
  EXPECT_TRUE(must(worker->call(Attempt{"given", "some text"}, {opened.get()})));
  EXPECT_TRUE(can(*worker, "thread"));
  for (const char* what :
       {"read", "write", "truncate", "chmod", "tcp", "unix", "exec", "fork", "code", "library", "variable"}) {
    EXPECT_FALSE(can(*worker, what, file)) << what;
  }
  EXPECT_FALSE(can(*worker, "signal", std::to_string(getpid())));
  EXPECT_FALSE(can(*worker, "descriptor", std::to_string(inheritable.get())));
  const std::string status = must(read_file(fmt::format("/proc/{}/status", worker->pid())));
  for (const char* line : {"Name:\ttest-attempts\n", "CapPrm:\t0000000000000000\n", "NoNewPrivs:\t1\n"})
    EXPECT_TRUE(contains(status, line));
}

TEST(Worker, OpensOnlyWhatItIsGranted) {
  const Scratch scratch;
  const std::string input = scratch.write("in/a", "a");
  const std::string output = scratch.write("out/b", "b");
  const std::string other = scratch.write("c", "c");
  const Fd folder = must(open_file(scratch.path("out"), O_PATH));
  const auto worker = must(Worker::start(
      attempt_job,
      {.grants = {{scratch.path("in"), Access::read}, {descriptor_path(folder.get()), Access::write}}}));
  EXPECT_TRUE(can(*worker, "read", input));
  EXPECT_TRUE(can(*worker, "write", output));
  for (const char* what : {"write", "truncate", "chmod"}) EXPECT_FALSE(can(*worker, what, input)) << what;
  for (const char* what : {"read", "write", "library", "tcp", "exec", "fork", "code"})
    EXPECT_FALSE(can(*worker, what, other)) << what;
}

TEST(Worker, LoadsLibrariesAndDialsOnlyIfItMay) {
  const auto loader = must(Worker::start(attempt_job, {.libraries = true}));
  EXPECT_TRUE(can(*loader, "library"));
  EXPECT_FALSE(can(*loader, "tcp"));
  EXPECT_FALSE(can(*loader, "read", "/etc/passwd"));
  const auto dialler = must(Worker::start(attempt_job, {.network = true}));
  EXPECT_TRUE(can(*dialler, "tcp"));
  EXPECT_TRUE(can(*dialler, "lookup", "localhost"));
  EXPECT_FALSE(can(*dialler, "unix"));
}

TEST(Worker, AJobsOwnErrorIsPassedOnAsText) {
  const auto worker = must(Worker::start(attempt_job));
  const auto answered = worker->call(Attempt{"such"});
  ASSERT_FALSE(answered);
  EXPECT_EQ(answered.error().fault, Fault::refused);
  EXPECT_FALSE(answered.error().message.contains('\x1b'));
  EXPECT_FALSE(worker->is_lost());
  EXPECT_TRUE(can(*worker, "thread"));
  EXPECT_TRUE(contains(error_of(worker->call(Unknown())), "\"unknown\" is not one of"));
  EXPECT_EQ(error_of(must(Worker::start(attempt_job, {.argument = "zlib"}))->call(Attempt{"thread"})),
            "cannot load zlib");
  EXPECT_EQ(error_of(must(Worker::start(idle_job))->call(Unknown())), "the worker test-idle exited with 0");
}

TEST(Worker, ACrashAMalformedAnswerAndSilenceAreErrorsForGood) {
  for (const auto& [what, said] : {std::pair("crash", "test-attempts was ended by signal"),
                                   {"nonsense", "malformed"},
                                   {"bytes", "malformed"},
                                   {"hang", "no answer in time"}}) {
    const auto worker = must(Worker::start(attempt_job));
    EXPECT_TRUE(can(*worker, "thread"));
    const Millis patience(std::string_view(what) == "hang" ? 50 : 20'000);
    EXPECT_TRUE(contains(error_of(worker->call(Attempt{what}, {}, patience)), said));
    EXPECT_TRUE(worker->is_lost());
    EXPECT_TRUE(contains(error_of(worker->call(Attempt{"thread"})), said));
  }
}

TEST(Worker, OutlivesTheThreadThatStartedItButNotTheProcess) {
  std::unique_ptr<Worker> worker;
  std::thread([&] {
    worker = must(Worker::start(attempt_job));
    EXPECT_TRUE(can(*worker, "thread"));
  }).join();
  EXPECT_TRUE(can(*worker, "thread"));

  // The orphan is busy, so the end of its channel is not what ends it.
  ASSERT_EQ(prctl(PR_SET_CHILD_SUBREAPER, 1), 0);
  const Pipe told = must(make_pipe());
  const pid_t parent = fork();
  if (parent == 0) {
    const auto orphan = must(Worker::start(attempt_job));
    (void)can(*orphan, "thread");
    (void)post(orphan->channel(), Attempt{"hang"});
    (void)write_all(told.write.get(), std::to_string(orphan->pid()));
    _exit(0);
  }
  const pid_t orphan = std::stoi(must(read_some(told.read.get())));
  waitpid(parent, nullptr, 0);
  EXPECT_EQ(must(Child::adopt(orphan)).wait().signal, SIGKILL);
  prctl(PR_SET_CHILD_SUBREAPER, 0);
}

}  // namespace
}  // namespace cofferdam::net
