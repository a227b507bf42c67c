// Signs a run's commits with a key that stays outside. Its listener lies inside the sandbox's network.
#include <poll.h>
#include <sys/socket.h>
#include <array>
#include <mutex>
#include <thread>
#include "base/os/files.hpp"
#include "base/os/memory_file.hpp"
#include "base/os/process.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "base/worker/worker.hpp"
#include "config/sections/secrets_section.hpp"
#include "ledger/events/signing.hpp"
#include "net/sockets.hpp"
#include "run/machine/git_signer.hpp"
#include "run/parts/parts.hpp"
#include "sandbox/plan/spec.hpp"
#include "sandbox/sandbox.hpp"
#include "workspace/git/signable.hpp"

namespace cofferdam::run {
namespace {

constexpr std::size_t max_signatures = 10'000;
/// Each failure may have shown the user a prompt.
constexpr std::size_t max_signer_failures = 5;
constexpr Millis signer_input_time = std::chrono::seconds(10);
constexpr Millis signer_program_time = std::chrono::minutes(1);

/// With the object as a file.
struct ReadSignable : Done {
  static constexpr std::string_view verb = "read";
  using Reply = workspace::Signable;
};

Status serve_signables(const Channel& parent) {
  return serve_requests<std::variant<ReadSignable>>(
      parent, [](const ReadSignable& /*request*/, std::vector<Fd>& files) -> Result<workspace::Signable> {
        if (files.size() != 1) return fail("no object came");
        return workspace::read_signable(TRY(read_all(files[0].get(), workspace::max_signable)));
      });
}

COFFERDAM_WORKER signable_job{"cofferdam-sign", serve_signables};

class SignerPart final : public Part {
 public:
  explicit SignerPart(Context& context) : context_(context), signing_(context.config().secrets->signing) {}

  Status plan(sandbox::Spec& spec) override {
    if (!signing_) return {};
    if (!context_.host().find_program(command().front()))
      return bad_input("[agent.signing] needs {}, which is not on PATH", command().front());
    if (!signing_->is_openpgp) TRY(check_key_file(spec));
    spec.mounts.push_back({sandbox::MountKind::read_only, sandbox::Purpose::system, signer_client_inside,
                           TRY(real_path(own_program))});
    return {};
  }

  Status attach() override {
    if (!signing_) return {};
    listener_ = TRY(context_.sandbox().open_socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
    return net::listen_with(listener_.get(), *net::SocketAddress::numeric(signer_address, signer_port));
  }

  Status begin() override {
    if (!signing_) return {};
    ending_ = TRY(make_pipe());
    thread_ = std::thread([this] { serve(); });
    return {};
  }

  Status finish(Ending& ending) override {
    ending_.write.reset();
    if (thread_.joinable()) thread_.join();
    if (signed_ > 0)
      ending.summary.push_back(fmt::format("signed {} with {}; `cofferdam log` lists them",
                                           counted(signed_, "git object"), printable(signing_->key)));
    return {};
  }

 private:
  /// A run that could change the file could choose among the keys of the user's agent.
  [[nodiscard]] Status check_key_file(const sandbox::Spec& spec) const {
    const Result<std::string> real = real_path(signing_->key);
    if (!real) return Failure(real.error().within("`key` in [agent.signing]"));
    for (const sandbox::Mount& mount : spec.mounts) {
      const bool is_writable =
          mount.kind == sandbox::MountKind::writable || mount.kind == sandbox::MountKind::staged;
      if (is_writable && !mount.source.empty() &&
          (is_within(*real, mount.source) || is_within(signing_->key, mount.source)))
        return bad_input("`key` in [agent.signing] lies in {}, which the run can change; keep it elsewhere",
                         printable(mount.source));
    }
    return {};
  }

  [[nodiscard]] std::vector<std::string> command() const {
    if (signing_->is_openpgp)
      return {"gpg", "--batch", "--no-tty", "--armor", "--detach-sign", "--local-user", signing_->key};
    return {"ssh-keygen", "-Y", "sign", "-n", "git", "-f", signing_->key};
  }

  /// False if the run has ended, or the time has passed.
  [[nodiscard]] bool await(int socket, int millis) const {
    std::array<pollfd, 2> waits = {{{socket, POLLIN, 0}, {ending_.read.get(), POLLIN, 0}}};
    while (poll(waits.data(), waits.size(), millis) < 0 && errno == EINTR) continue;
    return waits[0].revents != 0 && waits[1].revents == 0;
  }

  void serve() {
    while (await(listener_.get(), -1)) {
      const Fd client(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC));
      if (!client) continue;
      const Result<std::string> signature = sign_for(client.get());
      if (!signature) (void)context_.record(events::GitUnsigned{signature.error().message});
      const std::string answer = signature ? *signature : signature.error().message + "\n";
      send(client.get(), answer.data(), answer.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    }
  }

  [[nodiscard]] Result<std::string> receive_object(int client) const {
    std::string object;
    for (const Deadline deadline(signer_input_time);;) {
      if (deadline.passed() || !await(client, static_cast<int>(deadline.remaining().count())))
        return refuse("the object did not arrive within {}", format_duration(signer_input_time));
      const std::string piece = TRY(read_some(client));
      if (piece.empty()) return object;
      object += piece;
      if (object.size() > workspace::max_signable)
        return refuse("it is larger than {}", format_size(workspace::max_signable));
    }
  }

  Result<std::string> sign_for(int client) {
    const std::string object = TRY(receive_object(client));
    if (signed_ == max_signatures) return refuse("a run gets at most {} signatures", max_signatures);
    if (failures_ == max_signer_failures)
      return refuse("signing has failed {} times, and is off for this run", failures_);
    if (!worker_ || worker_->is_lost()) worker_ = TRY(Worker::start(signable_job));
    const Fd file = TRY(memory_file(object));
    workspace::Signable found = TRY(worker_->call(ReadSignable{}, {file.get()}));
    // The worker read hostile input, so what it says does not decide the object's type.
    if (!object.starts_with(found.is_tag ? "object " : "tree ")) return refuse("it is not a commit or a tag");
    if (found.is_tag && !signing_->tags)
      return refuse("only commits are signed; `tags = true` in [agent.signing] adds tags");
    std::string signature = TRY(run_signer(object));
    TRY(context_.record(events::GitSigned{.type = found.is_tag ? "tag" : "commit",
                                          .object = std::move(found.object),
                                          .parents = std::move(found.parents),
                                          .person = std::move(found.person),
                                          .subject = std::move(found.subject),
                                          .sha256 = sha256_hex(object),
                                          .key = signing_->key}));
    ++signed_;
    return signature;
  }

  Result<std::string> run_signer(const std::string& object) {
    Variables variables = context_.host().variables;
    // The terminal is the command's, so nothing may ask there.
    variables["SSH_ASKPASS_REQUIRE"] = "force";
    variables.erase("GPG_TTY");
    Result<Captured> ran =
        capture({.command = command(), .variables = std::move(variables), .directory = "/"}, object,
                signer_program_time);
    if (ran && ran->status.ok() && ran->output.starts_with(signature_start)) return std::move(ran->output);
    ++failures_;
    return fail("{} failed outside the sandbox ({}); unlock the key there, in its agent", command().front(),
                ran ? printable(split(trim(ran->errors), '\n').back(), 200) : ran.error().message);
  }

  Context& context_;
  const std::optional<config::GitSigning>& signing_;
  Fd listener_;
  Pipe ending_;
  std::unique_ptr<Worker> worker_;
  std::size_t signed_ = 0;
  std::size_t failures_ = 0;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Part> make_signer_part(Context& context) {
  return std::make_unique<SignerPart>(context);
}

}  // namespace cofferdam::run
