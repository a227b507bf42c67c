#include "run/parts/change_part.hpp"

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "config/sections/gate_section.hpp"
#include "config/sections/sandbox_section.hpp"
#include "config/without_secrets.hpp"
#include "gate/notes/drill_proof.hpp"
#include "gate/notes/note.hpp"
#include "ledger/events/campaign.hpp"
#include "ledger/events/run.hpp"
#include "run/machine/setup.hpp"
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
      const Request& request = context_.request();

      setup_ = observe_setup(request.config, common_config(), describe_image(), context_.host());
      if (request.live && !request.config.sandbox->live) setup_.set("workspace", "live");
      change_ = TRY(gate::compare_setup(context_.host().state, place(), setup_));
    }
    return *change_;
  }

  Status probe(gate::Report& report) override {
    const gate::SetupChange change = TRY(this->change());
    report.fingerprint = change.fingerprint;
    report.components = setup_.components();
    if (context_.config().gate->require_drill)
      TRY(gate::require_drill(context_.host().state, setup_, report));
    TRY(record_config_once(change.fingerprint));
    return report_changes(change, report);
  }

  gate::ProofTerm proof_term() override {
    const config::GateSection& section = *context_.config().gate;
    const std::optional<Time> started = context_.request().briefing.front_started;
    if (!started) return {setup_.fingerprint(), section.proof_lifetime};
    // An image changes neither the contacts nor the upstreams, and an evaluation may have thousands.
    gate::Setup common = setup_;
    common.set(image_component, "");
    return {common.fingerprint(), std::min(section.proof_lifetime, section.proof_interval), *started};
  }

  Status remember() override {
    const gate::SetupChange change = TRY(this->change());
    if (change.previous == change.fingerprint) return {};
    return gate::remember_setup(context_.host().state, place(), setup_);
  }

 private:
  [[nodiscard]] std::string place() const {
    const Request& request = context_.request();
    const std::string directory = request.briefing.front_started ? "" : request.directory;
    return fmt::format("{}\n{}\n{}\n{}", request.config.path, directory, request.owner,
                       !request.parent.empty());
  }

  [[nodiscard]] std::string describe_image() const {
    const std::optional<sandbox::ImageRoot>& image = context_.spec().image;
    if (!image) return "";
    return (image->id.empty() ? "a step of a build" : image->id) +
           (image->ids.has_one_user() ? ", with one user id" : "");
  }

  [[nodiscard]] const Json& common_config() const {
    const Request& request = context_.request();
    return request.briefing.common_config.is_null() ? request.config.document
                                                    : request.briefing.common_config;
  }

  /// Once for each fingerprint and each start of the campaign's front.
  Status record_config_once(const std::string& fingerprint) {
    const Request& request = context_.request();
    if (request.tags.campaign.empty()) return {};
    const gate::GateNote note(context_.host().state, "campaign", request.tags.campaign + "\n" + fingerprint);
    const Json started = to_millis(request.briefing.front_started.value_or(Time()));
    if (TRY(note.load())["started"] == started) return {};
    const Fd turn = TRY(note.lock());
    if (TRY(note.load())["started"] == started) return {};
    TRY(context_.record(events::CampaignConfig{request.tags.campaign, fingerprint,
                                               config::without_secrets(common_config())}));
    return note.save(Json::object({{"started", started}}));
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
