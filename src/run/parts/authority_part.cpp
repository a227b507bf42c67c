#include "run/parts/authority_part.hpp"

#include "config/sections/network_section.hpp"
#include "config/sections/tools_section.hpp"
#include "config/sections/workspace_section.hpp"
#include "ledger/events/authority.hpp"
#include "run/control/authority_control.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/route_update.hpp"

namespace cofferdam::run {
namespace {

class ContextJournal final : public authority::Journal {
 public:
  explicit ContextJournal(Context& context) : context_(context) {}
  Status record(events::Entry entry) override { return context_.record(std::move(entry)); }
  void record_later(events::Entry entry) override { context_.record_later(std::move(entry)); }
  void tell(std::string_view text) override { context_.tell(text); }

 private:
  Context& context_;
};

class LiveAuthority final : public AuthorityPart {
 public:
  LiveAuthority(Context& context, NetworkPart& network)
      : context_(context), journal_(context), routes_(context, journal_, network) {}

  authority::Authority& authority() override { return *authority_; }
  authority::Journal& journal() override { return journal_; }
  RouteUpdates& routes() override { return routes_; }

  Status plan(sandbox::Spec& /*spec*/) override {
    const Request& request = context_.request();
    config::ToolsSection section = *request.config.tools;
    if (request.intent == Intent::check) section.planner.reset();
    authority::Options options =
        TRY(config::authority_options(section, request.task, context_.host(), request.command));
    options.tainted = !request.directory.empty() && !request.config.workspace->trusted;
    options.approvals.approver = approver_of(request);
    authority_.emplace(std::move(options), journal_);
    if (early_taint_) authority_->note_taint(*early_taint_);
    return {};
  }

  Status begin() override {
    authority_->begin();
    return {};
  }

  void observe(const ledger::Event& event) override {
    const auto taint = event.as<events::Taint>();
    if (!taint) return;
    if (authority_) return authority_->note_taint(taint->source);
    if (!early_taint_) early_taint_ = taint->source;
  }

  void control(ControlRequest& request) override {
    if (!authority_) return;
    request.on<verbs::UpdateRoutes>(
        [this](const auto& offer) { return routes_.propose(offer, authority_->approvals()); });
    control_authority(*authority_, request);
  }

  Status finish(Ending& /*ending*/) override {
    if (authority_) authority_->close();
    return {};
  }

 private:
  Context& context_;
  ContextJournal journal_;
  RouteUpdates routes_;
  std::optional<std::string> early_taint_;  ///< From a part that planned before this one.
  std::optional<authority::Authority> authority_;
};

}  // namespace

authority::Approver approver_of(const Request& request) {
  const bool has_person =
      request.interactive || (request.is_users_own() && request.config.network->broker.asks);
  return request.config.tools->approvals.approver.value_or(has_person ? authority::Approver::person
                                                                      : authority::Approver::deny);
}

bool takes_users_word(const Request& request) {
  return approver_of(request) == authority::Approver::person ||
         (request.is_users_own() && !request.config.tools->approvals.approver);
}

std::unique_ptr<AuthorityPart> make_authority_part(Context& context, NetworkPart& network) {
  return std::make_unique<LiveAuthority>(context, network);
}

}  // namespace cofferdam::run
