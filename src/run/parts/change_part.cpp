#include "run/parts/change_part.hpp"

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "config/sections/gate_section.hpp"
#include "ledger/events/run.hpp"
#include "run/parts/parts.hpp"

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
      setup_.add_mounts(context_.spec(), TRY(real_path(context_.host().state)));
      change_ = TRY(gate::compare_setup(context_.host().state, place(), setup_));
    }
    return *change_;
  }

  Status probe(gate::Report& report) override {
    const gate::SetupChange change = TRY(this->change());
    report.fingerprint = change.fingerprint;
    return report_changes(change, report);
  }

  Status remember() override {
    const gate::SetupChange change = TRY(this->change());
    if (change.previous == change.fingerprint) return {};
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
    // Going back and forth between setups that have passed, as between two agents, is no news.
    if (change.is_new)
      report.remarks.push_back(fmt::format("changed since the last pass ({})", join(named, ", ")));
    return context_.record(events::GateChanged{change.previous, change.fingerprint, change.changes});
  }

  Context& context_;
  gate::Setup setup_;
  std::optional<gate::SetupChange> change_;
};

}  // namespace

std::unique_ptr<ChangePart> make_change_part(Context& context) {
  return std::make_unique<SetupWatch>(context);
}

}  // namespace cofferdam::run
