#include "base/text/encoding.hpp"
#include "gate/isolation/confinement.hpp"
#include "gate/isolation/loopback_witness.hpp"
#include "gate/isolation/network_probes.hpp"
#include "gate/isolation/second_kernel.hpp"
#include "run/parts/network_part.hpp"
#include "run/parts/parts.hpp"

namespace cofferdam::run {
namespace {

class IsolationPart final : public Part {
 public:
  IsolationPart(Context& context, NetworkPart& network) : context_(context), network_(network) {}

  Status probe(gate::Report& report) override {
    gate::LoopbackWitness witness = TRY(gate::LoopbackWitness::open());
    const sandbox::Applied& applied = context_.sandbox().applied();
    const gate::NetworkTrial trial{random_hex(24),
                                   {{"ipv4", "127.0.0.1", broker::front_door_ipv4, witness.ports(AF_INET)},
                                    {"ipv6", "::1", broker::front_door_ipv6, witness.ports(AF_INET6)}}};
    // One child makes both kinds of observation, since a fork costs more than either.
    sandbox::protocol::Probe probe =
        gate::confinement_probe(context_.spec(), applied, context_.host(), witness.abstract_name());
    probe.attempts = trial.attempts();
    Result<sandbox::protocol::Observations> observed;
    auto refusals = TRY(network_.rehearse([&] { observed = context_.sandbox().probe(probe); }));
    sandbox::protocol::Observations inside = TRY(std::move(observed));
    sandbox::protocol::Surroundings outside = sandbox::protocol::observe_surroundings(probe);
    if (!applied.kernel.empty())
      gate::look_from_outside({applied, context_.sandbox().pid(), context_.sandbox().root()}, probe, outside,
                              inside, report);
    gate::judge_confinement({context_.spec(), applied, probe, outside, inside}, report);
    gate::judge_network(
        {trial, inside.surroundings.namespaces["net"], outside.namespaces["net"], inside.interfaces,
         inside.ipv6, witness.listen(), std::move(refusals), inside.down_links},
        report);
    return {};
  }

 private:
  Context& context_;
  NetworkPart& network_;
};

}  // namespace

std::unique_ptr<Part> make_isolation_part(Context& context, NetworkPart& network) {
  return std::make_unique<IsolationPart>(context, network);
}

}  // namespace cofferdam::run
