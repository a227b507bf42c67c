#include "policy/pattern/automaton.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "base/text/text.hpp"

namespace cofferdam::policy {
namespace {

using StateId = Automaton::StateId;

/// Thompson's construction, with assertions still in it. It is built from the end backwards.
class DraftAutomaton {
 public:
  struct Node {
    /// `set` reads a character, `choice` goes on to any of `next`, and an assertion goes on if it holds.
    Regex::Kind kind = Regex::Kind::choice;
    const CharSet* set = nullptr;
    std::vector<StateId> next;
  };

  std::vector<Node> nodes;
  bool has_boundaries = false;

  [[nodiscard]] bool too_large() const { return nodes.size() > max_automaton_states; }
  StateId add(Node node) {
    nodes.push_back(std::move(node));
    return static_cast<StateId>(nodes.size() - 1);
  }

  /// The node that matches `regex` and goes on to `then`.
  StateId build(const Regex& regex, StateId then) {
    if (too_large()) return then;
    switch (regex.kind) {
      case Regex::Kind::sequence:
        for (std::size_t left = regex.parts.size(); left > 0; --left)
          then = build(regex.parts[left - 1], then);
        // A node for the empty sequence too, so that the limit on nodes bounds nested repeats of it.
        return regex.parts.empty() ? add({.next = {then}}) : then;
      case Regex::Kind::choice: {
        Node fork;
        for (const Regex& part : regex.parts) fork.next.push_back(build(part, then));
        return add(std::move(fork));
      }
      case Regex::Kind::repeat:
        return build_repeat(regex, then);
      default:
        has_boundaries |= regex.kind == Regex::Kind::boundary || regex.kind == Regex::Kind::no_boundary;
        return add({regex.kind, &regex.set, {then}});
    }
  }

 private:
  StateId build_repeat(const Regex& regex, StateId then) {
    if (regex.most == 0U) return add({.next = {then}});
    StateId entry = then;
    std::uint32_t copies = regex.least;
    if (regex.most) {
      for (std::uint32_t count = regex.least; count < *regex.most && !too_large(); ++count) {
        entry = add({.next = {build(regex.parts[0], entry), then}});
      }
    } else {
      const StateId loop = add({});
      const StateId body = build(regex.parts[0], loop);
      nodes[loop].next = {body, then};
      entry = copies == 0 ? loop : body;
      if (copies > 0) --copies;
    }
    for (; copies > 0 && !too_large(); --copies) entry = build(regex.parts[0], entry);
    return entry;
  }
};

/// Removes assertions by pairing each node with what came before it and what may come after.
class AssertionRemover {
 public:
  AssertionRemover(const DraftAutomaton& draft, StateId final_node, Extent extent)
      : draft_(draft), final_node_(final_node), extent_(extent) {}

  Result<Automaton> run(StateId entry) {
    state_for({entry, edge, any_side});
    // Expanding a place may add more.
    while (result_.states.size() < places_.size()) {
      if (places_.size() > max_automaton_states || draft_.too_large()) {
        return bad_input("it needs more than {} states; lower its counts", max_automaton_states);
      }
      Automaton::State expanded = expand(places_[result_.states.size()]);
      result_.states.push_back(std::move(expanded));
    }
    return std::move(result_);
  }

 private:
  /// What stands on one side of a position: the string's edge, a word character or another character.
  static constexpr unsigned edge = 1;
  static constexpr unsigned word = 2;
  static constexpr unsigned other = 4;
  static constexpr unsigned any_side = edge | word | other;

  struct Place {
    StateId node;
    unsigned before;
    unsigned after;  ///< Every side that the assertions passed since the last character permit.
  };

  StateId state_for(Place place) {
    const std::uint64_t key = std::uint64_t{place.node} << 6U | place.before << 3U | place.after;
    const auto [entry, is_new] = states_.try_emplace(key, places_.size());
    if (is_new) places_.push_back(place);
    return entry->second;
  }

  void add_move(Automaton::State& state, const CharSet& set, StateId node, unsigned side) {
    if (set.empty()) return;
    const auto [entry, is_new] = sets_.try_emplace(set, result_.sets.size());
    if (is_new) result_.sets.push_back(set);
    state.moves.push_back({entry->second, state_for({node, side, any_side})});
  }

  void add_moves(Automaton::State& state, const CharSet& set, StateId node, unsigned after) {
    // Nothing asserts after the final node, so its one loop need not tell words apart.
    if (!draft_.has_boundaries || (node == final_node_ && after == any_side)) {
      if ((after & other) != 0) add_move(state, set, node, other);
      return;
    }
    if ((after & word) != 0) add_move(state, set.intersected(CharSet::word()), node, word);
    if ((after & other) != 0) add_move(state, set.intersected(CharSet::word().inverted()), node, other);
  }

  static unsigned sides_permitted(Regex::Kind assertion, unsigned before) {
    const unsigned like_before = before == word ? word : edge | other;
    switch (assertion) {
      case Regex::Kind::start:
        return before == edge ? any_side : 0;
      case Regex::Kind::end:
        return edge;
      case Regex::Kind::boundary:
        return any_side & ~like_before;
      case Regex::Kind::no_boundary:
        return like_before;
      default:
        return any_side;
    }
  }

  Automaton::State expand(Place place) {
    Automaton::State state;
    const DraftAutomaton::Node& node = draft_.nodes[place.node];
    if (place.node == final_node_) {
      state.accepts = (place.after & edge) != 0;
      if (extent_ == Extent::anywhere) add_moves(state, CharSet::everything(), final_node_, place.after);
    } else if (node.kind == Regex::Kind::set) {
      add_moves(state, *node.set, node.next[0], place.after);
    } else if (const unsigned after = place.after & sides_permitted(node.kind, place.before); after != 0) {
      for (const StateId next : node.next) state.skips.push_back(state_for({next, place.before, after}));
    }
    return state;
  }

  const DraftAutomaton& draft_;
  StateId final_node_;
  Extent extent_;
  Automaton result_;
  std::vector<Place> places_;
  std::unordered_map<std::uint64_t, StateId> states_;
  std::map<CharSet, std::uint32_t> sets_;
};

/// Drops the edges into states that can never accept, so that a walk ends as soon as it has failed.
void drop_dead_ends(Automaton& automaton) {
  std::vector<std::vector<StateId>> sources(automaton.states.size());
  std::vector<StateId> pending;
  for (StateId id = 0; id < automaton.states.size(); ++id) {
    const Automaton::State& state = automaton.states[id];
    for (const Automaton::Move& move : state.moves) sources[move.target].push_back(id);
    for (const StateId target : state.skips) sources[target].push_back(id);
    if (state.accepts) pending.push_back(id);
  }
  std::vector<bool> alive(automaton.states.size());
  while (!pending.empty()) {
    const StateId id = pending.back();
    pending.pop_back();
    if (!alive[id]) pending.insert(pending.end(), sources[id].begin(), sources[id].end());
    alive[id] = true;
  }
  for (Automaton::State& state : automaton.states) {
    std::erase_if(state.moves, [&](const Automaton::Move& move) { return !alive[move.target]; });
    std::erase_if(state.skips, [&](StateId target) { return !alive[target]; });
  }
}

}  // namespace

Result<Automaton> Automaton::compile(const Regex& regex, Extent extent) {
  const Regex anything{.kind = Regex::Kind::repeat, .parts = {{Regex::Kind::set, CharSet::everything()}}};
  DraftAutomaton draft;
  const StateId final_node = draft.add({});
  StateId entry = draft.build(regex, final_node);
  if (extent == Extent::anywhere) entry = draft.build(anything, entry);
  Automaton automaton = TRY(AssertionRemover(draft, final_node, extent).run(entry));
  drop_dead_ends(automaton);
  return automaton;
}

Automaton Automaton::of_words(const std::vector<std::string>& words) {
  Automaton trie{.states = {State{}}};
  std::map<char32_t, std::uint32_t> set_of;
  std::map<std::pair<StateId, char32_t>, StateId> children;
  for (const std::string& word : words) {
    StateId state = 0;
    for (std::size_t at = 0; at < word.size();) {
      const char32_t character = next_utf8(word, at).value_or(0xFFFD);
      const auto [set, is_new_set] = set_of.try_emplace(character, trie.sets.size());
      if (is_new_set) trie.sets.push_back(CharSet::of(character));
      const auto [child, is_new_child] = children.try_emplace({state, character}, trie.states.size());
      if (is_new_child) {
        trie.states[state].moves.push_back({set->second, child->second});
        trie.states.emplace_back();
      }
      state = child->second;
    }
    trie.states[state].accepts = true;
  }
  return trie;
}

Automaton Automaton::reversed() const {
  // Every state moves up by one, to make room for a new start.
  Automaton mirror{std::vector<State>(states.size() + 1), sets};
  for (StateId id = 0; id < states.size(); ++id) {
    for (const Move& move : states[id].moves)
      mirror.states[move.target + 1].moves.push_back({move.set, id + 1});
    for (const StateId target : states[id].skips) mirror.states[target + 1].skips.push_back(id + 1);
    if (states[id].accepts) mirror.states[0].skips.push_back(id + 1);
  }
  mirror.states[1].accepts = true;
  drop_dead_ends(mirror);
  return mirror;
}

Walker::Walker(const Automaton& automaton)
    : automaton_(&automaton), visited_in_(automaton.states.size()), absorbs_(automaton.states.size()) {
  const CharSet everything = CharSet::everything();
  for (StateId id = 0; id < automaton.states.size(); ++id) {
    if (!automaton.states[id].accepts) continue;
    for (const Automaton::Move& move : automaton.states[id].moves) {
      if (move.target == id && automaton.sets[move.set] == everything) absorbs_[id] = true;
    }
  }
}

Walker::StateSet Walker::start() {
  pending_.push_back(0);
  return close();
}

Walker::StateSet Walker::step(const StateSet& from, char32_t character) {
  for (const StateId id : from) {
    for (const Automaton::Move& move : automaton_->states[id].moves) {
      if (automaton_->sets[move.set].contains(character)) pending_.push_back(move.target);
    }
  }
  return close();
}

bool Walker::accepts(const StateSet& set) const {
  return std::any_of(set.begin(), set.end(), [&](StateId id) { return automaton_->states[id].accepts; });
}

bool Walker::accepts_any_rest(const StateSet& set) const {
  return set.size() == 1 && absorbs_[set[0]];
}

Walker::StateSet Walker::close() {
  StateSet reached;
  ++round_;
  while (!pending_.empty()) {
    const StateId id = pending_.back();
    pending_.pop_back();
    if (std::exchange(visited_in_[id], round_) == round_) continue;
    if (absorbs_[id]) {
      pending_.clear();
      return {id};
    }
    const Automaton::State& state = automaton_->states[id];
    if (state.accepts || !state.moves.empty()) reached.push_back(id);
    pending_.insert(pending_.end(), state.skips.begin(), state.skips.end());
  }
  std::sort(reached.begin(), reached.end());
  return reached;
}

}  // namespace cofferdam::policy
