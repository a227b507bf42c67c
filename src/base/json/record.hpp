// Declared types for events, messages and stored files. A record names its fields once; writing, strict
// reading and the docs' tables all follow from that.
//
//     struct Signal {
//       static constexpr std::string_view verb = "signal";  // Only for one of several kinds of message.
//       int number = 0;
//       std::optional<std::string> reason;
//
//       void fields(Shape& shape) {
//         shape.field("number", number, "as in signal(7)");
//         shape.field("reason", reason);
//       }
//     };
//
//     Json json = encode(Signal{.number = 9});             // {"verb": "signal", "number": 9}
//     auto order = TRY(decode<std::variant<Start, Signal>>(json));
//
// A field is a bool, an integer, a double, a string, a Json, Millis, Time (as milliseconds), a record, a
// variant of records that have a `verb`, an enum E for which `enum_names(E)` returns a std::array of names in
// order, or an optional, vector, set or map by string of these. For any other type, specialise Coder.
#pragma once

#include <concepts>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam {

struct Coding {
  /// A string that is not UTF-8 travels as `{"bytes": HEX}`, where JSON alone would damage it.
  bool exact_bytes = false;
  /// Reading passes over keys that the record does not declare.
  bool ignore_unknown = false;
};

/// Has `name()`, `write(value, coding)` and `read(json, value, coding)`.
template <class T>
struct Coder;

/// One row of a record's table.
struct FieldInfo {
  std::string_view key;
  std::string type;
  bool required = false;
  std::string_view meaning;
};

/// What a record's `fields` is called with. It writes, reads or describes.
class Shape {
 public:
  /// Must be there. But an optional is left out when it is empty, and may be absent or null.
  template <class T>
  void field(std::string_view key, T& value, std::string_view meaning = {}) {
    visit(key, &value, erased<T>, {.required = true, .written = true}, meaning);
  }
  template <class T>
  void field(std::string_view key, std::optional<T>& value, std::string_view meaning = {}) {
    visit(key, &value, erased<std::optional<T>>, {.required = false, .written = value.has_value()}, meaning);
  }
  /// Always written, an empty optional as null. If it is absent, the member keeps its default.
  template <class T>
  void defaulted(std::string_view key, T& value, std::string_view meaning = {}) {
    visit(key, &value, erased<T>, {.required = false, .written = true}, meaning);
  }
  /// Left out when it is empty, zero or false, and may be absent.
  template <class T>
  void sparse(std::string_view key, T& value, std::string_view meaning = {}) {
    bool blank = false;
    if constexpr (requires { value.empty(); }) {
      blank = value.empty();
    } else {
      blank = value == T{};
    }
    visit(key, &value, erased<T>, {.required = false, .written = !blank}, meaning);
  }
  /// Last: an object of all the members that are not declared.
  void rest(Json& others);

  /// For Coder; a record is passed as its address, with the function that calls its `fields`.
  using Declare = void (*)(void* record, Shape& shape);
  static Json write(const void* record, Declare declare, std::string_view verb, Coding coding);
  static Status read(const Json& json, void* record, Declare declare, std::string_view verb, Coding coding);
  static std::vector<FieldInfo> describe(void* record, Declare declare);

 private:
  struct Erased {
    std::string (*name)();
    Json (*write)(const void* value, Coding coding);
    Status (*read)(const Json& json, void* value, Coding coding);
  };
  template <class T>
  static constexpr Erased erased = {
      [] { return std::string(Coder<T>::name()); },
      [](const void* value, Coding coding) { return Coder<T>::write(*static_cast<const T*>(value), coding); },
      [](const Json& json, void* value, Coding coding) {
        return Coder<T>::read(json, *static_cast<T*>(value), coding);
      }};
  struct Presence {
    bool required;
    bool written;
  };

  Shape() = default;
  void visit(std::string_view key, void* value, const Erased& type, Presence presence,
             std::string_view meaning);

  Coding coding_;
  Json* output_ = nullptr;
  const Json* input_ = nullptr;
  std::vector<FieldInfo>* table_ = nullptr;
  std::vector<const Json*> taken_;
  std::optional<Error> fault_;
};

template <class T>
concept Record = requires(T record, Shape& shape) { record.fields(shape); };

/// A record with no fields: the reply to a request that only succeeds or fails.
struct Done {
  void fields(Shape& /*shape*/) {}
};

template <class T>
Json encode(const T& value, Coding coding = {}) {
  return Coder<T>::write(value, coding);
}

/// A missing field, a wrong type, an unknown key and an unknown verb are all bad input.
template <class T>
Result<T> decode(const Json& json, Coding coding = {}) {
  T value{};
  if (Status read = Coder<T>::read(json, value, coding); !read) return Failure(std::move(read).error());
  return value;
}

template <Record T>
std::vector<FieldInfo> describe_fields() {
  T record{};
  return Shape::describe(&record, Coder<T>::declare);
}

/// For std::visit: `std::visit(Overloaded{[](const A&) {...}, [](const B&) {...}}, message)`.
template <class... Visitors>
struct Overloaded : Visitors... {
  using Visitors::operator()...;
};
template <class... Visitors>
Overloaded(Visitors...) -> Overloaded<Visitors...>;

/// "WANTED is expected, not a string", at the line of `json`.
Failure wrong_type(const Json& json, std::string_view wanted);
Result<std::int64_t> read_integer(const Json& json, std::int64_t min, std::int64_t max);
/// The place of the string `json` among `names`.
Result<std::size_t> read_name(const Json& json, std::span<const std::string_view> names);
/// The place of the `verb` of the object `json` among `verbs`.
Result<std::size_t> read_verb(const Json& json, std::span<const std::string_view> verbs);
std::string list_names(std::span<const std::string_view> names);

template <>
struct Coder<std::string> {
  static std::string_view name() { return "text"; }
  static Json write(const std::string& value, Coding coding);
  static Status read(const Json& json, std::string& value, Coding coding);
};

template <>
struct Coder<bool> {
  static std::string_view name() { return "flag"; }
  static Json write(bool value, Coding /*coding*/) { return value; }
  static Status read(const Json& json, bool& value, Coding coding);
};

template <>
struct Coder<double> {
  static std::string_view name() { return "number"; }
  static Json write(double value, Coding /*coding*/) { return value; }
  static Status read(const Json& json, double& value, Coding coding);
};

template <>
struct Coder<Json> {
  static std::string_view name() { return "JSON"; }
  static Json write(const Json& value, Coding /*coding*/) { return value; }
  static Status read(const Json& json, Json& value, Coding coding);
};

template <>
struct Coder<Millis> {
  static std::string_view name() { return "milliseconds"; }
  static Json write(Millis value, Coding /*coding*/) { return value.count(); }
  static Status read(const Json& json, Millis& value, Coding coding);
};

template <>
struct Coder<Time> {
  static std::string_view name() { return "milliseconds since 1970"; }
  static Json write(Time value, Coding /*coding*/) { return to_millis(value); }
  static Status read(const Json& json, Time& value, Coding coding);
};

template <>
struct Coder<std::uint64_t> {
  static std::string_view name() { return "integer"; }
  static Json write(std::uint64_t value, Coding /*coding*/) { return value; }
  static Status read(const Json& json, std::uint64_t& value, Coding coding);
};

template <std::integral T>
struct Coder<T> {
  static std::string_view name() { return "integer"; }
  static Json write(T value, Coding /*coding*/) { return value; }
  static Status read(const Json& json, T& value, Coding /*coding*/) {
    value =
        static_cast<T>(TRY(read_integer(json, std::numeric_limits<T>::min(), std::numeric_limits<T>::max())));
    return {};
  }
};

template <class T>
  requires std::is_enum_v<T>
struct Coder<T> {
  static std::string name() { return list_names(enum_names(T{})); }
  static Json write(T value, Coding /*coding*/) {
    return enum_names(T{}).at(static_cast<std::size_t>(value));
  }
  static Status read(const Json& json, T& value, Coding /*coding*/) {
    value = static_cast<T>(TRY(read_name(json, enum_names(T{}))));
    return {};
  }
};

template <Record T>
struct Coder<T> {
  static std::string_view name() { return "object"; }
  static void declare(void* record, Shape& shape) { static_cast<T*>(record)->fields(shape); }
  static constexpr std::string_view verb() {
    if constexpr (requires { std::integral_constant<std::size_t, std::string_view(T::verb).size()>(); }) {
      return T::verb;
    } else {
      return {};
    }
  }
  static Json write(const T& value, Coding coding) { return Shape::write(&value, declare, verb(), coding); }
  static Status read(const Json& json, T& value, Coding coding) {
    return Shape::read(json, &value, declare, verb(), coding);
  }
};

template <class T>
struct Coder<std::optional<T>> {
  static std::string name() { return std::string(Coder<T>::name()); }
  static Json write(const std::optional<T>& value, Coding coding) {
    return value ? Coder<T>::write(*value, coding) : Json();
  }
  static Status read(const Json& json, std::optional<T>& value, Coding coding) {
    value.reset();
    return json.is_null() ? Status() : Coder<T>::read(json, value.emplace(T{}), coding);
  }
};

template <class List>
struct ListCoder {
  using Item = typename List::value_type;
  static std::string name() { return "list of " + std::string(Coder<Item>::name()); }
  static Json write(const List& list, Coding coding) {
    Json json = Json::array();
    for (const Item& item : list) json.push(Coder<Item>::write(item, coding));
    return json;
  }
  static Status read(const Json& json, List& list, Coding coding) {
    if (!json.is_array()) return wrong_type(json, "a list");
    list.clear();
    for (const Json& item : json.items()) list.insert(list.end(), TRY(decode<Item>(item, coding)));
    return {};
  }
};

template <class T>
struct Coder<std::vector<T>> : ListCoder<std::vector<T>> {};
template <class T, class Order>
struct Coder<std::set<T, Order>> : ListCoder<std::set<T, Order>> {};

/// Its keys must be UTF-8, whatever the coding.
template <class T, class Order>
struct Coder<std::map<std::string, T, Order>> {
  using Map = std::map<std::string, T, Order>;
  static std::string name() { return "table of " + std::string(Coder<T>::name()); }
  static Json write(const Map& map, Coding coding) {
    Json json = Json::object();
    for (const auto& [key, value] : map) json.members().emplace_back(key, Coder<T>::write(value, coding));
    return json;
  }
  static Status read(const Json& json, Map& map, Coding coding) {
    if (!json.is_object()) return wrong_type(json, "an object");
    map.clear();
    for (const auto& [key, value] : json.members()) TRY(Coder<T>::read(value, map[key], coding));
    return {};
  }
};

template <Record... Kinds>
struct Coder<std::variant<Kinds...>> {
  using Variant = std::variant<Kinds...>;
  static std::string_view name() { return "object"; }
  static Json write(const Variant& value, Coding coding) {
    return std::visit([&](const auto& kind) { return encode(kind, coding); }, value);
  }
  static Status read(const Json& json, Variant& value, Coding coding) {
    static constexpr std::string_view verbs[] = {Kinds::verb...};
    static constexpr Status (*readers[])(const Json&, Variant&, Coding) = {read_as<Kinds>...};
    return readers[TRY(read_verb(json, verbs))](json, value, coding);
  }

 private:
  template <class Kind>
  static Status read_as(const Json& json, Variant& value, Coding coding) {
    return Coder<Kind>::read(json, value.template emplace<Kind>(), coding);
  }
};

}  // namespace cofferdam
