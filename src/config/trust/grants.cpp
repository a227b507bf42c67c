#include "config/trust/grants.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <string_view>

#include "base/text/text.hpp"
#include "policy/authoring/tools.hpp"

namespace cofferdam::config {
namespace {

/// One thing that a config says.
struct Statement {
  enum class Sense { grants, limits, other };

  Sense sense;
  std::string words;
  std::string detail;  ///< What tells two statements with the same words apart.

  [[nodiscard]] std::string identity() const { return words + '\n' + detail; }
};

struct Wording {
  std::string_view key;
  Statement::Sense sense;
  std::string_view words;  ///< "{}" is the value, or one item of it.
};

constexpr auto wordings = [] {
  using enum Statement::Sense;
  return std::to_array<Wording>({
      {"use", grants, "use the preset {}"},
      {"files.read", grants, "read {}"},
      {"files.programs", grants, "read and run {}"},
      {"files.cache", grants, "read the cache {}"},
      {"agent.share", grants, "read {}"},
      {"agent.settings", grants, "start with your own settings from {}, less logins"},
      {"files.write", grants, "write to {}, at once and with no review"},
      {"files.hide", limits, "hide {}"},
      {"files.protect", limits, "hold changes to {} for review"},
      {"env.pass", grants, "see your variable {}"},
      {"limits.time", limits, "stop after {}"},
      {"limits.memory", limits, "use at most {} of memory"},
      {"limits.processes", limits, "run at most {} processes"},
      {"limits.cpus", limits, "use at most {} processors"},
      {"limits.disk", limits, "write at most {} to your disk"},
      {"sandbox.image", grants, "fetch the image {} with your registry logins, and run in it"},
      {"sandbox.backend", limits, "run under the back end {}"},
      {"sandbox.mount", grants, "have this mounted: {}"},
      {"limits.tokens", limits, "spend at most {} tokens"},
      {"network.publish", grants, "offer its port {} on your machine"},
      {"network.upstream_ca", grants, "trust the certificate authority in {} for every upstream"},
      {"network.proxy", grants, "send its traffic through the proxy {}"},
      {"engine.inside", grants, "start containers, with its own routes and limits: {}"},
      {"engine.images", grants, "pull the image {}, with your logins, and read it"},
      {"workspace.name", other, "keep its home between runs, as {}"},
      {"policy.reads", grants, "take the tools {} for reads, which the ready policy allows"},
      {"policy.annotated", grants, "believe the tools {} when they say that they only read"},
      {"policy.writes", limits, "take the tools {} for writes"},
      {"approvals.command", grants, "run this on your machine, outside the sandbox, to approve calls: {}"},
      {"planner.command", grants, "run this on your machine, outside the sandbox, to write policy: {}"},
      {"planner.key_env", grants, "send your variable {} to the planner's address"},
      {"alert", grants, "send alerts, or run a command on your machine for them, as this says: {}"},
      {"gate.require_drill", limits, "start only after a passed drill: {}"},
      {"gate.witness", grants, "ask each route's server to fetch from the witness {}"},
      {"gate.witness_control", grants, "connect to {} from your machine, to ask the witness"},
      {"gate.accept", grants, "start although the credential {} is in reach"},
  });
}();

std::string as_words(const Json& value) {
  return value.is_string() ? value.text() : value.dump();
}

class StatementList {
 public:
  explicit StatementList(const Json& document) { add_sandbox(document); }

  std::vector<Statement> statements;

 private:
  using enum Statement::Sense;

  void add(Statement::Sense sense, std::string_view words, const Json& detail = {}) {
    statements.push_back({sense, scope_ + printable(words), detail.canonical()});
  }

  void add_sandbox(const Json& document) {
    for (const auto& [key, value] : document.members()) {
      if (key == "secrets") {
        for (const auto& [name, secret] : value.members()) add_secret(name, secret);
      } else if (key == "route") {
        for (const Json& route : value.items()) add_route(route);
      } else if (key == "rules") {
        for (const Json& rule : value.items()) add_rule(rule);
      } else if (key == "mcp") {
        for (const auto& [name, server] : value.members()) add_server(name, server);
      } else {
        add_setting(key, value);
      }
    }
  }

  /// An `ask` limits an `allow`, and grants what no other rule does.
  void add_rule(const Json& rule) {
    const Statement::Sense unless_allow = rule["effect"] == "ask" ? other : limits;
    add(rule["effect"] == "allow" ? grants : unless_allow, policy::describe_rule(rule), rule);
  }

  void add_server(const std::string& name, const Json& server) {
    scope_ = fmt::format("the tool server `{}`: ", printable(name));
    add_sandbox(server);
    scope_.clear();
  }

  void add_setting(const std::string& key, const Json& value) {
    const auto* const wording = std::ranges::find(wordings, key, &Wording::key);
    if (wording != wordings.end()) {
      const Json items = value.is_array() && !key.ends_with(".command") ? value : Json::array({value});
      for (const Json& item : items.items())
        add(wording->sense, replace_all(wording->words, "{}", as_words(item)));
    } else if (key == "agent.files") {
      for (const auto& [path, content] : value.members())
        add(other, "start with its own settings in " + path, content);
    } else if (key == "agent.signing") {
      add(grants,
          fmt::format("have any commit{} signed with your key {}", value["tags"].is_true() ? " or tag" : "",
                      value["key"].text()),
          value);
    } else if (key == "network.connect_to") {
      for (const auto& [from, to] : value.members())
        add(grants, fmt::format("send what is meant for {} to {}", from, as_words(to)));
    } else if (key == "files.live" && value.is_true()) {
      add(grants, "change the project's files at once, with no staging");
    } else if (key == "network.ask" && value.is_true()) {
      add(grants, "hold a request that no route covers, and ask the approver");
    } else if (key == "agent.git_identity" && value.is_true()) {
      add(grants, "see your name and e-mail address for git");
    } else if (value.is_object()) {
      for (const auto& [name, member] : value.members()) add_setting(key + "." + name, member);
    } else if (key.starts_with("env.set.")) {
      add(other,
          fmt::format("start with {}={}", key.substr(std::string_view("env.set.").size()), as_words(value)));
    } else {
      add(other, fmt::format("{} = {}", key, value.dump()));
    }
  }

  void add_secret(const std::string& name, const Json& secret) {
    const std::string& from = secret["from"].text();
    const std::string where = from.substr(from.find(':') + 1);
    std::string words = fmt::format("take the secret `{}` from ", name);
    if (from.starts_with("command:")) {
      words += "this command, run on your machine outside the sandbox: " + where;
    } else {
      words += (from.starts_with("env:") ? "your variable " : "your file ") + where;
    }
    add(grants, words, secret);
    if (secret["revoke"].is_string()) {
      add(grants,
          fmt::format(
              "on `secret revoke`, give `{}` to this command, run on your machine, and send it to {}: {}",
              name, secret["check"].text(), secret["revoke"].text()));
    }
    if (const Json& url = secret["oauth"]["token_url"]; url.is_string()) {
      add(grants, fmt::format("send the refresh token of `{}` to {}, and write new tokens into that file",
                              name, url.text()));
    }
    if (const std::string login = secret["login"].dump();
        login.contains("{source:") || login.contains("{jwt:")) {
      add(grants, fmt::format("copy fields of the source of `{}` into the sandbox: {}", name,
                              join(copied_fields(secret["login"]), ", ")));
    }
  }

  static std::vector<std::string> copied_fields(const Json& shape) {
    std::vector<std::string> fields;
    const std::string text = shape.dump();
    for (const std::string_view piece : split(text, '"')) {
      if (!piece.starts_with("{source:") && !piece.starts_with("{jwt:")) continue;
      fields.emplace_back(piece.substr(piece.find(':') + 1, piece.size() - piece.find(':') - 2));
    }
    return fields;
  }

  void add_route(const Json& route) {
    const std::string scheme = route["scheme"].is_string() ? route["scheme"].text() : "https";
    const bool usual_port = route["port"].is_null() || route["port"] == Json(scheme == "http" ? 80 : 443);
    const std::string place =
        fmt::format("{}://{}{}", scheme, route["host"].text(), usual_port ? "" : ":" + route["port"].dump());
    std::string with =
        route["secret"].is_null() ? "" : fmt::format(", with the secret `{}`", route["secret"].text());
    if (const Json& from = route["referred_by"]; !from.is_null())
      with += ", only at addresses handed out by " +
              (from.is_string() ? from.text() : join(from.texts(), " or "));
    if (scheme == "tcp") add(grants, fmt::format("send anything to {}, uninspected", place));
    for (const auto& [key, value] : route.members()) {
      const Json items = value.is_array() ? value : Json::array({value});
      for (const Json& item : items.items()) add_route_item(key, item, place, with);
    }
  }

  void add_route_item(const std::string& key, const Json& item, const std::string& place,
                      const std::string& with) {
    if (key == "host" || key == "port" || key == "scheme" || key == "secret" || key == "name" ||
        key == "referred_by")
      return;
    if (key == "allow") {
      add(grants, fmt::format("send {} to {}{}", item.text(), place, with));
    } else if (key == "deny") {
      add(limits, fmt::format("never send {} to {}", item.text(), place));
    } else if (key == "rules") {
      const bool forbids = item["effect"] == "forbid";
      add(forbids ? limits : grants,
          fmt::format("{} {} to {}{}, on a condition", forbids ? "refuse" : "send", item["request"].text(),
                      place, forbids ? "" : with),
          item);
    } else if (key == "git") {
      const std::string branches =
          item["push"].is_string() ? item["push"].text() : join(item["push"].texts(), ", ");
      add(grants,
          fmt::format("fetch {} from {}{}{}{}", item["repository"].text(), place,
                      branches.empty() ? "" : " and push " + branches,
                      item["delete"].is_true() ? " and delete them" : "", with),
          item);
    } else if (key == "graphql") {
      Json fields = item;
      fields.erase("scopes");
      add(grants,
          fmt::format("send GraphQL to {}{}{}: {}", place, with,
                      item["scopes"].is_null() ? "" : ", within its scopes", fields.dump()),
          item["scopes"]);
    } else {
      const bool is_limit = key.starts_with("max_") || key == "rate" ||
                            (key == "untainted" && item.is_true()) || (key == "websocket" && !item.is_true());
      add(is_limit ? limits : other, fmt::format("for {}: {} = {}", place, key, item.dump()));
    }
  }

  std::string scope_;
};

std::vector<Statement> missing_from(const StatementList& list, const StatementList& other) {
  std::set<std::string> seen;
  for (const Statement& statement : other.statements) seen.insert(statement.identity());
  std::vector<Statement> missing;
  for (const Statement& statement : list.statements) {
    if (seen.insert(statement.identity()).second) missing.push_back(statement);
  }
  return missing;
}

}  // namespace

std::vector<std::string> describe_changes(const Json& before, const Json& after) {
  using enum Statement::Sense;
  const StatementList old_list(before);
  const StatementList new_list(after);
  const std::vector<Statement> added = missing_from(new_list, old_list);
  const std::vector<Statement> dropped = missing_from(old_list, new_list);
  std::vector<std::string> lines;
  const auto list = [&](const std::vector<Statement>& statements, Statement::Sense sense,
                        std::string_view lead) {
    for (const Statement& statement : statements) {
      if (statement.sense == sense) lines.push_back(std::string(lead) + statement.words);
    }
  };
  list(added, grants, "");
  list(dropped, limits, "no longer: ");
  list(added, other, "");
  list(dropped, other, "no longer: ");
  // What only takes away is left out, unless it is all that there is to say.
  if (lines.empty()) {
    list(added, limits, "");
    list(dropped, grants, "no longer: ");
  }
  return lines;
}

}  // namespace cofferdam::config
