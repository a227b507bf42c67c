#include "policy/shell/script.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <utility>

namespace cofferdam::policy {
namespace {

constexpr std::string_view word_enders = " \t\n;&|<>()";

bool is_name_character(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0 || character == '_';
}

bool is_assignment(std::string_view word) {
  const auto end = static_cast<std::size_t>(std::ranges::find_if_not(word, is_name_character) - word.begin());
  return end > 0 && std::isdigit(static_cast<unsigned char>(word[0])) == 0 &&
         (word.substr(end).starts_with('=') || word.substr(end).starts_with("+=") ||
          word.substr(end).starts_with('['));
}

/// By recursive descent. After an error it is at the end of the text, so every loop stops.
class ShellParser {
 public:
  ShellParser(std::string_view text, ShellScript& script, int depth)
      : rest_(text), script_(script), depth_(depth) {}

  void parse_all() {
    list();
    if (!rest_.empty() || !awaited_.empty()) give_up();
  }

 private:
  struct HereDocument {
    std::string end;
    bool is_quoted;
    bool strips_tabs;
  };

  void give_up() {
    script_.is_plain = script_.is_whole = false;
    rest_ = {};
  }

  bool take(std::string_view token) {
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  std::string_view take_until(std::string_view end) {
    const std::string_view taken = rest_.substr(0, rest_.find(end));
    rest_.remove_prefix(taken.size());
    return taken;
  }

  void skip_blanks() {
    while (take(" ") || take("\t") || take("\\\n")) {
    }
    if (rest_.starts_with('#')) take_until("\n");
  }

  bool take_newline() {
    if (!take("\n")) return false;
    for (const HereDocument& document : std::exchange(awaited_, {})) here_document(document);
    return true;
  }

  void skip_lines() {
    for (skip_blanks(); take_newline();) skip_blanks();
  }

  [[nodiscard]] bool at_keyword(std::string_view word) const {
    return rest_.starts_with(word) &&
           (rest_.size() == word.size() || word_enders.contains(rest_[word.size()]));
  }

  bool take_keyword(std::string_view word) { return at_keyword(word) && take(word); }

  void expect(std::string_view word) {
    if (!(word == ")" ? take(word) : take_keyword(word))) give_up();
  }

  [[nodiscard]] bool at_end_of_list() const {
    constexpr std::string_view closers[] = {"then", "elif", "else", "fi", "do", "done", "}"};
    return rest_.empty() || rest_.starts_with(')') ||
           std::ranges::any_of(closers, [&](std::string_view word) { return at_keyword(word); });
  }

  void list() {
    if (++depth_ > max_script_depth) give_up();
    for (skip_lines(); !at_end_of_list(); skip_lines()) {
      command();
      while (take("&&") || take("||") || take("|&") || take("|")) {
        skip_lines();
        command();
      }
      if (take("&")) {
        script_.is_plain = false;
      } else if (!take(";") && !take_newline()) {
        break;
      }
    }
    --depth_;
  }

  void loop_body() {
    expect("do");
    list();
    expect("done");
  }

  void conditional() {
    do {
      list();
      expect("then");
      list();
    } while (take_keyword("elif"));
    if (take_keyword("else")) list();
    expect("fi");
  }

  bool compound() {
    if (take_keyword("if")) {
      conditional();
    } else if (take_keyword("while") || take_keyword("until")) {
      list();
      loop_body();
    } else if (take_keyword("for")) {
      script_.is_plain = false;
      for (skip_blanks(); at_word() && !at_keyword("do"); skip_blanks()) word();
      take(";");
      skip_lines();
      loop_body();
    } else if (const bool is_subshell = take("("); is_subshell || take_keyword("{")) {
      script_.is_plain = false;
      list();
      expect(is_subshell ? ")" : "}");
    } else {
      return false;
    }
    return true;
  }

  void command() {
    for (skip_blanks(); take_keyword("!");) skip_blanks();
    for (const char* unread : {"case", "select", "function", "coproc", "[["}) {
      if (at_keyword(unread)) give_up();
    }
    if (at_end_of_list()) return give_up();
    const std::size_t before = rest_.size();
    const bool is_compound = compound();
    ShellCommand made;
    for (skip_blanks();; skip_blanks()) {
      if (redirection(made)) continue;
      if (is_compound || !at_word()) break;
      ShellWord next = word();
      (made.words.empty() && is_assignment(next.written) ? made.assignments : made.words)
          .push_back(std::move(next));
    }
    if (rest_.size() == before) return give_up();
    const bool is_function = made.words.size() == 1 && take("()");
    if (!is_function) return script_.commands.push_back(std::move(made));
    script_.is_plain = false;
    skip_lines();
    if (!compound()) give_up();
    skip_blanks();
  }

  [[nodiscard]] bool at_word() const {
    return !rest_.empty() &&
           (!word_enders.contains(rest_[0]) || rest_.starts_with("<(") || rest_.starts_with(">("));
  }

  bool redirection(ShellCommand& made) {
    const std::string_view after =
        rest_.substr(std::min(rest_.find_first_not_of("0123456789"), rest_.size()));
    if (after.starts_with("<(") || after.starts_with(">(")) return false;
    if (!after.starts_with('<') && !after.starts_with('>') && !rest_.starts_with("&>")) return false;
    rest_ = after;
    std::string_view sign;
    for (const std::string_view known :
         {"<<<", "<<-", "&>>", "<<", ">>", "&>", "<&", ">&", "<>", ">|", "<", ">"}) {
      if (sign.empty() && take(known)) sign = known;
    }
    skip_blanks();
    if (!at_word()) {
      give_up();
      return false;
    }
    ShellWord target = word();
    const bool is_descriptor =
        sign.ends_with('&') && target.text.find_first_not_of("0123456789-") == std::string::npos;
    // Bash ends `>&-` at the dash, and takes what follows for a word.
    if (sign.ends_with('&') && target.written.starts_with('-') && target.written != "-") give_up();
    if (sign == "<<" || sign == "<<-") {
      if (target.written.contains('\n') || target.written.contains('$')) give_up();
      awaited_.push_back({target.text, target.text != target.written, sign == "<<-"});
    } else if (sign != "<<<" && !is_descriptor) {
      if (sign.starts_with('<')) made.inputs.push_back(target);
      if (sign.contains('>')) made.outputs.push_back(std::move(target));
    }
    return true;
  }

  void here_document(const HereDocument& document) {
    const std::string_view start = rest_;
    for (;;) {
      if (rest_.empty()) return give_up();
      const std::string_view body = start.substr(0, start.size() - rest_.size());
      std::string_view line = take_until("\n");
      take("\n");
      while (document.strips_tabs && line.starts_with('\t')) line.remove_prefix(1);
      // Shells differ on a line that is continued, and inside `$(` on one that only starts with the last
      // word.
      if ((!document.is_quoted && line.ends_with('\\')) ||
          (line.starts_with(document.end) && line.contains(')')))
        return give_up();
      if (line != document.end) continue;
      if (document.is_quoted) return;
      ShellParser inner(body, script_, depth_ + 1);
      for (ShellWord ignored; !inner.rest_.empty();) inner.quoted_piece(ignored);
      return;
    }
  }

  /// `"$(cat <<'END' ... END)"` is how a long text is usually passed, and stands for just that text.
  bool fixed_text(ShellWord& made) {
    const std::string_view start = rest_;
    if (take("$(cat <<'")) {
      const std::string end(take_until("'"));
      if (!end.empty() && std::ranges::all_of(end, is_name_character) && take("'\n") &&
          !rest_.starts_with(end)) {
        const std::string_view body = take_until("\n" + end);
        if (take("\n" + end + "\n") && awaited_.empty()) {
          while (take(" ") || take("\t")) {
          }
          if (take(")")) {
            made.text += body.substr(0, body.find_last_not_of('\n') + 1);
            return true;
          }
        }
      }
    }
    rest_ = start;
    return false;
  }

  bool expansion(ShellWord& made) {
    const std::string_view start = rest_;
    if (take("$(")) {
      list();
      expect(")");
    } else if (take("`")) {
      const std::string_view inner = take_until("`");
      if (!take("`") || inner.contains('\\')) give_up();
      ShellParser(inner, script_, depth_ + 1).parse_all();
    } else if (take("${")) {
      if (take_until("}").find_first_of("$`\"'\\(") != std::string_view::npos || !take("}")) give_up();
    } else if (rest_.starts_with("$'") || rest_.starts_with("$[")) {
      give_up();
    } else if (!take("$")) {
      return false;
    }
    script_.is_plain = false;
    made.text += start.substr(0, start.size() - rest_.size());
    return true;
  }

  /// One step through text in which only `$`, a backquote and a backslash are special.
  void quoted_piece(ShellWord& made) {
    if (take("\\\n")) return;
    const bool is_last_dollar =
        rest_.starts_with("$\"") || rest_.starts_with("$ ") || rest_.starts_with("$'");
    if (!is_last_dollar && expansion(made)) return;
    if (rest_.size() > 1 && rest_[0] == '\\' && std::string_view("$`\"\\").contains(rest_[1]))
      rest_.remove_prefix(1);
    made.text += rest_[0];
    rest_.remove_prefix(1);
  }

  ShellWord word() {
    const std::string_view start = rest_;
    ShellWord made;
    bool in_braces = false;
    while (at_word()) {
      if (take("<(") || take(">(")) {
        script_.is_plain = false;
        list();
        expect(")");
      } else if (take("'")) {
        made.text += take_until("'");
        if (!take("'")) give_up();
      } else if (take("\"")) {
        while (!rest_.empty() && rest_[0] != '"') {
          if (!fixed_text(made)) quoted_piece(made);
        }
        if (!take("\"")) give_up();
      } else if (take("\\\n")) {
        // It may be joining the halves of a keyword or of an assignment.
        if (at_word()) script_.is_plain = false;
      } else if (!expansion(made)) {
        const bool is_escaped = rest_.size() > 1 && take("\\");
        if (!is_escaped && std::string_view("*?[").contains(rest_[0])) made.is_wild = true;
        if (!is_escaped && in_braces && (rest_[0] == ',' || rest_.starts_with("..")))
          script_.is_plain = false;
        in_braces = in_braces || (!is_escaped && rest_[0] == '{');
        made.text += rest_[0];
        rest_.remove_prefix(1);
      }
    }
    // `{name}>file` sets a variable.
    if (in_braces && (rest_.starts_with('<') || rest_.starts_with('>'))) script_.is_plain = false;
    made.written = start.substr(0, start.size() - rest_.size());
    return made;
  }

  std::string_view rest_;
  ShellScript& script_;
  int depth_;
  std::vector<HereDocument> awaited_;  ///< Their texts start on the next line.
};

}  // namespace

ShellScript parse_shell(std::string_view text) {
  if (text.size() > max_script_size || text.contains('\0')) return {.is_plain = false, .is_whole = false};
  ShellScript script;
  ShellParser(text, script, 0).parse_all();
  return script;
}

}  // namespace cofferdam::policy
