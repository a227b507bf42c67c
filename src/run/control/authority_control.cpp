#include "run/control/authority_control.hpp"

namespace cofferdam::run {
namespace {

Result<authority::Update> offer_policy(authority::Authority& authority, const verbs::UpdatePolicy& offer) {
  policy::Policy draft = TRY(policy::Policy::parse(offer.document));
  authority::Proposal proposal = offer.proposal;
  if (offer.add) {
    if (!proposal.version) proposal.version = authority.version();
    const Json in_force = authority.policy().to_json();
    Json joined = draft.to_json();
    std::vector<Json>& rules = joined.find("rules")->items();
    rules.insert(rules.begin(), in_force["rules"].items().begin(), in_force["rules"].items().end());
    draft = TRY(policy::Policy::parse(joined));
  }
  return authority.propose(draft, proposal);
}

}  // namespace

void control_authority(authority::Authority& authority, ControlRequest& request) {
  request.on<verbs::ListQuestions>([&](const auto&) { return authority.approvals().waiting(); });
  request.on<verbs::Approve>([&](const verbs::Approve& given) -> Result<verbs::Answered> {
    TRY(authority.approvals().answer(given.id, {given.approved, given.by, given.scope}));
    return verbs::Answered{given.id, given.approved};
  });
  request.on<verbs::GetPolicy>([&](const auto&) {
    return verbs::PolicyInForce{authority.version(), authority.policy().to_json(),
                                authority.taint_source().has_value(),
                                std::string(name_of(authority.approvals().approver()))};
  });
  request.on<verbs::UpdatePolicy>([&](const auto& offer) { return offer_policy(authority, offer); });
  request.on<verbs::Decide>([&](const verbs::Decide& asked) {
    return asked.dry_run ? authority.peek(asked.call) : authority.decide(asked.call);
  });
  request.on<verbs::TakeResult>([&](const verbs::TakeResult& given) {
    authority.finish_call(given.call, given.result, given.trusted);
    return verbs::TaintState{authority.taint_source().has_value()};
  });
  request.on<verbs::Taint>([&](const verbs::Taint& given) -> Result<verbs::TaintState> {
    if (given.source.empty()) return bad_input("`source` must say what was read");
    authority.taint(given.source);
    return verbs::TaintState{true};
  });
}

}  // namespace cofferdam::run
