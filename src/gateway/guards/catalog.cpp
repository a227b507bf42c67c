#include "gateway/guards/catalog.hpp"

#include "base/text/text.hpp"
#include "gateway/mcp/methods.hpp"
#include "ledger/events/authority.hpp"
#include "policy/authoring/tools.hpp"
#include "policy/pattern/pattern.hpp"

namespace cofferdam::gateway {

Catalog::Catalog(const Services& services, const ServerProfile& server)
    : services_(services), server_(server), pins_(services.account.state) {}

Result<std::vector<Json>> Catalog::learn(std::vector<Json> tools) {
  std::erase_if(tools, [](const Json& tool) { return !is_acceptable_tool_name(tool["name"].text()); });
  const std::set<std::string> changed = TRY(pins_.check(server_.identity, tools));

  std::vector<Json> offered;
  std::vector<std::string> newly_held;
  std::unique_lock lock(mutex_);
  for (const Json& tool : tools) {
    const std::string& name = tool["name"].text();
    if (changed.contains(name)) {
      if (held_.insert_or_assign(name, tool).second) newly_held.push_back(name);
      continue;
    }
    held_.erase(name);
    offered.push_back(tool);
    usable_[name] = offered.back().set("name", server_.prefix + name);
  }
  faults_version_ = 0;
  lock.unlock();

  for (const std::string& name : newly_held) note_held(name);
  std::vector<std::string> trusted;
  trusted.reserve(server_.trusted.size());
  for (const std::string& glob : server_.trusted)
    trusted.push_back(policy::escape_glob(server_.prefix) + glob);
  services_.authority.offer_tools(offered, trusted);
  find_faults();
  std::erase_if(tools, [&](const Json& tool) {
    const std::string& name = tool["name"].text();
    return changed.contains(name) || !services_.authority.may_call(server_.prefix + name);
  });
  return tools;
}

void Catalog::note_held(const std::string& tool) {
  (void)services_.journal.record(events::ToolHeld{server_.name, tool});
  services_.journal.tell(fmt::format(
      "the tool `{}` of {} has changed and is held; run `cofferdam approve` to see how", tool, server_.name));
}

void Catalog::find_faults() {
  const std::int64_t version = services_.authority.version();
  std::unique_lock lock(mutex_);
  if (std::exchange(faults_version_, version) == version) return;
  const std::map<std::string, std::string> earlier = std::exchange(faults_, {});
  const policy::Policy rules = services_.authority.policy();
  std::vector<Json> definitions;
  definitions.reserve(usable_.size());
  for (const auto& [name, tool] : usable_) definitions.push_back(tool);
  if (definitions.empty() || policy::check_against_tools(rules, definitions)) return;

  std::vector<std::string> news;
  for (const auto& [name, tool] : usable_) {
    const Status sound = policy::check_against_tools(rules, {tool});
    if (sound) continue;
    faults_[name] = "the policy is in error: " + sound.error().message;
    if (!earlier.contains(name))
      news.push_back(fmt::format("{}. Calls of `{}` are denied", faults_[name], name));
  }
  lock.unlock();
  for (const std::string& line : news) services_.journal.tell(line);
}

std::set<std::string> Catalog::doubtful_tools() {
  find_faults();
  std::set<std::string> tools;
  const std::lock_guard lock(mutex_);
  for (const auto& [name, definition] : held_) tools.insert(name);
  for (const auto& [name, fault] : faults_) tools.insert(name);
  return tools;
}

std::optional<std::string> Catalog::objection_to(const std::string& tool) {
  std::unique_lock lock(mutex_);
  if (const auto held = held_.find(tool); held != held_.end()) {
    // It may have been approved since.
    std::vector<Json> again = {held->second};
    lock.unlock();
    const Result<std::vector<Json>> learned = learn(std::move(again));
    lock.lock();
    if (!learned || held_.contains(tool)) {
      return "the tool's description or schema has changed, and it is held until the user approves that with "
             "`cofferdam approve`";
    }
  }
  lock.unlock();
  find_faults();
  lock.lock();
  const auto fault = faults_.find(tool);
  return fault == faults_.end() ? std::nullopt : std::optional(fault->second);
}

}  // namespace cofferdam::gateway
