#include "policy/pattern/pattern.hpp"

#include <cstdint>
#include <vector>

#include "base/text/text.hpp"

namespace cofferdam::policy {
namespace {

[[gnu::always_inline]] inline char32_t read_character(std::string_view text, std::size_t& at) {
  const auto byte = static_cast<unsigned char>(text[at]);
  if (byte < 0x80) {
    ++at;
    return byte;
  }
  // A copy, so that the caller's position can stay in a register.
  std::size_t next = at;
  const char32_t character = next_utf8(text, next).value_or(0xFFFD);
  at = next;
  return character;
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
    const auto width = static_cast<std::uint32_t>(1 + table->alphabet_.representatives().size());
    std::size_t work = 0;
    for (std::size_t row = 0; row < sets.size(); ++row) {
      const Automaton::StateSet set = sets[row];
      const bool is_final = set.empty() || walker.accepts_any_rest(set);
      table->cells_.push_back((walker.accepts(set) ? accepts_flag : 0) | (is_final ? final_flag : 0));
      for (const char32_t character : table->alphabet_.representatives()) {
        const auto [next, is_new] = rows.try_emplace(walker.step(set, character), sets.size());
        if (is_new) sets.push_back(next->first);
        table->cells_.push_back(next->second * width);
        work += 1 + set.size() + next->first.size();
        if (work > max_work) return nullptr;
      }
    }
    return table;
  }

  [[nodiscard]] bool matches(std::string_view text) const {
    const std::uint32_t* cells = cells_.data();
    std::size_t row = 0;
    for (std::size_t at = 0; at < text.size() && (cells[row] & final_flag) == 0;) {
      row = (cells + 1 + alphabet_.class_of(read_character(text, at)))[row];
    }
    return (cells[row] & accepts_flag) != 0;
  }

 private:
  static constexpr std::uint32_t accepts_flag = 1;
  static constexpr std::uint32_t final_flag = 2;  ///< No more text can change the answer.

  Alphabet alphabet_;
  /// Each row is its flags and then, for each class, where the next row starts.
  std::vector<std::uint32_t> cells_;
};

Pattern::Pattern(std::string source, Extent extent, Automaton automaton)
    : source_(std::move(source)), extent_(extent), automaton_(std::move(automaton)) {}

Pattern::~Pattern() = default;

bool Pattern::matches(std::string_view text) const {
  if (!has_tried_table_.load(std::memory_order_acquire)) {
    std::call_once(table_tried_, [this] { table_ = Table::build(automaton_); });
    has_tried_table_.store(true, std::memory_order_release);
  }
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
