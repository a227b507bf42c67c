// The input is the body of a GraphQL request, with the `data` of its response. It is judged as it will be
// sent, and keeps to the scopes.

#include "base/json/document.hpp"
#include "broker/inspect/graphql_scope.hpp"
#include "broker/inspect/judged_parts.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {
namespace {

constexpr const char* fuzzed_scopes = R"(
query.links.repository = { to = "repository", args = { owner = "acme" } }
repository = { fields = ["name"], links.issues = "issue" }
issue.fields = ["id", "title"]
mutation.links.addComment = { to = "nothing", ids."input.subjectId" = "issue" }
nothing = {}
)";

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto scopes = must(policy::read_graphql_scopes(must(parse_toml(fuzzed_scopes))));
  const std::string_view text = as_text(data, size);
  std::optional<std::string> mended;
  const auto body =
      broker::read_json_body({.headers = {{{"Content-Type", "application/json"}}}}, text, mended);
  if (!body) return 0;
  require(!mended || (mended->size() == size && must(parse_json(*mended, {.max_depth = 128})) == *body),
          "what is sent is what was judged");

  const auto document = broker::parse_graphql((*body)["query"].text());
  if (!document) return 0;
  broker::NodeIds known;
  const auto places = broker::keep_to_scopes(*document, (*body)["variables"], *scopes, &known);
  if (!places) return 0;
  for (const broker::GraphqlField& field :
       broker::top_level_fields(*document).value_or(std::vector<broker::GraphqlField>())) {
    require(field.name == "repository" || field.name == "addComment" || field.name == "__typename",
            "only what is listed is selected");
    require(field.name != "repository" || text.contains("acme") || text.contains("\\u"),
            "the owner is the route's");
  }
  if (*places) broker::remember_ids(**places, *body, known);
  require(known.empty() || (*body)["query"].text().contains("issues"),
          "ids come only from where the scopes have them");
  return 0;
}

}  // namespace cofferdam::fuzz
