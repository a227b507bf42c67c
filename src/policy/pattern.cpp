#include "policy/pattern.hpp"

#include <cstdint>
#include <vector>

#include "base/text.hpp"

namespace cofferdam::policy {
namespace {

char32_t read_character(std::string_view text, std::size_t& at) {
  const auto byte = static_cast<unsigned char>(text[at]);
  if (byte >= 0x80) return next_utf8(text, at).value_or(0xFFFD);
  ++at;
  return byte;
}

}  // namespace

/// The subset construction, in full.
class Pattern::Table {
 public:
  explicit Table(const Automaton& automaton) : alphabet_(automaton.sets) {}

  /// Null if the table would take too long to make.
  static std::unique_ptr<const Table> build(const Automaton& automaton) {
    constexpr std::size_t max_work = 200'000;
    auto table = std::make_unique<Table>(automaton);
    Walker walker(automaton);
    std::vector<Automaton::StateSet> sets = {walker.start()};
    std::map<Automaton::StateSet, std::uint32_t> rows = {{sets[0], 0}};
    std::size_t work = 0;
    for (std::size_t row = 0; row < sets.size(); ++row) {
      const Automaton::StateSet set = sets[row];
      table->rows_.push_back({walker.accepts(set), set.empty() || walker.accepts_any_rest(set)});
      for (const char32_t character : table->alphabet_.representatives()) {
        const auto [next, is_new] = rows.try_emplace(walker.step(set, character), sets.size());
        if (is_new) sets.push_back(next->first);
        table->next_.push_back(next->second);
        work += 1 + set.size() + next->first.size();
        if (work > max_work) return nullptr;
      }
    }
    return table;
  }

  [[nodiscard]] bool matches(std::string_view text) const {
    const std::size_t width = alphabet_.representatives().size();
    std::size_t row = 0;
    for (std::size_t at = 0; at < text.size() && !rows_[row].is_final;) {
      row = next_[row * width + alphabet_.class_of(read_character(text, at))];
    }
    return rows_[row].accepts;
  }

 private:
  struct Row {
    bool accepts;
    bool is_final;  ///< No more text can change the answer.
  };

  Alphabet alphabet_;
  std::vector<Row> rows_;
  std::vector<std::uint32_t> next_;  ///< By row and class.
};

Pattern::Pattern(std::string source, Extent extent, Automaton automaton)
    : source_(std::move(source)), extent_(extent), automaton_(std::move(automaton)) {}

Pattern::~Pattern() = default;

bool Pattern::matches(std::string_view text) const {
  std::call_once(table_tried_, [this] { table_ = Table::build(automaton_); });
  if (table_) return table_->matches(text);
  Walker walker(automaton_);
  Automaton::StateSet set = walker.start();
  for (std::size_t at = 0; at < text.size() && !set.empty() && !walker.accepts_any_rest(set);) {
    set = walker.step(set, read_character(text, at));
  }
  return walker.accepts(set);
}

Result<PatternPtr> PatternCompiler::compile(const std::string& regex, Extent extent) {
  if (const auto known = compiled_.find({regex, extent}); known != compiled_.end()) return known->second;
  Automaton automaton = TRY(Automaton::compile(TRY(parse_regex(regex, classes_)), extent));
  total_states_ += automaton.states.size();
  if (total_states_ > max_states_) {
    return bad_input("with it, the patterns together need more than {} states", max_states_);
  }
  return compiled_[{regex, extent}] = std::make_shared<const Pattern>(regex, extent, std::move(automaton));
}

Glob Glob::parse(std::string_view text) {
  Glob glob{{""}};
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '*') {
      if (glob.is_plain() || !glob.pieces.back().empty()) glob.pieces.emplace_back();
      continue;
    }
    if (text.substr(at).starts_with("\\*") || text.substr(at).starts_with("\\\\")) ++at;
    glob.pieces.back() += text[at];
  }
  return glob;
}

std::string Glob::to_regex(std::string_view slash) const {
  std::vector<std::string> escaped;
  escaped.reserve(pieces.size());
  for (const std::string& piece : pieces) escaped.push_back(replace_all(escape_regex(piece), "/", slash));
  return "(?s)" + join(escaped, ".*");
}

std::string escape_regex(std::string_view text) {
  std::string escaped;
  for (const char character : text) {
    if (std::string_view("\\^$.|?*+()[]{}").contains(character)) escaped += '\\';
    escaped += character;
  }
  return escaped;
}

std::string escape_glob(std::string_view text) {
  return replace_all(replace_all(text, "\\", "\\\\"), "*", "\\*");
}

}  // namespace cofferdam::policy
