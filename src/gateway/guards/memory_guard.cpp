#include "gateway/guards/memory_guard.hpp"

#include "base/text/text.hpp"
#include "gateway/guards/memory_graph.hpp"
#include "gateway/guards/secret_watch.hpp"
#include "ledger/events/workspace.hpp"

namespace cofferdam::gateway {

using memory::Label;
using memory::LabelState;
using memory::MemoryMode;

constexpr const char* memory_tool_scope = "mcp-memory";

MemoryGuard::MemoryGuard(const Services& services, std::string server)
    : services_(services), server_(std::move(server)), store_(services.account) {}

Result<MemoryGuard::Labels> MemoryGuard::load() const {
  Labels labels;
  std::vector<Label> stored = TRY(store_.list(memory::MemoryKind::tool, memory_tool_scope));
  for (Label& label : stored) labels.emplace(label.item, std::move(label));
  return labels;
}

Status MemoryGuard::before(const policy::Call& call, const Json& message) {
  if (!writes_memory(call)) return {};
  const std::vector<MemoryFact> facts = facts_in(call.arguments);
  std::string written = message.dump() + "\n";
  for (const MemoryFact& fact : facts) written += fact.text + "\n";
  TRY(note_secrets_stored(services_, written, "mcp:" + server_));

  const std::optional<std::string> source = services_.authority.taint_source();
  if (!source || services_.memory == MemoryMode::off) return {};
  const LabelState state =
      services_.memory == MemoryMode::review ? LabelState::withheld : LabelState::visible;
  std::unique_lock lock(mutex_);
  const Labels existing = TRY(load());
  std::vector<Label> labels;
  for (const MemoryFact& fact : facts) {
    const auto known = existing.find(fact.key);
    if (known != existing.end() && known->second.state == LabelState::dropped) continue;
    if (known == existing.end() || writes_.contains(fact.key)) ++writes_[fact.key];
    const std::string text = TRY(store_.keep_text(fact.text));
    labels.push_back({.scope = memory_tool_scope,
                      .item = fact.key,
                      .sources = {*source},
                      .run = services_.run,
                      .state = state,
                      .written = text});
  }
  if (labels.empty()) return {};
  TRY(store_.put(labels));
  lock.unlock();
  return services_.journal.record(
      events::MemoryLabelled{.store = "mcp:" + server_, .facts = labels.size(), .source = source});
}

std::optional<std::set<std::string>> facts_reported_new(const Json& result) {
  const Json& report = result["structuredContent"];
  const bool says_what_was_new =
      report["entities"].is_array() || report["relations"].is_array() || report["results"].is_array();
  if (!says_what_was_new || result["isError"].is_true()) return std::nullopt;
  std::set<std::string> added;
  for (const MemoryFact& fact : facts_in(report)) added.insert(fact.key);
  return added;
}

Status MemoryGuard::unlabel_known_facts(const policy::Call& call, const std::set<std::string>& added) {
  const std::lock_guard lock(mutex_);
  std::vector<Label> needless;
  for (const MemoryFact& fact : facts_in(call.arguments)) {
    // With two writes of one fact, "not new" may only mean that the other came first.
    const auto writes = writes_.find(fact.key);
    if (added.contains(fact.key) || writes == writes_.end() || writes->second != 1) continue;
    needless.push_back({.scope = memory_tool_scope, .item = fact.key});
    writes_.erase(writes);
  }
  return needless.empty() ? Status() : store_.remove(needless);
}

Result<FactLabels> MemoryGuard::labels() const {
  FactLabels seen{.unsifted = "memory of " + server_};
  if (services_.memory == MemoryMode::off) return seen;
  const Labels stored = TRY(load());
  for (const auto& [key, label] : stored) {
    const bool shown = label.state == LabelState::visible ||
                       (label.state == LabelState::withheld && label.run == services_.run);
    if (shown) seen.tainting[key] = "memory " + label.id();
    if (!shown) seen.withheld.insert(key);
  }
  return seen;
}

Sifting sift_labelled_facts(const FactLabels& labels, Json& result) {
  if (labels.withheld.empty() && labels.tainting.empty()) return {};
  std::optional<std::string> taint;
  std::set<std::string> withheld;
  const bool understood = sift_memory_result(result, [&](const MemoryFact& fact) {
    if (const auto found = labels.tainting.find(fact.key); found != labels.tainting.end())
      taint = found->second;
    if (!labels.withheld.contains(fact.key)) return true;
    withheld.insert(fact.key);
    return false;
  });
  if (!understood && !result["isError"].is_true()) taint = labels.unsifted;
  return {withheld.size(), taint};
}

}  // namespace cofferdam::gateway
