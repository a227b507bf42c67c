#include "broker/inspect/graphql_scope.hpp"

#include <algorithm>

#include "base/text/text.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

using policy::GraphqlLink;
using policy::GraphqlScope;

/// A list and its items share a scope, so the fields of Relay's connections need not be listed.
bool is_paging_value(std::string_view field) {
  return field == "totalCount" || field == "cursor" || field == "hasNextPage" || field == "hasPreviousPage" ||
         field == "startCursor" || field == "endCursor";
}

bool is_paging_link(std::string_view field) {
  return field == "nodes" || field == "edges" || field == "node" || field == "pageInfo";
}

class ScopeWalk {
 public:
  ScopeWalk(const GraphqlDocument& document, const Json& variables, const policy::GraphqlScopes& scopes,
            const NodeIds* known)
      : document_(document), operation_(document.operations.front()), scopes_(scopes), known_(known) {
    for (const auto& [name, value] : variables.members()) variables_.emplace(name, &value);
  }

  Result<std::shared_ptr<const IdPlaces>> run() {
    const auto root = scopes_.by_name.find(operation_.type);
    if (root == scopes_.by_name.end()) return refuse("the route takes no {}", operation_.type);
    auto places = std::make_shared<IdPlaces>();
    places->label = scopes_.label;
    TRY(walk(operation_.selections, *root, places->data, 1));
    if (!shows_ids_) places.reset();
    return places;
  }

 private:
  using NamedScope = std::pair<const std::string, GraphqlScope>;

  /// Fragments can be spread into each other so that a short document stands for a vast one.
  Status walk(const std::vector<GraphqlSelection>& selections, const NamedScope& scope, ResponseShape& shape,
              std::size_t depth) {
    if (depth > limits::graphql_depth) return refuse("it is nested more than {} deep", limits::graphql_depth);
    for (const GraphqlSelection& selection : selections) {
      if (++visited_ > limits::graphql_selections)
        return refuse("it selects more than {} fields", limits::graphql_selections);
      if (selection.kind == GraphqlSelection::Kind::field) {
        path_.emplace_back(selection.name);
        TRY(visit(selection, scope, shape, depth));
        path_.pop_back();
      } else if (selection.kind == GraphqlSelection::Kind::inline_fragment) {
        TRY(walk(selection.selections, scope, shape, depth + 1));
      } else {
        const auto fragment = document_.fragments.find(selection.name);
        if (fragment == document_.fragments.end())
          return refuse("there is no fragment {}", printable(selection.name, 80));
        TRY(walk(fragment->second, scope, shape, depth + 1));
      }
    }
    return {};
  }

  Status visit(const GraphqlSelection& field, const NamedScope& named, ResponseShape& parent,
               std::size_t depth) {
    std::unique_ptr<ResponseShape>& shape = parent.members[std::string(field.key)];
    if (!shape) shape = std::make_unique<ResponseShape>(ResponseShape{.field = std::string(field.name)});
    // Under two type conditions that is valid, and one field's value could pass for the other's id.
    if (shape->field != field.name) return refuse("`{}` stands for two fields", printable(field.key, 80));

    const auto& [name, scope] = named;
    const bool is_paging = path_.size() > 1 && field.arguments.empty();
    if (field.selections.empty()) {
      if (field.name != "__typename" && !scope.fields.contains(field.name) &&
          !(is_paging && is_paging_value(field.name)))
        return not_listed();
      if (field.name == "id" && scope.is_named_by_id) {
        shape->id_of = name;
        shows_ids_ = true;
      }
      return {};
    }
    const auto link = scope.links.find(field.name);
    if (link == scope.links.end()) {
      if (!is_paging || !is_paging_link(field.name)) return not_listed();
      return walk(field.selections, named, *shape, depth + 1);
    }
    TRY(check_arguments(field, link->second));
    return walk(field.selections, *scopes_.by_name.find(link->second.to), *shape, depth + 1);
  }

  [[nodiscard]] std::string place() const { return printable(join(path_, "."), 300); }
  [[nodiscard]] Failure not_listed() const { return refuse("the route does not list `{}`", place()); }

  Status check_arguments(const GraphqlSelection& field, const GraphqlLink& link) {
    if (!link.args && link.ids.empty()) return {};
    const Json arguments = TRY(resolve_members(field.arguments));
    if (link.args) {
      const policy::Decision decision = policy::decide(*link.args, policy::graphql_link_tool, arguments);
      if (decision.effect != policy::Effect::allow) {
        // The decision's own words open with the rule's name, which means nothing here.
        const std::size_t cause = decision.reason.find('`');
        return refuse("the route does not take these arguments of `{}`: {}", place(),
                      printable(decision.reason.substr(cause == std::string::npos ? 0 : cause), 400));
      }
    }
    for (const auto& [path, scope] : link.ids) {
      const Json* value = &arguments;
      for (const std::string_view step : split(path, '.')) {
        if (!value->is_object() && !value->is_null())
          return refuse("`{}` of `{}` does not lie in an object", path, place());
        value = &(*value)[step];
      }
      if (!value->is_null() && !are_known(*value, scope)) {
        return refuse("`{}` of `{}` is not an id that this run has read as `{}`; look it up first", path,
                      place(), scope);
      }
    }
    return {};
  }

  [[nodiscard]] bool are_known(const Json& ids, const std::string& scope) const {
    const auto is_known = [&](const Json& id) {
      return id.is_string() && known_ != nullptr && known_->has(scopes_.label, scope, id.text());
    };
    return ids.is_array() ? std::ranges::all_of(ids.items(), is_known) : is_known(ids);
  }

  /// A member whose variable has no value is left out, as a server leaves it out.
  Result<Json> resolve_members(const std::vector<GraphqlValue>& members) {
    Json object = Json::object();
    for (const GraphqlValue& member : members) {
      const bool is_unset = member.kind == GraphqlValue::Kind::variable &&
                            !variables_.contains(member.text) && !operation_.defaults.contains(member.text);
      if (!is_unset) object.members().emplace_back(member.name, TRY(resolve(member)));
    }
    return object;
  }

  Result<Json> resolve(const GraphqlValue& value) {
    TRY(spend(value.text.size() + value.name.size() + sizeof(Json)));
    if (value.kind == GraphqlValue::Kind::object) return resolve_members(value.items);
    if (value.kind == GraphqlValue::Kind::list) {
      Json list = Json::array();
      for (const GraphqlValue& item : value.items) list.push(TRY(resolve(item)));
      return list;
    }
    if (value.kind == GraphqlValue::Kind::scalar) return read_scalar(value.text);
    if (const auto given = variables_.find(value.text); given != variables_.end()) {
      TRY(spend(given->second->dump().size()));
      return *given->second;
    }
    const auto usual = operation_.defaults.find(value.text);
    return usual == operation_.defaults.end() ? Json() : resolve(usual->second);
  }

  static Result<Json> read_scalar(std::string_view text) {
    // Servers indent and unescape these in different ways.
    if (text.starts_with(R"(""")")) {
      const std::string_view content = text.substr(3, text.size() - 6);
      if (content.contains('\\')) return refuse("a block string holds a `\\`; pass it as a variable");
      return Json(content);
    }
    if (auto parsed = parse_json(text)) return parsed;
    if (text.starts_with('"')) return refuse("a string has an escape that JSON lacks; pass it as a variable");
    return Json(text);
  }

  /// One large variable can be named many times.
  Status spend(std::size_t bytes) {
    spent_ += bytes;
    if (spent_ <= limits::graphql_arguments_size) return {};
    return refuse("its arguments come to more than {}", format_size(limits::graphql_arguments_size));
  }

  const GraphqlDocument& document_;
  const GraphqlOperation& operation_;
  const policy::GraphqlScopes& scopes_;
  const NodeIds* known_;
  std::map<std::string_view, const Json*> variables_;
  std::vector<std::string> path_;
  std::size_t visited_ = 0;
  std::size_t spent_ = 0;
  bool shows_ids_ = false;
};

void remember_ids_in(const ResponseShape& shape, const Json& value, const std::string& label,
                     NodeIds& known) {
  if (!shape.id_of.empty() && value.is_string()) known.add(label, shape.id_of, value.text());
  for (const Json& item : value.items()) remember_ids_in(shape, item, label, known);
  for (const auto& [key, member] : value.members()) {
    if (const auto inner = shape.members.find(key); inner != shape.members.end())
      remember_ids_in(*inner->second, member, label, known);
  }
}

}  // namespace

Result<std::shared_ptr<const IdPlaces>> keep_to_scopes(const GraphqlDocument& document, const Json& variables,
                                                       const policy::GraphqlScopes& scopes,
                                                       const NodeIds* known) {
  if (document.operations.size() != 1) return refuse("the document must hold one operation");
  if (!variables.is_object() && !variables.is_null()) return refuse("`variables` must be an object");
  return ScopeWalk(document, variables, scopes, known).run();
}

void remember_ids(const IdPlaces& places, const Json& response, NodeIds& known) {
  remember_ids_in(places.data, response["data"], places.label, known);
}

}  // namespace cofferdam::broker
