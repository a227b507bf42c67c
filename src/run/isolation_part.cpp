#include <fcntl.h>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "gate/confinement.hpp"
#include "gate/loopback_witness.hpp"
#include "gate/network_probes.hpp"
#include "run/network_part.hpp"
#include "run/parts.hpp"

namespace cofferdam::run {
namespace {

class IsolationPart final : public Part {
 public:
  IsolationPart(Context& context, NetworkPart& network) : context_(context), network_(network) {}

  Status plan(sandbox::Spec& /*spec*/) override {
    // One child makes both kinds of observation, since a fork costs more than either.
    context_.add_inspector("isolation", [](const Json& request) {
      Json confinement = gate::observe_confinement(request["confinement"]);
      return Json::object(
          {{"confinement", std::move(confinement)}, {"network", gate::attempt_escapes(request["network"])}});
    });
    return {};
  }

  Status probe(gate::Report& report) override {
    gate::LoopbackWitness witness = TRY(gate::LoopbackWitness::open());
    const sandbox::Applied& applied = context_.sandbox().applied();
    const Json confinement =
        gate::confinement_request(context_.spec(), applied, context_.host(), witness.abstract_name());
    const Json network = Json::object(
        {{"value", random_hex(24)},
         {"ports", witness.ports()},
         {"door", Json::object({{"ipv4", broker::front_door_ipv4}, {"ipv6", broker::front_door_ipv6}})}});
    Result<Json> observed;
    auto refusals = TRY(network_.rehearse([&] {
      observed =
          context_.inspect("isolation", Json::object({{"confinement", confinement}, {"network", network}}));
    }));
    const Json inside = TRY(std::move(observed));
    gate::judge_confinement({context_.spec(), applied, confinement, gate::observe_surroundings(confinement),
                             inside["confinement"]},
                            report);
    gate::judge_network({network, inside["network"], read_link(AT_FDCWD, "/proc/self/ns/net").value_or(""),
                         witness.listen(), std::move(refusals)},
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
