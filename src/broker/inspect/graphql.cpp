#include "broker/inspect/graphql.hpp"

#include <map>
#include <set>

#include "base/text/text.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

bool is_graphql_word_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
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
    } else if (is_graphql_word_character(text[0])) {
      while (size < text.size() && is_graphql_word_character(text[size])) ++size;
    } else if (!ignored && !std::string_view("!$&():=@[]{}|+-.").contains(text[0])) {
      return bad_input("the character \"{}\" has no place there", printable(text.substr(0, 1)));
    }
    if (!ignored) tokens.push_back(text.substr(0, size));
    if (tokens.size() > limits::json_values)
      return bad_input("it has more than {} tokens", limits::json_values);
    text.remove_prefix(size);
  }
  return tokens;
}

/// What one selection set holds at its own level.
struct GraphqlSelection {
  std::set<std::string_view> fields;
  std::set<std::string_view> spreads;
};

class GraphqlReader {
 public:
  explicit GraphqlReader(std::vector<std::string_view> tokens) : tokens_(std::move(tokens)) {}

  Result<std::vector<GraphqlField>> read() {
    while (!peek().empty()) TRY(read_definition());
    if (operations_.empty()) return bad_input("it has no operation");
    std::vector<GraphqlField> found;
    for (auto& [operation, selection] : operations_) {
      TRY(follow_spreads(selection));
      for (const std::string_view field : selection.fields)
        found.push_back({std::string(operation), std::string(field)});
    }
    if (found.empty()) return bad_input("it selects no field");
    if (found.size() > limits::graphql_fields)
      return bad_input("it selects more than {} fields", limits::graphql_fields);
    return found;
  }

 private:
  [[nodiscard]] std::string_view peek() const { return at_ < tokens_.size() ? tokens_[at_] : ""; }
  [[nodiscard]] bool at_name() const { return !peek().empty() && is_graphql_word_character(peek()[0]); }

  bool take(std::string_view token) {
    const bool there = peek() == token;
    if (there) ++at_;
    return there;
  }

  [[nodiscard]] Failure unexpected() const {
    return peek().empty() ? bad_input("it ends too soon")
                          : bad_input("\"{}\" is not expected", printable(peek(), 40));
  }

  Result<std::string_view> name() {
    if (!at_name()) return unexpected();
    return tokens_[at_++];
  }

  /// Passes over arguments or nested selections, if they start here with `opener`.
  Status skip_group(std::string_view opener) {
    if (peek() != opener) return {};
    std::string closers;
    do {
      const std::string_view token = peek();
      if (token == "(" || token == "{" || token == "[") {
        closers += token == "(" ? ')' : token == "{" ? '}' : ']';
        if (closers.size() > limits::graphql_depth) return too_deep();
      } else if (token.empty() || token == ")" || token == "}" || token == "]") {
        if (!token.starts_with(closers.back())) return unexpected();
        closers.pop_back();
      }
      ++at_;
    } while (!closers.empty());
    return {};
  }

  static Failure too_deep() { return bad_input("it is nested more than {} deep", limits::graphql_depth); }

  Status skip_directives() {
    while (take("@")) {
      TRY(name());
      TRY(skip_group("("));
    }
    return {};
  }

  Status read_selections(GraphqlSelection& into, std::size_t depth) {
    if (depth > limits::graphql_depth) return too_deep();
    TRY(skip_directives());
    if (!take("{")) return unexpected();
    do {
      if (!take("...")) {
        const std::string_view first = TRY(name());
        into.fields.insert(take(":") ? TRY(name()) : first);
        TRY(skip_group("("));
        TRY(skip_directives());
        TRY(skip_group("{"));
      } else if (at_name() && peek() != "on") {
        into.spreads.insert(TRY(name()));
        TRY(skip_directives());
      } else {
        if (take("on")) TRY(name());
        TRY(read_selections(into, depth + 1));
      }
    } while (!take("}"));
    return {};
  }

  Status read_definition() {
    if (peek() == "{") return read_selections(operations_["query"], 1);
    if (take("fragment")) {
      const auto [fragment, is_new] = fragments_.try_emplace(TRY(name()));
      if (!is_new) return bad_input("the fragment {} is defined twice", printable(fragment->first, 80));
      if (!take("on")) return unexpected();
      TRY(name());
      return read_selections(fragment->second, 1);
    }
    const std::string_view operation = peek();
    if (!take("query") && !take("mutation") && !take("subscription")) return unexpected();
    if (at_name()) ++at_;
    TRY(skip_group("("));
    return read_selections(operations_[operation], 1);
  }

  Status follow_spreads(GraphqlSelection& selection) const {
    std::vector<std::string_view> pending(selection.spreads.begin(), selection.spreads.end());
    while (!pending.empty()) {
      const auto fragment = fragments_.find(pending.back());
      if (fragment == fragments_.end())
        return bad_input("there is no fragment {}", printable(pending.back(), 80));
      pending.pop_back();
      selection.fields.insert(fragment->second.fields.begin(), fragment->second.fields.end());
      for (const std::string_view spread : fragment->second.spreads) {
        if (selection.spreads.insert(spread).second) pending.push_back(spread);
      }
    }
    return {};
  }

  std::vector<std::string_view> tokens_;
  std::size_t at_ = 0;
  std::map<std::string_view, GraphqlSelection> operations_;  ///< By type.
  std::map<std::string_view, GraphqlSelection> fragments_;
};

}  // namespace

Result<std::vector<GraphqlField>> top_level_fields(std::string_view document) {
  return GraphqlReader(TRY(graphql_tokens(document))).read();
}

}  // namespace cofferdam::broker
