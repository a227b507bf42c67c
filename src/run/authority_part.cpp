#include "run/authority_part.hpp"

#include "authority/control.hpp"
#include "config/tools_section.hpp"
#include "config/workspace_section.hpp"
#include "run/parts.hpp"
#include "run/route_update.hpp"

namespace cofferdam::run {
namespace {

class ContextJournal final : public authority::Journal {
 public:
  explicit ContextJournal(Context& context) : context_(context) {}
  Status record(std::string kind, Json fields) override {
    return context_.record(std::move(kind), std::move(fields));
  }
  void record_later(std::string kind, Json fields) override {
    context_.record_later(std::move(kind), std::move(fields));
  }
  void tell(std::string_view text) override { context_.tell(text); }

 private:
  Context& context_;
};

class LiveAuthority final : public AuthorityPart {
 public:
  LiveAuthority(Context& context, NetworkPart& network)
      : context_(context), journal_(context), routes_(context, network) {}

  authority::Authority& authority() override { return *authority_; }
  authority::Journal& journal() override { return journal_; }

  Status plan(sandbox::Spec& /*spec*/) override {
    const Request& request = context_.request();
    config::ToolsSection section = *request.config.tools;
    if (request.intent == Intent::check) section.planner.reset();
    authority::Options options = TRY(config::authority_options(section, request.task, context_.host()));
    options.tainted = !request.directory.empty() && !request.config.workspace->trusted;
    if (!options.approvals.approver && request.interactive)
      options.approvals.approver = authority::Approver::person;
    authority_.emplace(std::move(options), journal_);
    if (early_taint_) authority_->note_taint(*early_taint_);
    return {};
  }

  Status begin() override {
    authority_->begin();
    return {};
  }

  void observe(const ledger::Event& event) override {
    if (event.kind != "taint") return;
    if (authority_) return authority_->note_taint(event.fields["source"].text());
    if (!early_taint_) early_taint_ = event.fields["source"].text();
  }

  std::optional<Result<Json>> control(const Json& request) override {
    if (!authority_) return std::nullopt;
    if (request["verb"].text() == "routes.update") return routes_.propose(request, authority_->approvals());
    return authority::answer_control(*authority_, request);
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

std::unique_ptr<AuthorityPart> make_authority_part(Context& context, NetworkPart& network) {
  return std::make_unique<LiveAuthority>(context, network);
}

}  // namespace cofferdam::run
