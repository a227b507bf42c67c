#include "broker/inspect/judge.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "broker/inspect/git.hpp"
#include "broker/inspect/graphql.hpp"
#include "broker/inspect/graphql_scope.hpp"
#include "broker/inspect/judged_parts.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

namespace route_call = policy::route_call;

Verdict refusing(std::unexpected<Refusal> refusal) {
  return {.refusal = std::move(refusal).error()};
}

class RequestJudge {
 public:
  RequestJudge(const policy::RouteTable& table, const Request& request, BodySoFar body, bool tainted,
               std::optional<std::string>& mended)
      : table_(table),
        request_(request),
        body_(body),
        tainted_(tainted),
        mended_(mended),
        routes_(table.serving(request.destination)) {}

  [[nodiscard]] Verdict verdict() const {
    if (routes_.empty()) {
      return refusing(
          refused(403, "no_route", fmt::format("no route leads to {}", request_.destination.authority())));
    }
    if (const auto coding = content_coding(request_.headers); !coding) {
      return refusing(refused(415, "unknown_coding", coding.error().message));
    }
    if (request_.websocket) return plain_request();
    if (any_route([](const policy::Route& route) { return !route.git.empty(); })) {
      if (const auto git = recognise_git(request_.method, request_.target)) {
        if (auto stopped = stopped_by_forbid()) return *std::move(stopped);
        return git_request(*git);
      }
    }
    const bool is_graphql = request_.method == "POST" && request_.target.query.empty() &&
                            any_route([&](const policy::Route& route) {
                              return route.graphql && route.graphql->path == request_.target.path;
                            });
    if (!is_graphql) return plain_request();
    if (auto stopped = stopped_by_forbid()) return *std::move(stopped);
    return graphql_request();
  }

 private:
  template <class Test>
  [[nodiscard]] bool any_route(const Test& test) const {
    return std::ranges::any_of(routes_, [&](const policy::Route* route) { return test(*route); });
  }

  /// A verdict with no route is not yet a refusal.
  [[nodiscard]] Verdict decide(std::string_view tool, std::vector<Json> calls) const {
    policy::RouteDecision decision = table_.decide(request_.destination, tool, std::move(calls), tainted_);
    Verdict verdict{.route = decision.route, .rule = std::move(decision.rule)};
    if (!decision.reason.empty()) verdict.refusal = Refusal{403, "forbidden", std::move(decision.reason)};
    return verdict;
  }

  /// As `decide`, and names the call that matters for the ledger and for the reason.
  [[nodiscard]] Verdict decide_each(std::string_view tool, const std::vector<Json>& calls) const {
    Verdict verdict = decide(tool, calls);
    const auto named =
        verdict.route != nullptr ? calls.end() : std::ranges::find_if(calls, [&](const Json& call) {
          return decide(tool, {call}).route == nullptr;
        });
    verdict.call =
        Json::object({{"tool", tool}, {"arguments", named != calls.end() ? *named : calls.front()}});
    return verdict;
  }

  /// Either more is needed, or there is too much.
  [[nodiscard]] std::optional<Verdict> wait_for_body() const {
    if (std::max<std::uint64_t>(request_.length.value_or(0), body_.bytes.size()) > limits::judged_body) {
      return refusing(judged_body_too_large());
    }
    return body_.complete ? std::nullopt : std::optional(Verdict());
  }

  [[nodiscard]] Judged<void> add_inspected(const policy::Inspection& needed, Json& arguments) const {
    const auto add = [&](std::string_view name, Judged<Json> value) -> Judged<void> {
      if (!value) return std::unexpected(std::move(value).error());
      arguments.set(name, *std::move(value));
      return {};
    };
    Judged<void> added;
    if (needed.params && request_.target.query.contains(';')) {
      return refused(403, "ambiguous_request",
                     "a rule looks at the query, in which servers read `;` differently");
    }
    if (needed.params) added = add("params", named_values(query_parameters(request_.target.query), false));
    if (added && needed.headers) added = add("headers", named_values(request_.headers.fields, true));
    if (added && needed.body && !body_.bytes.empty())
      added = add("body", read_json_body(request_, body_.bytes, mended_));
    if (Json* body = arguments.find("body")) pass_over_own_numbers(*body);
    return added;
  }

  /// A field that names the very resource that the request goes to is judged as if it were absent.
  void pass_over_own_numbers(Json& body) const {
    for (const policy::Route* route : routes_) {
      const auto& resource = route->numbered;
      if (!resource || request_.node_ids == nullptr ||
          !request_.target.path.starts_with(resource->path + "/"))
        continue;
      for (const std::string& field : resource->fields) {
        if (request_.node_ids->has(request_.destination.authority(), resource->path, body[field].dump()))
          body.erase(field);
      }
    }
  }

  [[nodiscard]] Verdict plain_request() const {
    std::vector<Json> calls;
    Json& arguments =
        calls.emplace_back(policy::request_arguments(request_.method, request_.target, request_.websocket));
    if (const auto& referral = request_.referral) {
      arguments.set("referrer", referral->referrer);
      if (referral->page_secret) arguments.set("page_secret", *referral->page_secret);
    }
    const policy::Inspection needed = table_.inspection(request_.destination, arguments);
    if (auto waiting = needed.body ? wait_for_body() : std::nullopt) return *std::move(waiting);
    if (auto added = add_inspected(needed, arguments); !added) return {.refusal = std::move(added).error()};
    Verdict verdict = decide(route_call::request, std::move(calls));
    verdict.writes = request_.websocket || !policy::is_reading_method(request_.method);
    if (verdict.route == nullptr && !verdict.refusal) verdict.refusal = why_not(needed).error();
    return verdict;
  }

  [[nodiscard]] std::unexpected<Refusal> why_not(const policy::Inspection& needed) const {
    const std::string line = printable(request_.method + ' ' + request_.target.text(), 300);
    const std::string host = request_.destination.authority();
    if (request_.websocket && any_route([](const policy::Route& route) { return !route.websocket; })) {
      return refused(426, "websocket_off",
                     fmt::format("the route to {} takes no WebSocket; use plain requests", host));
    }
    if (request_.target.has_encoded_slash &&
        !any_route([](const policy::Route& route) { return route.encoded_slashes; })) {
      return refused(403, "bad_target", "the path holds an encoded slash", "encoded_slashes = true");
    }
    if (needed.params || needed.headers || needed.body) {
      return refused(403, "condition_failed",
                     fmt::format("{} does not meet the conditions of the route to {}", line, host));
    }
    if (tainted_ && table_.allows(request_.destination, request_.method, request_.target.text())) {
      return refused(403, "tainted",
                     fmt::format("the route to {} closed when the run read untrusted content", host));
    }
    const bool only_follows =
        !any_route([](const policy::Route& route) { return route.referred_by.empty(); });
    const std::string note = only_follows ? fmt::format("; it serves only addresses that {} has handed out",
                                                        join(routes_.front()->referred_by, " or "))
                                          : "";
    return refused(403, "not_allowed", fmt::format("no route to {} allows {}{}", host, line, note),
                   fmt::format("allow = [{}]", Json(line).dump()));
  }

  /// A `deny` or `forbid` also holds for what a git or GraphQL table grants. The verdict is a refusal, or
  /// waits for a body that a rule looks at.
  [[nodiscard]] std::optional<Verdict> stopped_by_forbid() const {
    if (!any_route([](const policy::Route& route) {
          return std::ranges::any_of(route.rules, &policy::RequestRule::forbids);
        })) {
      return std::nullopt;
    }
    Json arguments = policy::request_arguments(request_.method, request_.target, false);
    const policy::Inspection needed = table_.inspection(request_.destination, arguments);
    if (auto waiting = needed.body ? wait_for_body() : std::nullopt) return waiting;
    if (auto added = add_inspected(needed, arguments); !added)
      return refusing(std::unexpected(added.error()));
    Verdict verdict = decide(route_call::request, {arguments});
    // These two only keep `allow` patterns off the paths that the tables judge.
    const bool is_reserved = verdict.rule == "deny git" || verdict.rule == "deny graphql";
    if (!verdict.refusal || is_reserved) return std::nullopt;
    return verdict;
  }

  [[nodiscard]] Verdict git_request(const GitRequest& git) const {
    if (git.step == GitRequest::Step::push) return git_push(git.repository);
    const bool for_push = git.step == GitRequest::Step::list_for_push;
    Json call = Json::object({{"repository", git.repository}});
    if (for_push) call.set("action", "advertise");
    Verdict verdict = decide_each(for_push ? route_call::push : route_call::fetch, {call});
    if (!for_push) {
      // A fetch is also a plain request, which `allow` may grant.
      Verdict plain = plain_request();
      if (plain.route == nullptr && !plain.refusal) return plain;
      if ((plain.route != nullptr && verdict.route == nullptr) ||
          (plain.refusal && plain.refusal->code == "forbidden"))
        return plain;
    }
    if (verdict.route != nullptr) return verdict;
    const std::string name = printable(git.repository, 200);
    Refusal refusal{
        403, "not_allowed", fmt::format("no route allows {} {}", for_push ? "a push to" : "a fetch of", name),
        fmt::format("git = {{ repository = \"{}\"{} }}", name, for_push ? ", push = [\"agent/*\"]" : "")};
    refusal.content_type = "text/plain";
    refusal.body = fmt::format("cofferdam: {}\n", refusal.reason);
    verdict.refusal = std::move(refusal);
    return verdict;
  }

  [[nodiscard]] Verdict git_push(const std::string& repository) const {
    const auto parsed = parse_push_commands(body_.bytes);
    if (request_.headers.count("content-encoding") > 0)
      return refusing(refused(403, "bad_git", "a push may not be compressed again"));
    if (!parsed) return refusing(refused(403, "bad_git", parsed.error().message));
    const bool is_empty = !*parsed || (*parsed)->updates.empty();
    if (is_empty && !body_.complete && (!*parsed || body_.bytes == "0000")) return {};
    if (is_empty && body_.bytes != "0000")
      return refusing(refused(403, "bad_git", "the push has no complete commands"));

    const PushCommands& commands = **parsed;
    std::vector<Json> calls;
    calls.reserve(commands.updates.size());
    for (const RefUpdate& update : commands.updates) {
      calls.push_back(
          Json::object({{"repository", repository}, {"ref", update.ref}, {"action", update.action}}));
    }
    if (is_empty) calls.push_back(Json::object({{"repository", repository}, {"action", "advertise"}}));
    Verdict verdict = decide_each(route_call::push, calls);
    verdict.writes = !is_empty;
    if (verdict.route != nullptr) return verdict;

    const Json& call = verdict.call["arguments"];
    const bool deletes = call["action"].text() == "delete";
    Refusal refusal{403, "not_allowed",
                    fmt::format("no route allows {} {} in {}", deletes ? "deleting" : "a push to",
                                call["ref"].text(), printable(repository, 200)),
                    deletes ? "delete = true" : fmt::format("push = [{}]", call["ref"].dump())};
    if (commands.wants_report) {
      // Git shows the reason only if it comes as a server's own report.
      refusal.status = 200;
      refusal.content_type = "application/x-git-receive-pack-result";
      refusal.body = reject_push(commands, "cofferdam: " + refusal.reason);
    }
    verdict.refusal = std::move(refusal);
    return verdict;
  }

  [[nodiscard]] Verdict graphql_request() const {
    if (auto waiting = wait_for_body()) return *std::move(waiting);
    auto body = read_json_body(request_, body_.bytes, mended_);
    if (!body) return {.refusal = std::move(body).error()};
    // A batch, or the id of a stored query, would run something that is not in `query`.
    const bool is_plain =
        (*body)["query"].is_string() && std::ranges::all_of(body->members(), [](const Json::Member& member) {
          return member.first == "query" || member.first == "variables" || member.first == "operationName";
        });
    if (!is_plain) {
      return refusing(
          refused(403, "bad_graphql",
                  "the body must be one object with only `query`, `variables` and `operationName`"));
    }
    const auto document = parse_graphql((*body)["query"].text());
    const auto fields = document ? top_level_fields(*document) : Failure(document.error());
    if (!fields)
      return refusing(
          refused(403, "bad_graphql", "the GraphQL document is refused: " + fields.error().message));

    std::vector<Json> calls;
    for (const GraphqlField& field : *fields) {
      calls.push_back(Json::object(
          {{"path", request_.target.path}, {"operation", field.operation}, {"field", field.name}}));
    }
    Verdict verdict = decide_each(route_call::field, calls);
    if (verdict.route == nullptr) {
      if (auto scoped = scoped_graphql(*document, (*body)["variables"], calls)) verdict = *std::move(scoped);
    }
    verdict.writes =
        std::ranges::any_of(*fields, [](const GraphqlField& field) { return field.operation != "query"; });
    if (verdict.route != nullptr || verdict.refusal) return verdict;
    const std::string& operation = verdict.call["arguments"]["operation"].text();
    const std::string field = printable(verdict.call["arguments"]["field"].text(), 200);
    verdict.refusal =
        Refusal{403, "not_allowed", fmt::format("no route allows the GraphQL {} `{}`", operation, field),
                fmt::format("graphql = {{ {} = [\"{}\"] }}", operation, field)};
    return verdict;
  }

  /// Tries the routes that have scopes, if there are any. Its refusal has no hint: the same field on a route
  /// without scopes would reach all that the credential can.
  [[nodiscard]] std::optional<Verdict> scoped_graphql(const GraphqlDocument& document, const Json& variables,
                                                      std::vector<Json> calls) const {
    std::optional<Verdict> first;
    for (const policy::Route* route : routes_) {
      const auto& grant = route->graphql;
      if (!grant || !grant->scopes || grant->path != request_.target.path) continue;
      for (Json& call : calls) call.set("scopes", grant->scopes->label);
      Verdict verdict = decide_each(route_call::field, calls);
      const Json& named = verdict.call["arguments"];
      const auto places = verdict.route != nullptr
                              ? keep_to_scopes(document, variables, *grant->scopes, request_.node_ids)
                              : refuse("no route allows the {} `{}`", named["operation"].text(),
                                       printable(named["field"].text(), 200));
      if (places) {
        verdict.id_places = *places;
        return verdict;
      }
      if (first) continue;
      first = Verdict{.refusal = Refusal{403, "out_of_scope",
                                         "the GraphQL request is refused: " + places.error().message},
                      .call = std::move(verdict.call)};
    }
    return first;
  }

  const policy::RouteTable& table_;
  const Request& request_;
  BodySoFar body_;
  bool tainted_;
  std::optional<std::string>& mended_;
  std::vector<const policy::Route*> routes_;
};

}  // namespace

Verdict judge(const policy::RouteTable& table, const Request& request, BodySoFar body, bool tainted) {
  std::optional<std::string> mended;
  Verdict verdict = RequestJudge(table, request, body, tainted, mended).verdict();
  verdict.mended_body = std::move(mended);
  return verdict;
}

Result<std::optional<secrets::Coding>> content_coding(const net::HttpHeaders& headers) {
  std::optional<secrets::Coding> coding;
  for (const auto& [name, value] : headers.fields) {
    if (!is_header(name, "content-encoding")) continue;
    for (const std::string_view item : split(value, ',')) {
      const std::string token = lower(trim(item));
      // S3's "aws-chunked" frames the data and leaves it readable.
      if (token.empty() || token == "identity" || token == "aws-chunked") continue;
      const auto known = secrets::parse_coding(token);
      if (!known || coding)
        return bad_input("the content coding \"{}\" cannot be inspected", printable(value, 80));
      coding = known;
    }
  }
  return coding;
}

}  // namespace cofferdam::broker
