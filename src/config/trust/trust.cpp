#include "config/trust/trust.hpp"

#include <unistd.h>

#include <algorithm>

#include <map>
#include "base/json/record.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/presets/presets.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/tools_section.hpp"
#include "config/trust/grants.hpp"
#include "policy/routes/route.hpp"
#include "prover/prover.hpp"

namespace cofferdam::config {
namespace {

constexpr int trust_version = 1;
constexpr std::size_t max_changes_in_refusal = 8;

/// What a config allowed when it was trusted.
struct ApprovedAuthority {
  Json routes;
  Json policy;
  std::map<std::string, Json> servers;  ///< One of these for each tool server.

  void fields(Shape& shape) {
    shape.field("routes", routes);
    shape.field("policy", policy);
    shape.field("servers", servers);
  }
};

/// The rules are given, since those of a policy file are in the record and no longer in the file.
Result<Json> approved_authority(const Json& document, const Json& rules, const std::string& folder,
                                const Environment& host) {
  const Config trusted = TRY(read_config(document, folder, host));
  ApprovedAuthority approved{policy::routes_to_json(trusted.network->broker.routes), rules};
  for (const ToolServer& server : trusted.tools->servers)
    approved.servers[server.name] =
        TRY(approved_authority(server.sandbox, policy::Policy().to_json(), folder, host));
  return encode(approved);
}

/// The folder is resolved and the file is not: a link elsewhere to a trusted config starts its relative paths
/// elsewhere, and so is another config.
std::string trust_record_path(const std::string& config_path, const Environment& host) {
  const std::string folder = parent_path(config_path);
  const std::string path = join_path(real_path(folder).value_or(folder), file_name(config_path));
  return join_path(host.state, "trust/" + sha256_hex(path).substr(0, 32) + ".json");
}

/// JSON null if there is none.
Result<Json> read_trust_record(const std::string& path) {
  const Result<std::string> text = read_file(path);
  if (!text && text.error().code == ENOENT) return Json();
  if (!text) return Failure(text.error());
  Json record = parse_json(*text, {.max_depth = 256}).value_or(Json());
  if (record["version"].to_int() > trust_version)
    return fail("{} was written by a newer Cofferdam; upgrade this one", path);
  return record["version"].to_int() == trust_version && record["approved"].is_object() ? record : Json();
}

/// All that a yes binds. Policy files are bound by their rules, so that they too can be narrowed.
Result<Json> trust_subject(const Config& config, const Environment& host) {
  const auto is_policy_file = [&](const std::string& path, std::string_view key) {
    const Json& named = config.document["policy"][key];
    return named.is_string() && host.resolve(named.text(), config.folder) == path;
  };
  Json files = Json::object();
  for (const std::string& path : config.referenced) {
    const auto uses = std::ranges::count(config.referenced, path);
    if (uses == 1 && (is_policy_file(path, "file") || is_policy_file(path, "organisation"))) continue;
    const std::string name = is_within(path, config.folder) ? relative_path(path, config.folder) : path;
    files.set(name, sha256_hex(TRY(read_file(path))));
  }
  return Json::object(
      {{"written", config.written}, {"files", files}, {"policy", config.tools->policy.to_json()}});
}

/// The document that is compared: presets merged in, and the rules of policy files too.
Json effective_document(const Json& subject, const Config& config, const Environment& host) {
  Origin origin{host, config.folder};
  Json document = expand_presets(subject["written"], origin).value_or(Json::object());
  document.erase("rules");
  for (const auto& [key, rules] : subject["policy"].members()) {
    if (!rules.items().empty()) document.set(key, rules);
  }
  if (Json* servers = document.find("mcp")) {
    for (auto& [name, server] : servers->members()) server = expand_presets(server, origin).value_or(server);
  }
  return document;
}

/// "`npm` (install packages; publish nothing), which reaches mirror.test".
std::string describe_preset(const std::string& name, const Json& written, Origin& origin) {
  Json alone = Json::object(
      {{"use", Json::array({name})}, {"secrets", written["secrets"]}, {"preset", Json::object()}});
  const Json preset = load_preset(name).value_or(Json());
  const Json& about = preset["about"];
  std::vector<std::string> related{name, about["extends"].text()};
  for (const Json& part : preset["part"].items()) {
    for (const std::string& other : part["use"].texts()) related.push_back(other);
  }
  for (const std::string& each : related) {
    if (written["preset"][each].is_null()) continue;
    alone.find("use")->push(each);
    alone.find("preset")->set(each, written["preset"][each]);
  }
  std::vector<std::string> places;
  const Json expanded = expand_presets(alone, origin).value_or(Json());
  for (const Json& route : expanded["route"].items()) {
    const std::string& secret = route["secret"].text();
    const std::string place = route["host"].text() + (!secret.empty() ? " with the secret `" + secret + "`"
                                                      : route["referred_by"].is_null() ? ""
                                                                                       : " if redirected");
    if (std::ranges::find(places, place) == places.end()) places.push_back(place);
  }
  return fmt::format("`{}` ({}), which reaches {}", name, about["summary"].text(), join(places, ", "));
}

/// `effective` with each preset as one statement, so that their many lines cannot bury one of the project's
/// own. Secrets stay as they are once merged.
Json abridged_document(Json effective, const Json& written, const Config& config, const Environment& host) {
  Origin origin{host, config.folder};
  for (const char* key : {"route", "env", "agent", "files", "preset"}) {
    effective.erase(key);
    if (!written[key].is_null()) effective.set(key, written[key]);
  }
  Json presets = Json::array();
  for (const std::string& name : written["use"].texts()) presets.push(describe_preset(name, written, origin));
  effective.members().emplace(effective.members().begin(), "use", std::move(presets));
  return effective;
}

/// Takes the rules and routes out of two documents, and proves that the later ones allow nothing more.
class NarrowingProof {
 public:
  [[nodiscard]] bool holds() const { return holds_; }
  [[nodiscard]] const std::vector<std::string>& witnesses() const { return witnesses_; }

  void take_routes(Json& before, Json& after) {
    if (before["route"] != after["route"]) {
      const auto old_routes = policy::parse_routes(before["route"]);
      const auto new_routes = policy::parse_routes(after["route"]);
      holds_ &= old_routes && new_routes && policy::keeps_settings(*old_routes, *new_routes);
      if (old_routes && new_routes)
        compare(policy::lower_routes(*old_routes), policy::lower_routes(*new_routes));
    }
    before.erase("route");
    after.erase("route");
    if (!before["mcp"].is_object() || !after["mcp"].is_object()) return;
    for (auto& [name, server] : after.find("mcp")->members()) {
      if (Json* earlier = before.find("mcp")->find(name)) take_routes(*earlier, server);
    }
  }

  /// With `more_rules`, a run adds `allow` rules of its own, so a `forbid` that stops nothing here still
  /// counts.
  void take_rules(Json& before, Json& after, bool more_rules) {
    Json old_policy = take_policy(before);
    Json new_policy = take_policy(after);
    if (old_policy == new_policy) return;
    compare(old_policy, new_policy);
    if (!more_rules || !holds_) return;
    for (Json* each : {&old_policy, &new_policy})
      each->find("rules")->push(Json::object({{"effect", "allow"}, {"tool", "*"}}));
    compare(old_policy, new_policy);
  }

 private:
  static Json take_policy(Json& document) {
    Json taken = Json::object({{"rules", Json::array()}});
    for (const char* key : {"rules", "organisation"}) {
      if (document[key].is_array()) taken.set(key, document[key]);
      document.erase(key);
    }
    return taken;
  }

  void compare(const Json& before, const Json& after) {
    const auto old_policy = policy::Policy::parse(before);
    const auto new_policy = policy::Policy::parse(after);
    const prover::Comparison result = old_policy && new_policy
                                          ? prover::compare(*old_policy, *new_policy)
                                          : prover::Comparison{.reason = "the trusted rules cannot be read"};
    if (result.verdict == prover::Verdict::narrowing) return;
    holds_ = false;
    witnesses_.push_back(result.witness
                             ? "for example: " + result.witness->describe()
                             : "the new rules could not be proven narrower: " + printable(result.reason));
  }

  bool holds_ = true;
  std::vector<std::string> witnesses_;
};

TrustReview review_change(const Json& approved, const Json& subject, const Config& config,
                          const Environment& host) {
  Json before = effective_document(approved, config, host);
  Json after = effective_document(subject, config, host);
  TrustReview review{Standing::changed,
                     describe_changes(abridged_document(before, approved["written"], config, host),
                                      abridged_document(after, config.written, config, host))};
  for (const auto& [path, digest] : subject["files"].members()) {
    if (const Json& old = approved["files"][path]; !old.is_null() && old != digest) {
      review.changes.insert(review.changes.begin(),
                            fmt::format("use {}, whose content has changed", printable(path)));
    }
  }
  if (config.tools->planner && !before["rules"].items().empty() && after["rules"].items().empty()) {
    review.changes.insert(review.changes.begin(), "take the planner's first policy without asking");
    return review;
  }
  NarrowingProof proof;
  proof.take_routes(before, after);
  proof.take_rules(before, after, config.tools->ready_provenance || config.tools->planner);
  // Which presets are used, and how, is compared as written: what they stand for depends on the machine.
  const auto same = [&](std::string_view key) { return approved["written"][key] == subject["written"][key]; };
  if (proof.holds() && before == after && approved["files"] == subject["files"] && same("use") &&
      same("preset")) {
    return {Standing::narrowed, {}, approved};
  }
  review.changes.insert(review.changes.end(), proof.witnesses().begin(), proof.witnesses().end());
  if (review.changes.empty()) review.changes.emplace_back("use its settings in another order or form");
  return review;
}

}  // namespace

Result<TrustReview> review_trust(const Config& config, const Environment& host) {
  const std::string path = trust_record_path(config.path, host);
  Json record = TRY(read_trust_record(path));
  const Json subject = TRY(trust_subject(config, host));
  if (record.is_null()) {
    const Json described =
        abridged_document(effective_document(subject, config, host), config.written, config, host);
    return TrustReview{Standing::unknown, describe_changes(Json::object(), described)};
  }
  // Compared as text: bytes that are not UTF-8 do not come back from the record as they went in.
  const std::string text = subject.canonical();
  if (record["approved"].canonical() == text) return TrustReview{Standing::trusted, {}};
  if (record["narrowed"] == Json(sha256_hex(text)))
    return TrustReview{Standing::narrowed, {}, record["approved"]};

  TrustReview review = review_change(record["approved"], subject, config, host);
  // Remembering the proof keeps the solver off later starts. The approved version stays the measure.
  if (review.standing == Standing::narrowed)
    TRY(write_file(path, record.set("narrowed", sha256_hex(text)).dump()));
  return review;
}

Result<Json> require_trust(const Config& config, const Environment& host) {
  TrustReview review = TRY(review_trust(config, host));
  if (review.standing == Standing::trusted) return Json();
  if (review.standing == Standing::narrowed) {
    auto approved =
        approved_authority(review.approved["written"], review.approved["policy"], config.folder, host);
    if (approved) return approved;
    return refuse("{} has changed, and its trusted version can no longer be read: {}. Run `cofferdam trust`",
                  printable(config.path), approved.error().message);
  }
  if (review.changes.size() > max_changes_in_refusal) {
    const std::size_t more = review.changes.size() - max_changes_in_refusal;
    review.changes.resize(max_changes_in_refusal);
    review.changes.push_back(fmt::format("and {} more", more));
  }
  return refuse("{} {}. Run `cofferdam trust` to review it and say yes.{}{}", printable(config.path),
                review.standing == Standing::unknown ? "is not trusted" : "has changed since it was trusted",
                review.changes.empty() ? "" : " A run would:\n  ", join(review.changes, "\n  "));
}

Status hold_to_approved(Config& config, const Json& approved) {
  if (approved.is_null()) return {};
  const auto measure = TRY(decode<ApprovedAuthority>(approved));
  NetworkSection network = *config.network;
  network.broker.approved_routes = TRY(policy::parse_routes(measure.routes));
  ToolsSection tools = *config.tools;
  tools.approved = TRY(policy::Policy::parse(measure.policy));
  for (ToolServer& server : tools.servers) {
    const auto known = measure.servers.find(server.name);
    if (known == measure.servers.end()) return refuse("[mcp.{}] was never trusted", server.name);
    server.approved = known->second;
  }
  config.network = std::make_shared<const NetworkSection>(std::move(network));
  config.tools = std::make_shared<const ToolsSection>(std::move(tools));
  config.approved = approved;
  return {};
}

Status grant_trust(const Config& config, const Environment& host) {
  TRY(host.state_folder("trust"));
  const Json subject = TRY(trust_subject(config, host));
  const Json record = Json::object({{"version", trust_version},
                                    {"path", config.path},
                                    {"time", format_time(now())},
                                    {"approved", subject}});
  return write_file(trust_record_path(config.path, host), record.dump());
}

Result<bool> withdraw_trust(const std::string& path, const Environment& host) {
  const std::string record = trust_record_path(path, host);
  if (unlink(record.c_str()) == 0) return true;
  if (errno == ENOENT) return false;
  return fail_errno("cannot remove {}", record);
}

Result<Config> choose_config(const std::optional<std::string>& given, const Environment& host) {
  if (given) return load_config(*given, host);
  const std::optional<std::string> found = find_config(host);
  if (!found) return read_config(Json::object(), host.directory, host);
  Config config = TRY(load_config(*found, host));
  TRY(hold_to_approved(config, TRY(require_trust(config, host))));
  return config;
}

}  // namespace cofferdam::config
