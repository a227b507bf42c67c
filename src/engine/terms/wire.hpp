// Reads an object of Docker's API as Docker does: keys in any case, and null or a zero value for "not set".
// Unlike Docker it passes over nothing: a key that nobody asked for is refused if it has a value.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/json.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::engine {

/// What has come of reading one request.
struct Reading {
  /// The fields that the operator lets a client ask for and go without.
  std::vector<std::string> droppable;
  std::vector<std::string> dropped;
  std::optional<Error> fault;  ///< The first.

  void keep(const Failure& failure) {
    if (!fault) fault = failure.error();
  }
  [[nodiscard]] Status outcome() const { return fault ? Failure(*fault) : Status(); }
};

/// Getters return something empty after a fault. Destroying it checks the keys that are left.
class Wire {
 public:
  /// Both must outlive this.
  Wire(const Json& object, Reading& reading);
  Wire(const Wire&) = delete;
  ~Wire();

  const Json& value(std::string_view key);
  std::string text(std::string_view key);
  bool flag(std::string_view key);
  std::int64_t integer(std::string_view key);
  /// A list of strings, or one string.
  std::vector<std::string> texts(std::string_view key);
  const std::vector<Json>& list(std::string_view key);
  const std::vector<Json::Member>& entries(std::string_view key);
  Variables table(std::string_view key);

  /// These change nothing, or the client acts on them itself.
  void pass_over(std::initializer_list<std::string_view> keys);
  /// The key's value cannot be honoured: it is refused for that cause, or dropped on the record.
  void decline(std::string_view key, std::string_view cause);
  /// Declines the key if it has a value that is none of `harmless`.
  void allow_only(std::string_view key, std::initializer_list<std::string_view> harmless,
                  std::string_view cause);
  void reject(std::string_view key, std::string_view problem);

  [[nodiscard]] Reading& reading() const { return reading_; }

 private:
  const Json& typed(std::string_view key, Json::Type type, std::string_view wanted);

  const Json& object_;
  Reading& reading_;
  std::vector<bool> asked_;
};

/// Whether Go would take it for a field that was not set.
bool is_blank(const Json& value);

}  // namespace cofferdam::engine
