#include "prover/search.hpp"

#include <algorithm>
#include <functional>

#include "base/text/text.hpp"
#include "policy/pattern/pattern.hpp"
#include "prover/collections.hpp"
#include "prover/encoder.hpp"
#include "prover/strings.hpp"

namespace cofferdam::prover {
namespace {

using Theory = std::function<Outcome(const std::vector<Literal>&)>;

std::vector<Literal> literals_of(const std::vector<Atom>& atoms) {
  std::vector<Literal> literals;
  literals.reserve(atoms.size());
  for (const Atom& atom : atoms) literals.push_back(atom.literal);
  return literals;
}

/// Drops ever smaller blocks of atoms for as long as the rest is proven to clash.
std::vector<Atom> smallest_clash(std::vector<Atom> atoms, const Theory& theory, const Deadline& deadline) {
  for (std::size_t block = (atoms.size() + 1) / 2; block > 0; block /= 2) {
    for (std::size_t start = 0; start < atoms.size() && !deadline.passed();) {
      std::vector<Atom> rest = atoms;
      const auto first = rest.begin() + static_cast<std::ptrdiff_t>(start);
      rest.erase(first, first + static_cast<std::ptrdiff_t>(std::min(block, rest.size() - start)));
      if (theory(literals_of(rest)).is_none()) {
        atoms = std::move(rest);
      } else {
        start += block;
      }
    }
  }
  return atoms;
}

}  // namespace

struct Search::Styles {
  policy::PatternCompiler patterns;
  ConditionPtr word = style("[a-z0-9]+");
  ConditionPtr printable = style("[ -~]*");
  /// Engines differ on whether `$` matches before a last newline, and on what `.` makes of the other line
  /// ends.
  ConditionPtr portable = style(R"([^\r\u2028\u2029]*[^\r\n\u2028\u2029])");

  ConditionPtr style(const std::string& regex) {
    return policy::should::match(patterns.compile(regex, policy::Extent::whole).value(), regex);
  }
};

/// One question, from its encoding to its answer.
class Search::Attempt {
 public:
  Attempt(Search& search, ConditionPtr condition)
      : search_(search),
        smt_(*search.smt_),
        solver_(smt_),
        encoder_(smt_, solver_, search.identities_, std::move(condition)) {}

  Outcome run() {
    while (!search_.deadline_.passed()) {
      const Solver::Answer answer = solver_.check();
      if (answer == Solver::Answer::unknown) break;
      if (answer == Solver::Answer::impossible) return skipped_a_case_ ? Outcome::unknown() : Outcome::none();
      encoder_.explain_model();
      Sample sample;
      sample.value = build(encoder_.root(), sample);
      if (lemmas_.empty()) return {Outcome::Kind::found, std::move(sample)};
      for (const Term lemma : std::exchange(lemmas_, {})) solver_.require(lemma);
    }
    return Outcome::unknown();
  }

 private:
  /// The symbol's value in the model. It means nothing if a lemma was added.
  Json build(const Symbol& symbol, Sample& whole) {
    std::vector<Atom> atoms;
    atoms.reserve(symbol.needed.size());
    for (const auto& entry : symbol.needed) atoms.push_back(entry.second);
    switch (encoder_.type_in_model(symbol)) {
      case Json::Type::boolean:
        return solver_.is_true(symbol.truth);
      case Json::Type::number:
        return with_source(symbol, encoder_.number_in_model(symbol), whole);
      case Json::Type::string:
        return with_source(symbol, build_string(atoms, symbol.from_task.has_value(), whole), whole);
      case Json::Type::array:
        return consult([&](const auto& literals) { return find_array(literals, search_); }, atoms, whole);
      case Json::Type::object:
        return build_object(symbol, std::move(atoms), whole);
      default:
        return {};
    }
  }

  Json with_source(const Symbol& symbol, Json value, Sample& whole) {
    if (symbol.from_task && solver_.is_true(*symbol.from_trusted)) {
      (solver_.is_true(*symbol.from_task) ? whole.from_task : whole.from_results).push_back(value);
    }
    return value;
  }

  Json build_string(const std::vector<Atom>& atoms, bool has_source, Sample& whole) {
    Json text =
        consult([&](const auto& literals) { return find_string(literals, search_.deadline_); }, atoms, whole);
    return lemmas_.empty() ? search_.readable_string(literals_of(atoms), std::move(text), has_source) : text;
  }

  Json build_object(const Symbol& symbol, std::vector<Atom> atoms, Sample& whole) {
    Json object = Json::object();
    std::vector<Json> names;
    for (const auto& [name, member] : symbol.members) {
      names.emplace_back(name);
      if (solver_.is_true(member->present)) object.members().emplace_back(name, build(*member, whole));
    }
    if (symbol.other_members) {
      // The count goes in as two bounds, so that a lemma can rule out every count on one side of it.
      const std::int64_t count = parse_int(solver_.digits_of(*symbol.other_members)).value_or(INT64_MAX);
      const Term exact = smt_.integer(std::to_string(count));
      const auto size = static_cast<std::uint64_t>(count);
      if (size > 0)
        atoms.push_back({{policy::should::have_min_size(Json::Type::object, size)},
                         smt_.at_most(exact, *symbol.other_members)});
      atoms.push_back({{policy::should::have_max_size(Json::Type::object, size)},
                       smt_.at_most(*symbol.other_members, exact)});
    }
    if (atoms.empty()) return object;
    const Json others = consult(
        [&](const auto& literals) { return find_other_members(literals, names, search_); }, atoms, whole);
    object.members().insert(object.members().end(), others.members().begin(), others.members().end());
    return object;
  }

  Json consult(const Theory& theory, std::vector<Atom> atoms, Sample& whole) {
    Outcome outcome = theory(literals_of(atoms));
    if (outcome.is_found()) {
      whole.add_sources_of(outcome.sample);
      return std::move(outcome.sample.value);
    }
    // An undecided case is set aside, since another may still give a value. It rules out a proof of none.
    skipped_a_case_ = skipped_a_case_ || !outcome.is_none();
    if (outcome.is_none()) atoms = smallest_clash(std::move(atoms), theory, search_.deadline_);
    std::vector<Term> terms;
    terms.reserve(atoms.size());
    for (const Atom& atom : atoms) terms.push_back(atom.term);
    lemmas_.push_back(smt_.negate(smt_.all(terms)));
    return {};
  }

  Search& search_;
  Smt& smt_;
  Solver solver_;
  Encoder encoder_;
  std::vector<Term> lemmas_;
  bool skipped_a_case_ = false;
};

Search::Search(Millis timeout) : deadline_(timeout) {}

Search::~Search() = default;

Outcome Search::find(const std::vector<ConditionPtr>& conditions) {
  std::vector<std::uint32_t> question;
  for (const ConditionPtr& condition : conditions) {
    if (condition->is_never()) return Outcome::none();
    question.push_back(identities_.of(condition).number);
  }
  std::sort(question.begin(), question.end());
  if (const auto known = answers_.find(question); known != answers_.end()) return known->second;
  if (deadline_.passed() || !fault_.empty()) return Outcome::unknown();
  if (!smt_) {
    Result<std::unique_ptr<Smt>> started = Smt::start();
    if (!started) {
      fault_ = started.error().message;
      return Outcome::unknown();
    }
    smt_ = *std::move(started);
    styles_ = std::make_unique<Styles>();
  }
  Outcome outcome = Attempt(*this, policy::should::all(conditions)).run();
  return answers_[std::move(question)] = std::move(outcome);
}

Json Search::readable_string(std::vector<Literal> literals, Json found, bool has_source) {
  // A source belongs to a value, so two strings whose sources may differ had better differ themselves.
  if (has_source && !sourced_strings_.empty())
    literals.push_back({policy::should::be_one_of(sourced_strings_), false});
  const Deadline patience(std::min(deadline_.remaining(), Millis(1000)));
  for (const ConditionPtr& style : {styles_->word, styles_->printable, styles_->portable}) {
    const bool is_in_style = policy::holds(*style, found);
    if (is_in_style && !has_source) return found;
    if (style == styles_->word && !has_source && !found.text().empty()) continue;
    literals.push_back({style});
    Outcome styled = find_string(literals, patience);
    literals.pop_back();
    if (!styled.is_found()) continue;
    found = std::move(styled.sample.value);
    break;
  }
  if (has_source) sourced_strings_.push_back(found);
  return found;
}

}  // namespace cofferdam::prover
