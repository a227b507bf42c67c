#include "prover/encoder.hpp"

#include <utility>

namespace cofferdam::prover {
namespace {

/// The type that a leaf condition is about.
Json::Type subject_of(const Condition& condition) {
  switch (condition.kind) {
    case Condition::Kind::at_least:
    case Condition::Kind::at_most:
    case Condition::Kind::multiple_of:
      return Json::Type::number;
    case Condition::Kind::pattern:
      return Json::Type::string;
    case Condition::Kind::item:
    case Condition::Kind::every_item:
    case Condition::Kind::unique_items:
      return Json::Type::array;
    case Condition::Kind::min_size:
    case Condition::Kind::max_size:
      return condition.type;
    default:
      return Json::Type::object;
  }
}

void forget_explanation(Symbol& symbol) {
  symbol.needed.clear();
  symbol.explained.clear();
  for (const auto& entry : symbol.members) forget_explanation(*entry.second);
}

}  // namespace

Encoder::Encoder(Smt& smt, Solver& solver, Identities& identities, ConditionPtr condition)
    : smt_(smt),
      solver_(solver),
      identities_(identities),
      condition_(std::move(condition)),
      places_(identities.of(condition_).places + 1),
      root_(new_symbol()) {
  solver_.require(encode(*root_, condition_));
  define_waiting(*root_);
}

std::unique_ptr<Symbol> Encoder::new_symbol() {
  auto symbol = std::make_unique<Symbol>();
  symbol->present = smt_.new_flag();
  symbol->truth = smt_.new_flag();
  // Each type in turn may be chosen, and a value that is of none of them is a string.
  Term none_yet = smt_.constant(true);
  for (const Json::Type type :
       {Json::Type::object, Json::Type::array, Json::Type::null, Json::Type::boolean, Json::Type::number}) {
    const Term chosen = smt_.new_flag();
    symbol->types.at(static_cast<std::size_t>(type)) = smt_.all({none_yet, chosen});
    none_yet = smt_.all({none_yet, smt_.negate(chosen)});
  }
  symbol->types.at(static_cast<std::size_t>(Json::Type::string)) = none_yet;
  return symbol;
}

Symbol& Encoder::member_of(Symbol& object, const std::string& name) {
  std::unique_ptr<Symbol>& member = object.members[name];
  if (!member) member = new_symbol();
  return *member;
}

Term Encoder::number_of(Symbol& symbol) {
  if (!symbol.number) {
    symbol.number = smt_.new_integer();
    solver_.prefer(smt_.is_multiple(*symbol.number, scaled({.digits = "1"})));
  }
  return *symbol.number;
}

Term Encoder::scaled(const policy::Decimal& number) {
  return smt_.integer(number.shifted(places_).plain());
}

Term Encoder::encode(Symbol& symbol, const ConditionPtr& condition) {
  const std::uint32_t identity = identities_.of(condition).number;
  if (const auto known = symbol.formulas.find(identity); known != symbol.formulas.end()) return known->second;
  return symbol.formulas[identity] = translate(symbol, condition);
}

Term Encoder::translate(Symbol& symbol, const ConditionPtr& condition) {
  switch (condition->kind) {
    case Condition::Kind::all:
    case Condition::Kind::any: {
      std::vector<Term> parts;
      parts.reserve(condition->parts.size());
      for (const ConditionPtr& part : condition->parts) parts.push_back(encode(symbol, part));
      return condition->kind == Condition::Kind::all ? smt_.all(parts) : smt_.any(parts);
    }
    case Condition::Kind::negation:
      return smt_.negate(encode(symbol, condition->parts[0]));
    case Condition::Kind::has_type:
      return symbol.is(condition->type);
    case Condition::Kind::one_of:
      return translate_one_of(symbol, condition);
    case Condition::Kind::source:
      return translate_source(symbol, condition->source);
    default:
      return smt_.implies(symbol.is(subject_of(*condition)), translate_leaf(symbol, condition));
  }
}

Term Encoder::translate_leaf(Symbol& symbol, const ConditionPtr& condition) {
  if (condition->kind == Condition::Kind::multiple_of)
    return smt_.is_multiple(number_of(symbol), scaled(condition->divisor));
  if (subject_of(*condition) == Json::Type::number) {
    Term low = scaled(policy::Decimal::of(condition->values[0]));
    Term high = number_of(symbol);
    if (condition->kind == Condition::Kind::at_most) std::swap(low, high);
    return condition->exclusive ? smt_.negate(smt_.at_most(high, low)) : smt_.at_most(low, high);
  }
  if (subject_of(*condition) != Json::Type::object) return new_atom(symbol, condition);
  if (condition->kind == Condition::Kind::required) return member_of(symbol, condition->name).present;
  if (condition->kind == Condition::Kind::member) {
    Symbol& member = member_of(symbol, condition->name);
    return smt_.implies(member.present, encode(member, condition->parts[0]));
  }
  return symbol.waiting.emplace_back(condition, smt_.new_flag()).second;
}

Term Encoder::translate_one_of(Symbol& symbol, const ConditionPtr& condition) {
  std::vector<Term> options;
  if (!condition->texts.empty())
    options.push_back(smt_.all({symbol.is(Json::Type::string), new_atom(symbol, condition)}));
  for (const Json& value : condition->values) {
    Term same = smt_.constant(true);
    if (value.is_bool()) same = value.is_true() ? symbol.truth : smt_.negate(symbol.truth);
    if (value.is_number()) same = smt_.equal(number_of(symbol), scaled(policy::Decimal::of(value)));
    if (value.is_array() || value.is_object()) same = encode(symbol, spelled_out(value));
    options.push_back(smt_.all({symbol.is(value.type()), same}));
  }
  return smt_.any(options);
}

/// Nothing ties the source to the value here, which can only make more values seem possible.
Term Encoder::translate_source(Symbol& symbol, policy::Source source) {
  if (!symbol.from_task) {
    symbol.from_task = smt_.new_flag();
    symbol.from_trusted = smt_.any({*symbol.from_task, smt_.new_flag()});
    solver_.prefer(symbol.is(Json::Type::string));
  }
  return smt_.implies(smt_.any({symbol.is(Json::Type::string), symbol.is(Json::Type::number)}),
                      source == policy::Source::task ? *symbol.from_task : *symbol.from_trusted);
}

Term Encoder::new_atom(Symbol& symbol, const ConditionPtr& condition) {
  return symbol.atoms[identities_.of(condition).number] = smt_.new_flag();
}

const ConditionPtr& Encoder::spelled_out(const Json& value) {
  namespace should = policy::should;
  ConditionPtr& condition = spelled_out_[&value];
  if (condition) return condition;
  const std::size_t size = value.items().size() + value.members().size();
  std::vector<ConditionPtr> parts = {should::have_min_size(value.type(), size),
                                     should::have_max_size(value.type(), size)};
  for (std::size_t index = 0; index < value.items().size(); ++index) {
    parts.push_back(should::have_item(index, should::be_one_of({value.items()[index]})));
  }
  for (const auto& [name, member] : value.members()) {
    parts.insert(parts.end(),
                 {should::have_required(name), should::have_member(name, should::be_one_of({member}))});
  }
  return condition = should::all(std::move(parts));
}

/// From the top down: a parent's definitions may name new members of its children, but not of itself.
void Encoder::define_waiting(Symbol& symbol) {
  for (const auto& [condition, flag] : symbol.waiting)
    solver_.require(smt_.equal(flag, define_over_members(symbol, condition)));
  for (const auto& entry : symbol.members) define_waiting(*entry.second);
}

Term Encoder::define_over_members(Symbol& symbol, const ConditionPtr& condition) {
  std::vector<Term> parts;
  if (condition->kind == Condition::Kind::every_member) {
    parts.push_back(new_atom(symbol, condition));
    for (const auto& [name, member] : symbol.members) {
      if (!policy::holds_for_text(*condition->parts[0], name)) continue;
      parts.push_back(smt_.implies(member->present, encode(*member, condition->parts[1])));
    }
    return smt_.all(parts);
  }
  if (!symbol.other_members) {
    symbol.other_members = smt_.new_integer();
    solver_.require(smt_.at_most(smt_.integer("0"), *symbol.other_members));
    solver_.prefer(smt_.at_most(*symbol.other_members, smt_.integer("2")));
  }
  for (const auto& entry : symbol.members) parts.push_back(entry.second->present);
  const Term size = smt_.count(*symbol.other_members, parts);
  const Term bound = smt_.integer(std::to_string(condition->count));
  return condition->kind == Condition::Kind::min_size ? smt_.at_most(bound, size) : smt_.at_most(size, bound);
}

Json::Type Encoder::type_in_model(const Symbol& symbol) {
  for (const Json::Type type :
       {Json::Type::object, Json::Type::array, Json::Type::null, Json::Type::boolean, Json::Type::number}) {
    if (solver_.is_true(symbol.is(type))) return type;
  }
  return Json::Type::string;
}

Json Encoder::number_in_model(const Symbol& symbol) {
  if (!symbol.number) return 0;
  return Json::number(policy::Decimal::parse(solver_.digits_of(*symbol.number)).shifted(-places_).plain());
}

void Encoder::explain_model() {
  forget_explanation(*root_);
  explain(*root_, condition_);
}

bool Encoder::is_true(Symbol& symbol, const ConditionPtr& condition) {
  return solver_.is_true(encode(symbol, condition));
}

void Encoder::explain(Symbol& symbol, const ConditionPtr& condition) {
  if (!symbol.explained.insert(identities_.of(condition).number).second) return;
  switch (condition->kind) {
    case Condition::Kind::all:
    case Condition::Kind::any:
      // One part that settles the matter explains it alone.
      for (const ConditionPtr& part : condition->parts) {
        if (is_true(symbol, part) == (condition->kind == Condition::Kind::any)) return explain(symbol, part);
      }
      [[fallthrough]];
    case Condition::Kind::negation:
      for (const ConditionPtr& part : condition->parts) explain(symbol, part);
      return;
    case Condition::Kind::one_of:
      if (!condition->texts.empty() && solver_.is_true(symbol.is(Json::Type::string)))
        need_atom(symbol, condition);
      for (const Json& value : condition->values) {
        if (!(value.is_array() || value.is_object()) || !solver_.is_true(symbol.is(value.type()))) continue;
        explain(symbol, spelled_out(value));
      }
      return;
    case Condition::Kind::has_type:
    case Condition::Kind::source:
      return;
    default:
      if (solver_.is_true(symbol.is(subject_of(*condition)))) explain_leaf(symbol, condition);
  }
}

void Encoder::explain_leaf(Symbol& symbol, const ConditionPtr& condition) {
  if (condition->kind == Condition::Kind::member) {
    Symbol& member = member_of(symbol, condition->name);
    if (solver_.is_true(member.present)) explain(member, condition->parts[0]);
  } else if (condition->kind == Condition::Kind::every_member) {
    std::vector<Symbol*> bound;
    for (const auto& [name, member] : symbol.members) {
      if (!solver_.is_true(member->present) || !policy::holds_for_text(*condition->parts[0], name)) continue;
      if (!is_true(*member, condition->parts[1])) return explain(*member, condition->parts[1]);
      bound.push_back(member.get());
    }
    for (Symbol* member : bound) explain(*member, condition->parts[1]);
    need_atom(symbol, condition);
  } else if (subject_of(*condition) == Json::Type::string || subject_of(*condition) == Json::Type::array) {
    need_atom(symbol, condition);
  }
}

void Encoder::need_atom(Symbol& symbol, const ConditionPtr& condition) {
  const std::uint32_t identity = identities_.of(condition).number;
  const Term flag = symbol.atoms.at(identity);
  const bool holds = solver_.is_true(flag);
  symbol.needed[identity] = {{condition, holds}, holds ? flag : smt_.negate(flag)};
}

}  // namespace cofferdam::prover
