// What an event says. Each kind of event is one declared type in this folder, listed in catalog.cpp; writing,
// reading and docs/reference/events.md all follow from it.
//
//     TRY(context.record(events::Taint{.source = "workspace"}));
//     if (const auto taint = event.as<events::Taint>()) label(taint->source);
//
// What was stored must still be read: a field that is added to a kind is sparse or optional, and none is
// renamed.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include <compare>
#include "base/json/record.hpp"

namespace cofferdam::events {

template <class T>
concept Kind = Record<T> && requires {
  { T::kind } -> std::convertible_to<std::string_view>;
  { T::meaning } -> std::convertible_to<std::string_view>;
};

template <class Enum>
  requires requires(Enum value) { enum_names(value); }
constexpr std::string_view name_of(Enum value) {
  return enum_names(value).at(static_cast<std::size_t>(value));
}

enum class Decision : std::uint8_t { deny, ask, allow };
constexpr auto enum_names(Decision /*unused*/) {
  return std::to_array<std::string_view>({"deny", "ask", "allow"});
}

/// What events of all kinds are told apart by, and all that a flood leaves of them. Each member is the field
/// of that name, if the event has one.
struct Gist {
  /// What Cofferdam or the config chose, so the agent cannot make up more sorts. The claims rest on these.
  struct Sort {
    std::optional<Decision> decision;
    std::string rule;
    std::string code;
    std::string secret;
    std::string by;
    std::optional<bool> blocked;
    std::optional<bool> approved;
    std::string place;
    std::string store;

    void fields(Shape& shape);
    auto operator<=>(const Sort&) const = default;
  };
  /// What the agent may have chosen. Long texts are cut.
  struct Subject {
    std::string tool;
    std::string host;
    std::string name;
    std::string address;
    std::optional<int> port;
    std::string source;
    std::string fingerprint;

    void fields(Shape& shape);
    auto operator<=>(const Subject&) const = default;
  };

  Sort sort;
  Subject subject;
  void fields(Shape& shape);
};

/// The kind and the fields of an event. Only a declared type makes one; what comes as JSON is checked.
class Entry {
 public:
  template <Kind T>
  Entry(const T& event) : kind_(T::kind), fields_(encode(event)) {}
  /// From the ledger or another process. See `fault`. A kind or a key that is not declared is no fault, since
  /// a later release may have written it.
  static Entry read(std::string kind, Json fields);
  /// Stands for `count` events of `kind` that a flood left no room for.
  static Entry fold(std::string kind, const Gist& gist, std::int64_t count);

  [[nodiscard]] const std::string& kind() const { return kind_; }
  /// An object, for showing and storing. It never holds a secret's value.
  [[nodiscard]] const Json& fields() const { return fields_; }
  /// Why the fields are not what the kind declares; empty if they are.
  [[nodiscard]] const std::string& fault() const { return fault_; }

  template <Kind T>
  [[nodiscard]] bool is() const {
    return kind_ == T::kind;
  }
  /// Nothing if it is of another kind, malformed or folded. A run's parts see events before any is folded.
  template <Kind T>
  [[nodiscard]] std::optional<T> as() const {
    if (!is<T>() || !fault_.empty() || is_folded()) return std::nullopt;
    return decode<T>(fields_, {.ignore_unknown = true}).value();
  }
  /// Empty if it is malformed.
  [[nodiscard]] Gist gist() const;
  [[nodiscard]] std::optional<Decision> decision() const;
  [[nodiscard]] bool is_folded() const;

  /// How many equal events it stands for.
  [[nodiscard]] std::int64_t count() const;
  void set_count(std::int64_t count);
  /// Equal for events that differ only in their count.
  [[nodiscard]] std::string likeness() const;

  /// Passes all text through `redact`, but for the words that its type declares.
  void redact(const std::function<std::string(std::string_view)>& redact);
  /// Cuts long texts, and if it is still larger than `size` bytes empties its largest members.
  void abridge(std::size_t size);

 private:
  Entry(std::string kind, Json fields) : kind_(std::move(kind)), fields_(std::move(fields)) {}

  std::string kind_;
  Json fields_;
  std::string fault_;
};

}  // namespace cofferdam::events
