#include <netinet/in.h>
#include <sys/socket.h>
#include <thread>
#include "base/ipc/messages.hpp"
#include "base/worker/worker.hpp"
#include "broker/trust_files.hpp"
#include "ledger/events/network.hpp"
#include "net/unix_sockets.hpp"
#include "run/context/container.hpp"
#include "run/parts/network_part.hpp"
#include "run/parts/parts.hpp"
#include "sandbox/sandbox.hpp"

namespace cofferdam::run {
namespace {

class ContainerPart final : public Part {
 public:
  ContainerPart(Context& context, NetworkPart& network)
      : context_(context), network_(network), container_(context.request().container.get()) {}

  Status plan(sandbox::Spec& spec) override {
    if (container_ == nullptr) return {};
    engine_ = Channel(TRY(net::connect_at(container_->switchboard)));
    given_ =
        TRY(call(engine_, engine_link::Hello{container_->ticket}, {}, std::chrono::minutes(1))).descriptors;
    if (given_.size() != container_->lent.size() + 1) return fail("the engine gave the wrong descriptors");
    for (std::size_t index = 0; index < container_->lent.size(); ++index) {
      const LentMount& lent = container_->lent[index];
      // The parent's gate has scanned it.
      sandbox::Mount mount{lent.writable ? sandbox::MountKind::writable : sandbox::MountKind::read_only,
                           sandbox::Purpose::system, lent.target};
      mount.tree = given_[index + 1].get();
      spec.mounts.push_back(std::move(mount));
    }
    if (!container_->trust_files.empty()) broker::plan_trust({.may_be_widened = true}, spec);
    context_.record_later(container_->description);
    return {};
  }

  Status attach() override {
    if (container_ == nullptr) return {};
    TRY(network_.serve_peers(given_[0], container_->description.address, container_->borrows_routes));
    given_.clear();
    if (container_->trust_files.empty()) return {};
    return context_.sandbox().add_files(broker::place_trust_files(
        {container_->trust_files.begin(), container_->trust_files.end()}, context_.spec()));
  }

  Status begin() override {
    if (container_ == nullptr) return {};
    for (const std::uint16_t port : container_->published) context_.record_later(events::PortPublished{port});
    thread_ = std::thread([this] {
      while (take<engine_link::OpenSocket>(engine_)) {
        const Result<Fd> socket = context_.sandbox().open_socket(AF_INET, SOCK_STREAM, 0);
        (void)(socket ? answer(engine_, Result<Done>(), {socket->get()})
                      : engine_.reply(Failure(socket.error())));
      }
    });
    return {};
  }

  Status finish(Ending& /*ending*/) override {
    if (container_ != nullptr) shutdown(engine_.fd(), SHUT_RDWR);
    if (thread_.joinable()) thread_.join();
    return {};
  }

 private:
  Context& context_;
  NetworkPart& network_;
  const Container* container_;
  Channel engine_;
  std::vector<Fd> given_;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<Part> make_container_part(Context& context, NetworkPart& network) {
  return std::make_unique<ContainerPart>(context, network);
}

}  // namespace cofferdam::run
