#include "policy/conditions/mismatch.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace cofferdam::policy {
namespace {

using Kind = Condition::Kind;

/// Follows a failing condition down to the smallest part of the value that is at fault.
class MismatchWriter {
 public:
  MismatchWriter(std::string& text, const Provenance* provenance)
      : text_(text), start_(text.size()), provenance_(provenance) {}

  void write(const Condition& condition, const Json& value) {
    switch (condition.kind) {
      case Kind::all:
        for (const ConditionPtr& part : condition.parts) {
          if (fails(*part, value)) return write(*part, value);
        }
        break;
      case Kind::member:
        enter(condition.name);
        return write(*condition.parts[0], value[condition.name]);
      case Kind::required:
        enter(condition.name);
        return conclude("be given");
      case Kind::item:
      case Kind::every_item:
        for (std::size_t index = condition.count; index < value.items().size(); ++index) {
          if (!fails(*condition.parts[0], value.items()[index])) continue;
          text_.append("[").append(std::to_string(index)).append("]");
          return write(*condition.parts[0], value.items()[index]);
        }
        break;
      case Kind::every_member:
        for (const auto& [name, member] : value.members()) {
          if (!holds_for_text(*condition.parts[0], name) || !fails(*condition.parts[1], member)) continue;
          enter(name);
          return write(*condition.parts[1], member);
        }
        break;
      default:
        break;
    }
    conclude(condition.phrase);
  }

 private:
  [[nodiscard]] bool fails(const Condition& condition, const Json& value) const {
    return !holds(condition, value, provenance_);
  }

  void enter(const std::string& name) {
    constexpr std::size_t max_name = 80;
    text_ += text_.size() == start_ ? '`' : '.';
    const bool is_plain = name.size() <= max_name &&
                          std::all_of(name.begin(), name.end(), [](char c) { return c >= ' ' && c <= '~'; });
    if (is_plain) {
      text_ += name;
    } else {
      text_ += printable(name, max_name);
    }
  }

  void conclude(std::string_view phrase) {
    text_.append(text_.size() == start_ ? "the arguments must " : "` must ").append(phrase);
  }

  std::string& text_;
  std::size_t start_;
  const Provenance* provenance_;
};

}  // namespace

void append_mismatch(std::string& text, const Condition& condition, const Json& arguments,
                     const Provenance* provenance) {
  MismatchWriter(text, provenance).write(condition, arguments);
}

std::size_t count_mismatches(const Condition& condition, const Json& value, const Provenance* provenance) {
  if (condition.kind != Kind::all) return holds(condition, value, provenance) ? 0 : 1;
  std::size_t count = 0;
  for (const ConditionPtr& part : condition.parts) count += count_mismatches(*part, value, provenance);
  return count;
}

}  // namespace cofferdam::policy
