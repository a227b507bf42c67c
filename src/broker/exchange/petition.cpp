#include "broker/exchange/petition.hpp"

#include "base/text/text.hpp"
#include "broker/inspect/filter.hpp"
#include "broker/inspect/graphql.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

constexpr std::size_t max_described_body = std::size_t{1} << 20;
constexpr std::size_t max_described_name = 200;
/// After so many answers that changed the routes and still did not cover it, a request is refused.
constexpr int max_fruitless_answers = 2;

bool may_be_graphql(const Request& request) {
  return request.method == "POST" && request.target.query.empty() &&
         request.headers.media_type().ends_with("json");
}

/// The arguments of a `graphql.field` call for each top-level field; null if the body is no GraphQL.
Json graphql_calls_in(const Request& request, std::string_view body) {
  if (!may_be_graphql(request) || body.size() > max_described_body) return {};
  const Json document = parse_json(body).value_or(Json());
  const auto fields = top_level_fields(document["query"].text());
  if (!fields) return {};
  Json calls;
  for (const GraphqlField& field : *fields) {
    if (field.name.size() > max_described_name) return {};
    calls.push(
        Json::object({{"path", request.target.path}, {"operation", field.operation}, {"field", field.name}}));
  }
  return calls;
}

}  // namespace

const std::shared_ptr<const policy::RouteTable>& Petition::routes() {
  if (!pass_) return hub_.table;
  if (std::exchange(beneath_pass_, hub_.table) != hub_.table) {
    std::vector<policy::Route> all = hub_.table->routes();
    all.push_back(*pass_);
    auto table = policy::RouteTable::make(std::move(all));
    with_pass_ = table ? std::make_shared<policy::RouteTable>(*std::move(table)) : hub_.table;
  }
  return with_pass_;
}

bool Petition::may_ask() const {
  return hub_.questions != nullptr && !pass_ && fruitless_answers_ < max_fruitless_answers;
}

bool Petition::has_grounds(const Refusal& refusal, std::size_t held) const {
  if (refusal.code != "no_route" && refusal.code != "not_allowed") return false;
  if (hub_.stage != Stage::live || !account_.is_free_of_secrets()) return false;
  const std::uint64_t size = std::max<std::uint64_t>(request_.length.value_or(0), held);
  if (may_ask()) return size <= limits::judged_body;
  return may_be_graphql(request_) && request_.length && size <= max_described_body;
}

Judged<void> Petition::search_body(std::string_view body) const {
  if (!request_.has_body) return {};
  std::string copy(body);
  // The exchange searches a refused body again, and records what it finds.
  return make_leak_filter(hub_.vault, content_coding(request_.headers).value_or(std::nullopt), false,
                          [](const secrets::Match&) {})
      ->pass(copy, true);
}

Judged<void> Petition::pursue(Verdict& verdict, std::string_view body, Task& waiter) {
  if (!calls_) {
    if (auto clean = search_body(body); !clean) return clean;
    calls_ = graphql_calls_in(request_, body);
  }
  verdict.calls = *calls_;
  if (!may_ask()) return std::unexpected(*verdict.refusal);
  return await_answer(*verdict.refusal, waiter);
}

Judged<void> Petition::await_answer(const Refusal& refusal, Task& waiter) {
  const auto because = [&](std::string_view cause) {
    Refusal explained = refusal;
    explained.reason += fmt::format(", and {}", cause);
    return std::unexpected(std::move(explained));
  };
  if (!question_) question_ = hub_.questions->ask(account_.describe_denial(refusal), waiter);
  if (!question_) return because("too many questions are waiting");
  if (!question_->answered) return {};
  const std::shared_ptr<Questions::Question> answered = std::exchange(question_, nullptr);
  if (!answered->refusal.empty()) return because(answered->refusal);
  pass_ = hub_.questions->take_pass(*answered);
  if (!answered->is_for_one) ++fruitless_answers_;
  waiter.wake();
  return {};
}

}  // namespace cofferdam::broker
