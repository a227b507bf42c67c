#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <mutex>
#include <thread>

#include "gateway/upstream/upstream.hpp"

namespace cofferdam::gateway {
namespace {

constexpr Millis server_exit_grace{500};

class HostServer final : public ServerProcess {
 public:
  explicit HostServer(Child child) : child_(std::move(child)) {}
  ~HostServer() override {
    if (child_.wait_for(Millis(0))) return;
    child_.signal(SIGTERM);
    child_.wait_for(server_exit_grace);
  }

  std::string describe_end() override {
    const std::optional<ExitStatus> status = child_.wait_for(server_exit_grace);
    return status ? status->describe() : "closed its output";
  }

 private:
  Child child_;
};

// Sockets rather than pipes: shutting one down wakes a thread that is blocked on it, whoever else holds the
// other end.
class StdioUpstream final : public Upstream {
 public:
  StdioUpstream(Fd input, Fd output, std::unique_ptr<ServerProcess> server, UpstreamListener listener)
      : input_(std::move(input)),
        output_(std::move(output)),
        server_(std::move(server)),
        listener_(std::move(listener)),
        reader_([this] { read_messages(); }) {}

  ~StdioUpstream() override {
    shutdown(input_.get(), SHUT_RDWR);
    shutdown(output_.get(), SHUT_RDWR);
    reader_.join();
  }

  Status send(const RpcMessage& message) override {
    const std::string line = message.body.dump() + "\n";
    const std::lock_guard lock(writing_);
    for (std::string_view rest = line; !rest.empty();) {
      const ssize_t sent = ::send(input_.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (sent < 0 && errno != EINTR) return fail("the server no longer reads its input");
      if (sent > 0) rest.remove_prefix(static_cast<std::size_t>(sent));
    }
    return {};
  }

  void finish_sending() override { shutdown(input_.get(), SHUT_WR); }

 private:
  void read_messages() {
    LineFramer lines(listener_.message);
    std::string buffer(std::size_t{64} << 10, '\0');
    for (;;) {
      const ssize_t count = read(output_.get(), buffer.data(), buffer.size());
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) break;
      lines.feed({buffer.data(), static_cast<std::size_t>(count)});
    }
    lines.finish();
    listener_.closed("the server " + server_->describe_end());
  }

  Fd input_;
  Fd output_;
  std::unique_ptr<ServerProcess> server_;
  UpstreamListener listener_;
  std::mutex writing_;
  std::thread reader_;
};

}  // namespace

Connector stdio_connector(ServerStarter start) {
  return [start = std::move(start)](UpstreamListener listener) -> Result<std::unique_ptr<Upstream>> {
    std::pair<Fd, Fd> input = TRY(make_socket_pair());
    std::pair<Fd, Fd> output = TRY(make_socket_pair());
    std::unique_ptr<ServerProcess> server = TRY(start(input.second.get(), output.second.get()));
    return std::make_unique<StdioUpstream>(std::move(input.first), std::move(output.first), std::move(server),
                                           std::move(listener));
  };
}

ServerStarter host_server(ProcessOptions options) {
  return [options = std::move(options)](int input, int output) -> Result<std::unique_ptr<ServerProcess>> {
    ProcessOptions wired = options;
    wired.descriptors = {input, output, STDERR_FILENO};
    return std::make_unique<HostServer>(TRY(Child::start(wired)));
  };
}

}  // namespace cofferdam::gateway
