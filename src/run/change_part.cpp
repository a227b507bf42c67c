#include "run/change_part.hpp"

#include "base/text.hpp"
#include "config/gate_section.hpp"
#include "gate/alert_proof.hpp"
#include "run/alarm_part.hpp"
#include "run/parts.hpp"

namespace cofferdam::run {
namespace {

/// How many changes the pass line names.
constexpr std::size_t changes_on_pass_line = 3;

class SetupWatch final : public ChangePart {
 public:
  explicit SetupWatch(Context& context) : context_(context) {}

  Result<gate::SetupChange> change() override {
    if (!change_) {
      const config::Config& config = context_.config();
      const std::string label =
          config.gate->label + " " + context_.host().get("COFFERDAM_LABEL").value_or("");
      setup_ = gate::Setup::of_this_machine(std::string(trim(label)));
      setup_.add_config(config.document, config.referenced);
      setup_.add_mounts(context_.spec(), context_.host().state);
      change_ = TRY(gate::compare_setup(context_.host().state, place(), setup_));
    }
    return *change_;
  }

  Status probe(gate::Report& report) override {
    const gate::SetupChange change = TRY(this->change());
    report.fingerprint = change.fingerprint;
    TRY(report_changes(change, report));

    const config::GateSection& section = *context_.config().gate;
    const gate::AlertProofTerms terms{.state = context_.host().state,
                                      .run = context_.id(),
                                      .fingerprint = change.fingerprint,
                                      .contacts = config::alert_contacts(context_.config()),
                                      .lifetime = section.proof_lifetime,
                                      .acknowledge_within = section.acknowledge_within,
                                      .tell = [this](std::string_view text) { context_.tell(text); }};
    TRY(gate::prove_alerts(terms, context_.part<AlarmPart>().dispatcher(), now(), report));
    // Until a setup passes, each gate compares it with the last that did.
    if (!report.ok() || change.previous == change.fingerprint) return {};
    return gate::remember_setup(context_.host().state, place(), setup_);
  }

 private:
  [[nodiscard]] std::string place() const {
    const Request& request = context_.request();
    return fmt::format("{}\n{}\n{}\n{}", request.config.path, request.directory, request.owner,
                       !request.parent.empty());
  }

  Status report_changes(const gate::SetupChange& change, gate::Report& report) {
    if (change.changes.empty()) return {};
    std::vector<std::string> named = change.changes;
    if (named.size() > changes_on_pass_line + 1) {
      named.resize(changes_on_pass_line);
      named.push_back(fmt::format("{} more in the ledger", change.changes.size() - changes_on_pass_line));
    }
    report.remarks.push_back(fmt::format("changed since the last pass ({})", join(named, ", ")));
    return context_.record(
        "gate.changed",
        Json::object({{"from", change.previous}, {"to", change.fingerprint}, {"changes", change.changes}}));
  }

  Context& context_;
  gate::Setup setup_;
  std::optional<gate::SetupChange> change_;
};

}  // namespace

std::unique_ptr<Part> make_change_part(Context& context) {
  return std::make_unique<SetupWatch>(context);
}

}  // namespace cofferdam::run
