#include "policy/routes/graphql_scopes.hpp"

#include "base/json/fields.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::policy {
namespace {

class ScopesReader {
 public:
  explicit ScopesReader(const Json& table) : table_(table) {}

  Result<GraphqlScopes> read() {
    if (!table_.is_object())
      return bad_value(table_, "`scopes` in [route.graphql] must be a table of tables");
    for (const auto& [name, scope] : table_.members()) TRY(read_scope(name, scope));
    scopes_.label = sha256_hex(table_.canonical()).substr(0, 32);
    return std::move(scopes_);
  }

 private:
  Status read_scope(const std::string& name, const Json& table) {
    const std::string title = fmt::format("[route.graphql.scopes.{}]", printable(name, 80));
    Fields fields(table, title);
    const std::vector<std::string> values = fields.texts("fields");
    const std::vector<Json::Member>& links = fields.entries("links");
    TRY(fields.finish());
    GraphqlScope& scope = scopes_.by_name[name];
    scope.fields.insert(values.begin(), values.end());
    for (const auto& [field, link] : links)
      scope.links[field] = TRY(read_link(link, fmt::format("`{}` in {}", printable(field, 80), title)));
    return {};
  }

  Result<GraphqlLink> read_link(const Json& written, std::string title) {
    if (written.is_string()) return GraphqlLink{.to = TRY(scope_name(written))};
    Fields fields(written, std::move(title));
    fields.required_text("to");
    const Json& args = fields.value("args");
    const std::vector<Json::Member>& ids = fields.entries("ids");
    TRY(fields.finish());
    GraphqlLink link{.to = TRY(scope_name(written["to"]))};
    for (const auto& [path, scope] : ids) {
      link.ids[path] = TRY(scope_name(scope));
      scopes_.by_name[scope.text()].is_named_by_id = true;
    }
    if (!args.is_null()) {
      link.args = TRY(Policy::from_rules(
          {Json::object({{"effect", "allow"}, {"tool", graphql_link_tool}, {"args", args}})}));
    }
    return link;
  }

  [[nodiscard]] Result<std::string> scope_name(const Json& name) const {
    if (name.is_string() && table_.find(name.text()) != nullptr) return name.text();
    std::vector<std::string> names;
    for (const auto& [known, scope] : table_.members()) names.push_back(known);
    return bad_value(name, "there is no GraphQL scope {}{}", printable(name.dump(), 80),
                     did_you_mean(name.text(), names));
  }

  const Json& table_;
  GraphqlScopes scopes_;
};

}  // namespace

Result<std::shared_ptr<const GraphqlScopes>> read_graphql_scopes(const Json& table) {
  return std::make_shared<const GraphqlScopes>(TRY(ScopesReader(table).read()));
}

}  // namespace cofferdam::policy
