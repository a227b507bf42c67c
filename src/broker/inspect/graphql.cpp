#include "broker/inspect/graphql.hpp"

#include <map>
#include <set>

#include "base/json/json.hpp"
#include "base/text/text.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

bool is_graphql_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

bool starts_graphql_number(char c) {
  return c == '-' || (c >= '0' && c <= '9');
}

/// Some servers end a number at the first letter, and would read "1b: 2" as another argument.
Result<std::size_t> graphql_number_size(std::string_view text) {
  const std::size_t size = std::min(text.find_first_not_of("0123456789+-.eE"), text.size());
  if ((size < text.size() && is_graphql_word_character(text[size])) || !parse_json(text.substr(0, size)))
    return bad_input("\"{}\" is not a number", printable(text.substr(0, size + 1), 40));
  return size;
}

/// The length of the string at the start of `text`.
Result<std::size_t> graphql_string_size(std::string_view text) {
  constexpr std::string_view block = R"(""")";
  if (text.starts_with(block)) {
    const std::size_t end = text.find(block, block.size());
    if (end == std::string_view::npos) return bad_input("a string is not closed");
    // Servers differ on where such a string ends, and the rest could hide a field.
    if (text[end - 1] == '\\' || text.substr(end + block.size()).starts_with('"')) {
      return bad_input("a block string holds quotes; pass it as a variable");
    }
    return end + block.size();
  }
  for (std::size_t at = 1; at < text.size() && text[at] != '\n' && text[at] != '\r'; ++at) {
    if (text[at] == '"') return at + 1;
    if (text[at] == '\\' && at + 1 < text.size() && (text[at + 1] == '"' || text[at + 1] == '\\')) ++at;
  }
  return bad_input("a string is not closed");
}

Result<std::vector<std::string_view>> graphql_tokens(std::string_view text) {
  std::vector<std::string_view> tokens;
  while (!text.empty()) {
    std::size_t size = 1;
    bool ignored = std::string_view(" \t\r\n,").contains(text[0]);
    if (text[0] == '#') {
      size = std::min(text.find('\n'), text.size());
      const std::string_view comment = trim(text.substr(0, size));
      // Servers also differ on which characters end a comment.
      if (printable_lines(comment) != comment || comment.contains('\r'))
        return bad_input("a comment holds a hidden character");
      ignored = true;
    } else if (text[0] == '"') {
      size = TRY(graphql_string_size(text));
    } else if (text.starts_with("...")) {
      size = 3;
    } else if (starts_graphql_number(text[0])) {
      size = TRY(graphql_number_size(text));
    } else if (is_graphql_word_character(text[0])) {
      while (size < text.size() && is_graphql_word_character(text[size])) ++size;
    } else if (!ignored && !std::string_view("!$():=@[]{}").contains(text[0])) {
      return bad_input("the character \"{}\" has no place there", printable(text.substr(0, 1)));
    }
    if (!ignored) tokens.push_back(text.substr(0, size));
    if (tokens.size() > limits::json_values)
      return bad_input("it has more than {} tokens", limits::json_values);
    text.remove_prefix(size);
  }
  return tokens;
}

class GraphqlReader {
 public:
  explicit GraphqlReader(std::vector<std::string_view> tokens) : tokens_(std::move(tokens)) {}

  Result<GraphqlDocument> read() {
    while (!peek().empty()) TRY(read_definition());
    if (document_.operations.empty()) return bad_input("it has no operation");
    return std::move(document_);
  }

 private:
  [[nodiscard]] std::string_view peek() const { return at_ < tokens_.size() ? tokens_[at_] : ""; }
  [[nodiscard]] bool at_name() const {
    return !peek().empty() && is_graphql_word_character(peek()[0]) && !starts_graphql_number(peek()[0]);
  }

  bool take(std::string_view token) {
    const bool there = peek() == token;
    if (there) ++at_;
    return there;
  }

  [[nodiscard]] Failure unexpected() const {
    return peek().empty() ? bad_input("it ends too soon")
                          : bad_input("\"{}\" is not expected", printable(peek(), 40));
  }

  Status expect(std::string_view token) { return take(token) ? Status() : unexpected(); }

  Result<std::string_view> name() {
    if (!at_name()) return unexpected();
    return tokens_[at_++];
  }

  static Failure too_deep() { return bad_input("it is nested more than {} deep", limits::graphql_depth); }

  /// Arguments, or the members of an object, up to `closer`.
  Result<std::vector<GraphqlValue>> read_members(std::string_view closer, std::size_t depth) {
    std::vector<GraphqlValue> members;
    std::set<std::string_view> names;
    while (!take(closer)) {
      const std::string_view key = TRY(name());
      if (!names.insert(key).second) return bad_input("`{}` is given twice", printable(key, 80));
      TRY(expect(":"));
      members.emplace_back(TRY(read_value(depth))).name = key;
    }
    return members;
  }

  Result<GraphqlValue> read_value(std::size_t depth) {
    using Kind = GraphqlValue::Kind;
    if (depth > limits::graphql_depth) return too_deep();
    if (take("$")) {
      if (in_default_) return bad_input("a variable's default names a variable");
      return GraphqlValue{.kind = Kind::variable, .text = TRY(name())};
    }
    if (take("{")) return GraphqlValue{.kind = Kind::object, .items = TRY(read_members("}", depth + 1))};
    if (take("[")) {
      GraphqlValue list{.kind = Kind::list};
      while (!take("]")) list.items.push_back(TRY(read_value(depth + 1)));
      return list;
    }
    if (peek().empty() || !(at_name() || peek()[0] == '"' || starts_graphql_number(peek()[0])))
      return unexpected();
    return GraphqlValue{.text = tokens_[at_++]};
  }

  Status skip_directives() {
    while (take("@")) {
      TRY(name());
      if (take("(")) TRY(read_members(")", 1));
    }
    return {};
  }

  Result<GraphqlSelection> read_selection(std::size_t depth) {
    GraphqlSelection selection;
    if (!take("...")) {
      selection.key = TRY(name());
      selection.name = take(":") ? TRY(name()) : selection.key;
      if (take("(")) selection.arguments = TRY(read_members(")", 1));
      TRY(skip_directives());
      if (peek() == "{") selection.selections = TRY(read_selections(depth + 1));
    } else if (at_name() && peek() != "on") {
      selection = {.kind = GraphqlSelection::Kind::spread, .name = TRY(name())};
      TRY(skip_directives());
    } else {
      if (take("on")) TRY(name());
      selection.kind = GraphqlSelection::Kind::inline_fragment;
      selection.selections = TRY(read_selections(depth + 1));
    }
    return selection;
  }

  Result<std::vector<GraphqlSelection>> read_selections(std::size_t depth) {
    if (depth > limits::graphql_depth) return too_deep();
    TRY(skip_directives());
    TRY(expect("{"));
    std::vector<GraphqlSelection> selections;
    do {
      selections.push_back(TRY(read_selection(depth)));
    } while (!take("}"));
    return selections;
  }

  Status read_variables(GraphqlOperation& operation) {
    std::set<std::string_view> names;
    while (!take(")")) {
      TRY(expect("$"));
      const std::string_view variable = TRY(name());
      if (!names.insert(variable).second) return bad_input("`${}` is given twice", printable(variable, 80));
      TRY(expect(":"));
      while (take("[")) continue;
      TRY(name());
      while (take("]") || take("!")) continue;
      in_default_ = take("=");
      if (in_default_) operation.defaults[variable] = TRY(read_value(1));
      in_default_ = false;
      TRY(skip_directives());
    }
    return {};
  }

  Status read_definition() {
    if (take("fragment")) {
      const auto [fragment, is_new] = document_.fragments.try_emplace(TRY(name()));
      if (!is_new) return bad_input("the fragment {} is defined twice", printable(fragment->first, 80));
      TRY(expect("on"));
      TRY(name());
      fragment->second = TRY(read_selections(1));
      return {};
    }
    GraphqlOperation operation{.type = "query"};
    if (peek() != "{") {
      operation.type = peek();
      if (!take("query") && !take("mutation") && !take("subscription")) return unexpected();
      if (at_name()) ++at_;
      if (take("(")) TRY(read_variables(operation));
    }
    operation.selections = TRY(read_selections(1));
    document_.operations.push_back(std::move(operation));
    return {};
  }

  std::vector<std::string_view> tokens_;
  std::size_t at_ = 0;
  bool in_default_ = false;
  GraphqlDocument document_;
};

}  // namespace

Result<GraphqlDocument> parse_graphql(std::string_view text) {
  return GraphqlReader(TRY(graphql_tokens(text))).read();
}

Result<std::vector<GraphqlField>> top_level_fields(const GraphqlDocument& document) {
  std::set<std::pair<std::string_view, std::string_view>> fields;
  std::set<std::pair<std::string_view, std::string_view>> followed;
  for (const GraphqlOperation& operation : document.operations) {
    for (std::vector pending{&operation.selections}; !pending.empty();) {
      const std::vector<GraphqlSelection>& selections = *pending.back();
      pending.pop_back();
      for (const GraphqlSelection& selection : selections) {
        if (selection.kind == GraphqlSelection::Kind::field) {
          fields.emplace(operation.type, selection.name);
        } else if (selection.kind == GraphqlSelection::Kind::inline_fragment) {
          pending.push_back(&selection.selections);
        } else if (followed.emplace(operation.type, selection.name).second) {
          const auto fragment = document.fragments.find(selection.name);
          if (fragment == document.fragments.end())
            return bad_input("there is no fragment {}", printable(selection.name, 80));
          pending.push_back(&fragment->second);
        }
      }
    }
  }
  if (fields.empty()) return bad_input("it selects no field");
  if (fields.size() > limits::graphql_fields)
    return bad_input("it selects more than {} fields", limits::graphql_fields);
  std::vector<GraphqlField> found;
  found.reserve(fields.size());
  for (const auto& [operation, name] : fields) found.push_back({std::string(operation), std::string(name)});
  return found;
}

Result<std::vector<GraphqlField>> top_level_fields(std::string_view text) {
  return top_level_fields(TRY(parse_graphql(text)));
}

}  // namespace cofferdam::broker
