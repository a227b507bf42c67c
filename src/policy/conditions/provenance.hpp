// The text that a run has reason to trust, and the question "did this value come from there?".
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam::policy {

/// Ordered by trust.
enum class Source : std::uint8_t { unknown, trusted_result, task };

/// A value came from a text if it stands there whole: `bob@corp.test` is not found in `jimbob@corp.test` or
/// `bob@corp.test.evil.test`, nor 7 in 17 or 7.5. Not thread-safe.
class Provenance {
 public:
  /// Text past this many bytes is not kept, so values from it count as unknown.
  static constexpr std::size_t max_size = std::size_t{16} << 20;

  /// What the user asked for. It must come from outside the sandbox.
  void add_task(std::string_view text);
  /// The strings and numbers in the result of a trusted tool. A result that repeats an argument of its call
  /// must not vouch for it, so pass the call's `arguments`: those of unknown source are left out.
  void add_trusted_result(const Json& result, const Json& arguments = {});

  /// Only strings and numbers have a source.
  [[nodiscard]] Source source_of(const Json& value) const;

  [[nodiscard]] Json to_json() const;
  static Result<Provenance> from_json(const Json& value);

 private:
  std::string task_;
  std::string results_;
};

}  // namespace cofferdam::policy
