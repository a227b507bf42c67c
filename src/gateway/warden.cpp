#include "gateway/warden.hpp"

#include "base/text/text.hpp"
#include "gateway/guards/memory_graph.hpp"
#include "gateway/guards/secret_watch.hpp"
#include "ledger/events/authority.hpp"
#include "ledger/events/workspace.hpp"

namespace cofferdam::gateway {
namespace {

/// Well above the sessions that a front keeps, as one that was replaced may take a while to end.
constexpr std::size_t max_starts_of_a_server = 64;

}  // namespace

Warden::Server::Server(const Services& services, ServerProfile described, authority::ToolSet tools,
                       ServerStarter starter)
    : profile(std::move(described)),
      trusted(std::move(tools)),
      start(std::move(starter)),
      catalog(services, profile),
      memory(services, profile.name) {}

policy::Call Warden::Server::as_rules_see(const policy::Call& call) const {
  return {profile.prefix + call.tool, call.arguments};
}

Status Warden::add_server(const ServerProfile& profile, ServerStarter start) {
  servers_.emplace_back(services_, profile, TRY(authority::ToolSet::of(profile.trusted)), std::move(start));
  return {};
}

Result<Warden::Server*> Warden::find_server(std::size_t place) {
  if (place >= servers_.size()) return fail("there is no server {}", place);
  return &servers_[place];
}

Status Warden::take(const protocol::Allowed& note) {
  services_.authority.record_allowed(TRY(find_server(note.server))->as_rules_see(note.call),
                                     {.effect = policy::Effect::allow, .rule = note.rule});
  return {};
}

Status Warden::take(const protocol::Returned& note) {
  services_.journal.record_later(events::CallResult{
      .tool = TRY(find_server(note.server))->profile.prefix + note.tool, .bytes = note.bytes});
  return {};
}

Status Warden::take(const protocol::Dropped& note) {
  services_.journal.record_later(events::MessageRefused{.server = TRY(find_server(note.server))->profile.name,
                                                        .from = std::string(events::name_of(note.sender)),
                                                        .reason = note.reason});
  return {};
}

Status Warden::take(const protocol::Withheld& note) {
  services_.journal.record_later(events::MemoryWithheld{
      .store = "mcp:" + TRY(find_server(note.server))->profile.name, .facts = note.facts});
  return {};
}

Result<protocol::Standing> Warden::answer(const protocol::GetStanding& request) {
  const authority::Authority::Snapshot snapshot = services_.authority.snapshot();
  protocol::Standing standing{.version = snapshot.version,
                              .tainted = snapshot.tainted,
                              .needs_tools = services_.authority.needs_tools(),
                              .has_planner = services_.authority.has_planner(),
                              .watches_secrets = watches_secrets(services_)};
  for (Server& server : servers_) standing.doubtful.push_back(server.catalog.doubtful_tools());
  if (snapshot.version == request.known_version) return standing;
  standing.policies.emplace();
  for (const policy::Policy& judge : snapshot.judges) standing.policies->push_back(judge.to_json());
  return standing;
}

Result<policy::Decision> Warden::answer(const protocol::Admit& request) {
  Server& server = *TRY(find_server(request.server));
  authority::Authority& authority = services_.authority;
  const policy::Call judged = server.as_rules_see(request.call);
  policy::Decision decision = request.may_wait ? authority.decide(judged) : authority.decide_at_once(judged);
  if (decision.effect != policy::Effect::allow) return decision;
  if (const Status labelled = server.memory.before(request.call, request.message); !labelled)
    return authority.refuse_call(judged, "what it writes could not be labelled: " + labelled.error().message);
  if (!request.may_wait) authority.record_allowed(judged, decision);
  if (!server.trusted.contains(request.call.tool)) authority.taint("tool " + judged.tool);
  return decision;
}

Status Warden::answer(const protocol::Refuse& request) {
  services_.authority.refuse_call(TRY(find_server(request.server))->as_rules_see(request.call),
                                  request.reason);
  return {};
}

Status Warden::answer(const protocol::Finish& request) {
  const Server& server = *TRY(find_server(request.server));
  services_.authority.finish_call(server.as_rules_see(request.call), request.content,
                                  request.trusted && server.trusted.contains(request.call.tool),
                                  request.also_sent);
  return {};
}

Status Warden::answer(const protocol::Taint& request) {
  services_.authority.taint(request.source);
  return {};
}

Result<std::optional<std::string>> Warden::answer(const protocol::GetObjection& request) {
  std::optional<std::string> objection = TRY(find_server(request.server))->catalog.objection_to(request.text);
  if (!objection) changes_->raise();
  return objection;
}

Result<std::optional<std::string>> Warden::answer(const protocol::Screen& request) {
  return block_secrets(services_, request.text, TRY(find_server(request.server))->profile.name);
}

Status Warden::answer(const protocol::Show& request) {
  note_secrets_seen(services_, request.text,
                    fmt::format("{} of {}", request.subject, TRY(find_server(request.server))->profile.name));
  return {};
}

Result<bool> Warden::answer(const protocol::HasPins& request) {
  return TRY(find_server(request.server))->catalog.has_pins();
}

Result<std::vector<Json>> Warden::answer(const protocol::Learn& request) {
  Result<std::vector<Json>> shown = TRY(find_server(request.server))->catalog.learn(request.tools);
  changes_->raise();
  if (!shown) services_.journal.tell(shown.error().message);
  return shown;
}

Status Warden::answer(const protocol::Prepare& /*request*/) {
  services_.authority.prepare();
  return {};
}

Result<FactLabels> Warden::answer(const protocol::GetLabels& request) {
  return TRY(find_server(request.server))->memory.labels();
}

Status Warden::answer(const protocol::Unlabel& request) {
  return TRY(find_server(request.server))->memory.unlabel_known_facts(request.call, request.added);
}

Result<std::uint64_t> Warden::answer(const protocol::StartServer& request, const std::vector<Fd>& ends) {
  const Server& server = *TRY(find_server(request.server));
  if (!server.start || ends.size() != 2) return fail("{} cannot be started so", server.profile.name);
  const std::lock_guard lock(mutex_);
  if (started_.size() >= max_starts_of_a_server * servers_.size())
    return fail("too many servers are running");
  std::unique_ptr<ServerProcess> process = TRY(server.start(ends[0].get(), ends[1].get()));
  started_.emplace(++starts_, std::move(process));
  return starts_;
}

Result<std::string> Warden::answer(const protocol::DescribeEnd& request) {
  std::unique_lock lock(mutex_);
  // Taken out while it is asked, so that no two threads use it.
  auto entry = started_.extract(request.start);
  if (!entry) return fail("there is no such start of a server");
  lock.unlock();
  std::string end = entry.mapped()->describe_end();
  lock.lock();
  started_.insert(std::move(entry));
  return end;
}

Status Warden::answer(const protocol::EndServer& request) {
  std::unique_lock lock(mutex_);
  const auto ending = started_.extract(request.start);
  lock.unlock();
  return {};
}

Result<Json> Warden::answer(const protocol::AnswerHook& request) {
  if (!hook_) return fail("this gateway takes no hook events");
  return answer_hook(request.event, services_, *hook_);
}

Status Warden::answer(const protocol::Closing& /*request*/) {
  services_.authority.close();
  return {};
}

}  // namespace cofferdam::gateway
