#include "base/text/encoding.hpp"
#include "broker/terms/options.hpp"
#include "gate/isolation/confinement.hpp"
#include "gate/isolation/loopback_witness.hpp"
#include "gate/isolation/network_probes.hpp"
#include "gate/isolation/second_kernel.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/route_gate_part.hpp"

namespace cofferdam::run {
namespace {

class IsolationPart final : public Part {
 public:
  IsolationPart(Context& context, RouteGatePart& routes) : context_(context), routes_(routes) {}

  Status prepare() override {
    witness_.emplace(TRY(gate::LoopbackWitness::open()));
    return {};
  }

  Status probe(gate::Report& report) override {
    gate::LoopbackWitness witness = std::exchange(witness_, std::nullopt).value();
    const sandbox::Applied& applied = context_.sandbox().applied();
    const gate::NetworkTrial trial{random_hex(24),
                                   {{"ipv4", "127.0.0.1", broker::front_door_ipv4, witness.ports(AF_INET)},
                                    {"ipv6", "::1", broker::front_door_ipv6, witness.ports(AF_INET6)}}};
    // One child makes both kinds of observation, since a fork costs more than either.
    sandbox::protocol::Probe probe =
        gate::confinement_probe(context_.spec(), applied, context_.host(), witness.abstract_name());
    probe.attempts = trial.attempts();
    Result<sandbox::protocol::Observations> observed;
    sandbox::protocol::Surroundings outside;
    Result<std::string> heard = fail("the witness was not asked");
    auto refusals = TRY(routes_.rehearse_beside([&] {
      observed =
          context_.sandbox().probe(probe, [&] { outside = sandbox::protocol::observe_surroundings(probe); });
      heard = witness.listen();
    }));
    sandbox::protocol::Observations inside = TRY(std::move(observed));
    if (!applied.kernel.empty())
      gate::look_from_outside({applied, context_.sandbox().pid(), context_.sandbox().root()}, probe, outside,
                              inside, report);
    gate::judge_confinement({context_.spec(), applied, probe, outside, inside}, report);
    gate::judge_network({trial, inside.surroundings.namespaces["net"], outside.namespaces["net"],
                         inside.interfaces, inside.ipv6, heard, std::move(refusals), inside.down_links},
                        report);
    return {};
  }

 private:
  Context& context_;
  RouteGatePart& routes_;
  std::optional<gate::LoopbackWitness> witness_;
};

}  // namespace

std::unique_ptr<Part> make_isolation_part(Context& context, RouteGatePart& routes) {
  return std::make_unique<IsolationPart>(context, routes);
}

}  // namespace cofferdam::run
