#include "config/sections/gate_section.hpp"
#include "gate/notes/alert_proof.hpp"
#include "run/parts/alarm_part.hpp"
#include "run/parts/change_part.hpp"
#include "run/parts/parts.hpp"

namespace cofferdam::run {
namespace {

class AlertProof final : public Part {
 public:
  AlertProof(Context& context, AlarmPart& alarm, ChangePart& change)
      : context_(context), alarm_(alarm), change_(change) {}

  Status probe(gate::Report& report) override {
    const config::GateSection& section = *context_.config().gate;
    const gate::AlertProofTerms terms{.state = context_.host().state,
                                      .run = context_.id(),
                                      .term = change_.proof_term(),
                                      .contacts = config::alert_contacts(context_.config()),

                                      .acknowledge_within = section.acknowledge_within,
                                      .tell = [this](std::string_view text) { context_.tell(text); }};
    TRY(gate::prove_alerts(terms, alarm_.dispatcher(), now(), report));
    return report.ok() ? change_.remember() : Status();
  }

 private:
  Context& context_;
  AlarmPart& alarm_;
  ChangePart& change_;
};

}  // namespace

std::unique_ptr<Part> make_alert_proof_part(Context& context, AlarmPart& alarm, ChangePart& change) {
  return std::make_unique<AlertProof>(context, alarm, change);
}

}  // namespace cofferdam::run
