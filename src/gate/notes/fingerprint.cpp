#include "gate/notes/fingerprint.hpp"

#include <sys/utsname.h>

#include <algorithm>

#include "base/os/environment.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "gate/notes/note.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::string_view digest_mark = "sha256:";
/// People go back and forth between a few agents in one project.
constexpr std::size_t remembered_setups = 16;

}  // namespace

Setup Setup::of_this_machine(const std::string& label) {
  utsname system{};
  uname(&system);
  Setup setup;
  setup.facts_["kernel"] = fmt::format("{} {} {}", system.release, system.machine, system.version);
  setup.facts_["version"] = version();
  if (!label.empty()) setup.facts_["label"] = label;
  return setup;
}

Setup Setup::from_json(const Json& json) {
  Setup setup;
  for (const auto& [name, fact] : json.members()) setup.facts_[name] = fact.text();
  return setup;
}

Setup::Setup(const std::vector<events::Component>& components) {
  for (const events::Component& component : components) facts_[component.name] = component.value;
}

void Setup::set(const std::string& name, std::string fact) {
  if (fact.empty())
    facts_.erase(name);
  else
    facts_[name] = std::move(fact);
}

void Setup::set_digest(const std::string& name, std::string_view content) {
  set(name, std::string(digest_mark) + sha256_hex(content));
}

void Setup::add_config(const Json& document, const std::vector<std::string>& referenced,
                       const std::string& folder) {
  for (const auto& [key, value] : document.members()) set_digest("config " + key, value.canonical());
  for (const std::string& path : referenced)
    set_digest("file " + printable(is_within(path, folder) ? relative_path(path, folder) : path),
               read_file(path).value_or(""));
}

std::vector<events::Component> Setup::components() const {
  std::vector<events::Component> all;
  all.reserve(facts_.size());
  for (const auto& [name, fact] : facts_) all.push_back({name, fact});
  return all;
}

std::string Setup::fingerprint() const {
  return sha256_hex(to_json().canonical()).substr(0, 32);
}

Json Setup::to_json() const {
  Json json = Json::object();
  for (const auto& [name, fact] : facts_) json.members().emplace_back(name, fact);
  return json;
}

std::vector<std::string> Setup::changes_since(const Setup& earlier) const {
  std::vector<std::string> changes;
  for (const auto& [name, fact] : facts_) {
    const auto old = earlier.facts_.find(name);
    if (old == earlier.facts_.end())
      changes.push_back(name + " added");
    else if (old->second == fact)
      continue;
    else if (fact.starts_with(digest_mark))
      changes.push_back(name + " changed");
    else
      changes.push_back(fmt::format("{}: {} -> {}", name, printable(old->second), printable(fact)));
  }
  for (const auto& [name, fact] : earlier.facts_) {
    if (!facts_.contains(name)) changes.push_back(name + " removed");
  }
  return changes;
}

Result<SetupChange> compare_setup(const std::string& state, const std::string& place, const Setup& setup) {
  const Json note = TRY(GateNote(state, "setup", place).load());
  const std::vector<std::string> passed = note["passed"].texts();
  SetupChange change{.fingerprint = setup.fingerprint()};
  if (passed.empty()) return change;
  change.previous = passed.front();
  change.is_new = std::ranges::find(passed, change.fingerprint) == passed.end();
  if (change.previous != change.fingerprint)
    change.changes = setup.changes_since(Setup::from_json(note["facts"]));
  return change;
}

Status remember_setup(const std::string& state, const std::string& place, const Setup& setup) {
  const GateNote note(state, "setup", place);
  std::vector<std::string> passed = TRY(note.load())["passed"].texts();
  std::erase(passed, setup.fingerprint());
  passed.insert(passed.begin(), setup.fingerprint());
  passed.resize(std::min(passed.size(), remembered_setups));
  return note.save(Json::object({{"passed", passed}, {"facts", setup.to_json()}}));
}

}  // namespace cofferdam::gate
