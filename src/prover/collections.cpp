// Both are a row of slots. Some conditions bind every slot, and each demand must be met by at least one. An
// object's member is a slot that holds {"name": ..., "value": ...}.
#include "prover/collections.hpp"

#include <map>
#include <optional>
#include <set>

#include "prover/search.hpp"

namespace cofferdam::prover {
namespace {

namespace should = policy::should;

constexpr std::uint64_t max_witness_items = 1'000'000;

struct Row {
  /// Binds each slot from `from` on, or as a demand, some slot from there on.
  struct Reach {
    std::uint64_t from;
    ConditionPtr condition;
  };
  enum class Repeats : std::uint8_t { free, none, none_by_name, some };

  SizeRange size;
  std::vector<Reach> bindings;
  std::vector<Reach> demands;
  std::map<std::uint64_t, std::vector<ConditionPtr>> placed;  ///< What binds one slot only.
  Repeats repeats = Repeats::free;
};

class RowSearch {
 public:
  RowSearch(Row row, Search& search) : row_(std::move(row)), search_(search) {
    for (const auto* reaches : {&row_.bindings, &row_.demands}) {
      for (const Row::Reach& reach : *reaches) alike_from_ = std::max(alike_from_, reach.from);
    }
    if (!row_.placed.empty()) alike_from_ = std::max(alike_from_, row_.placed.rbegin()->first + 1);
  }

  Outcome run() {
    if (row_.size.least > row_.size.most) return Outcome::none();
    if (can_fill(row_.size.least) && each_demand_fits() &&
        (row_.repeats == Row::Repeats::some ? pair_up() : place(0, 0))) {
      return {Outcome::Kind::found, std::move(found_)};
    }
    return undecided_ ? Outcome::unknown() : Outcome::none();
  }

 private:
  std::optional<Sample> sample(std::uint64_t slot, const ConditionPtr& extra = nullptr) {
    std::vector<ConditionPtr> parts;
    if (extra) parts.push_back(extra);
    const bool is_twin = twins_ && (slot == twins_->first || slot == twins_->second);
    for (const std::uint64_t index :
         is_twin ? std::vector{twins_->first, twins_->second} : std::vector{slot}) {
      for (const Row::Reach& binding : row_.bindings) {
        if (index >= binding.from) parts.push_back(binding.condition);
      }
      const auto own = row_.placed.find(index);
      if (own != row_.placed.end()) parts.insert(parts.end(), own->second.begin(), own->second.end());
    }
    Outcome outcome = search_.find(parts);
    undecided_ = undecided_ || outcome.kind == Outcome::Kind::unknown;
    return outcome.is_found() ? std::optional(std::move(outcome.sample)) : std::nullopt;
  }

  bool out_of_time() {
    const bool passed = search_.deadline().passed();
    undecided_ = undecided_ || passed;
    return passed;
  }

  /// Before anything is placed, one slot past `alike_from_` stands for all the later ones.
  bool can_fill(std::uint64_t length) {
    for (std::uint64_t slot = 0; slot < std::min(length, alike_from_ + 1); ++slot) {
      if (!sample(slot)) return false;
    }
    return true;
  }

  /// Spares `place` from trying every arrangement of the others before it meets a hopeless demand.
  bool each_demand_fits() {
    return std::all_of(row_.demands.begin(), row_.demands.end(), [&](const Row::Reach& demand) {
      for (std::uint64_t slot = 0; slot <= alike_from_ && slot < row_.size.most && sample(slot); ++slot) {
        if (slot >= demand.from && sample(slot, demand.condition)) return true;
      }
      return false;
    });
  }

  /// Tries each two slots as the ones that are equal.
  bool pair_up() {
    for (std::uint64_t second = 1; second <= alike_from_ + 1 && second < row_.size.most; ++second) {
      for (std::uint64_t first = 0; first < second && !out_of_time(); ++first) {
        twins_ = {first, second};
        if (sample(first) && place(0, second + 1)) return true;
      }
    }
    return false;
  }

  /// Gives each demand from `index` on to a slot. The slots from `used` on have been given nothing.
  bool place(std::size_t index, std::uint64_t used) {
    if (index == row_.demands.size())
      return fill(std::max(used, row_.size.least), std::max(used, alike_from_));
    const Row::Reach& demand = row_.demands[index];
    for (std::uint64_t slot = demand.from; slot <= std::max(used, alike_from_) && slot < row_.size.most;
         ++slot) {
      if (out_of_time()) return false;
      row_.placed[slot].push_back(demand.condition);
      if (sample(slot) && place(index + 1, std::max(used, slot + 1))) return true;
      row_.placed[slot].pop_back();
    }
    return false;
  }

  bool fill(std::uint64_t length, std::uint64_t alike_from) {
    std::vector<Sample> items;
    const bool distinct = row_.repeats == Row::Repeats::none || row_.repeats == Row::Repeats::none_by_name;
    for (std::uint64_t slot = 0; slot < (distinct ? length : std::min(length, alike_from + 1)); ++slot) {
      std::set<std::uint64_t> moved;
      std::optional<Sample> item = distinct ? distinct_sample(slot, items, moved) : sample(slot);
      if (!item) return false;
      items.push_back(*std::move(item));
    }
    if (length > max_witness_items) {
      undecided_ = true;
      return false;
    }
    found_.value = Json::array();
    for (const Sample& item : items) found_.add_sources_of(item);
    for (std::size_t slot = 0; slot < length; ++slot)
      found_.value.push(items[std::min(slot, items.size() - 1)].value);
    return true;
  }

  [[nodiscard]] const Json& key_of(const Sample& item) const {
    return row_.repeats == Row::Repeats::none_by_name ? item.value["name"] : item.value;
  }
  [[nodiscard]] ConditionPtr on_key(ConditionPtr condition) const {
    return row_.repeats == Row::Repeats::none_by_name ? should::have_member("name", std::move(condition))
                                                      : condition;
  }

  /// A value for `slot` unlike all of `items`. If every value that fits is taken, its holder is moved to
  /// another: the augmenting path of a bipartite matching.
  std::optional<Sample> distinct_sample(std::uint64_t slot, std::vector<Sample>& items,
                                        std::set<std::uint64_t>& moved) {
    if (out_of_time()) return std::nullopt;
    std::vector<Json> keys;
    keys.reserve(items.size());
    for (const Sample& item : items) keys.push_back(key_of(item));
    if (auto fresh = sample(slot, on_key(should::fail(should::be_one_of(keys))))) return fresh;
    for (std::uint64_t holder = 0; holder < items.size(); ++holder) {
      if (holder == slot || moved.contains(holder)) continue;
      std::optional<Sample> taken = sample(slot, on_key(should::be_one_of({keys[holder]})));
      if (!taken) continue;
      moved.insert(holder);
      if (auto other = distinct_sample(holder, items, moved)) {
        items[holder] = *std::move(other);
        return taken;
      }
    }
    return std::nullopt;
  }

  Row row_;
  Search& search_;
  std::uint64_t alike_from_ = 0;  ///< The row treats all slots from here on alike.
  std::optional<std::pair<std::uint64_t, std::uint64_t>> twins_;
  bool undecided_ = false;
  Sample found_;
};

}  // namespace

Outcome find_array(const std::vector<Literal>& literals, Search& search) {
  Row row;
  for (const Literal& literal : literals) {
    const Condition& condition = *literal.condition;
    if (row.size.narrow(literal)) continue;
    if (condition.kind == Condition::Kind::unique_items) {
      row.repeats = literal.holds ? Row::Repeats::none : Row::Repeats::some;
      continue;
    }
    const ConditionPtr part = literal.holds ? condition.parts[0] : should::fail(condition.parts[0]);
    if (condition.kind == Condition::Kind::item) {
      row.placed[condition.count].push_back(part);
      if (!literal.holds) row.size.least = std::max(row.size.least, condition.count + 1);
    } else {
      (literal.holds ? row.bindings : row.demands).push_back({condition.count, part});
    }
  }
  return RowSearch(std::move(row), search).run();
}

Outcome find_other_members(const std::vector<Literal>& literals, const std::vector<Json>& taken,
                           Search& search) {
  Row row{.repeats = Row::Repeats::none_by_name};
  const ConditionPtr free_name =
      should::all({should::have_type(Json::Type::string), should::fail(should::be_one_of(taken))});
  row.bindings.push_back(
      {0, should::all({should::have_type(Json::Type::object), should::have_required("name"),
                       should::have_required("value"), should::have_member("name", free_name)})});
  for (const Literal& literal : literals) {
    if (row.size.narrow(literal)) continue;
    const ConditionPtr passes =
        should::any({should::have_member("name", should::fail(literal.condition->parts[0])),
                     should::have_member("value", literal.condition->parts[1])});
    (literal.holds ? row.bindings : row.demands)
        .push_back({0, literal.holds ? passes : should::fail(passes)});
  }
  Outcome outcome = RowSearch(std::move(row), search).run();
  Json object = Json::object();
  for (const Json& member : outcome.sample.value.items())
    object.members().emplace_back(member["name"].text(), member["value"]);
  outcome.sample.value = std::move(object);
  return outcome;
}

}  // namespace cofferdam::prover
