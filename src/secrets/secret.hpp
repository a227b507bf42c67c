// A credential's value, the name by which records refer to it, and what stands in for it inside a sandbox.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cofferdam::secrets {

/// Sixteen hex digits that tell values apart. The same value has the same fingerprint on every machine.
std::string fingerprint(std::string_view value);

/// Bytes that cannot be copied, printed or logged by accident, and that are wiped when they go.
class Secret {
 public:
  Secret() = default;
  explicit Secret(std::string_view value) : bytes_(value.begin(), value.end()) {}
  Secret(Secret&&) noexcept = default;
  Secret& operator=(Secret&& other) noexcept;
  ~Secret();

  [[nodiscard]] Secret clone() const { return Secret(reveal()); }
  [[nodiscard]] std::string_view reveal() const { return {bytes_.data(), bytes_.size()}; }
  [[nodiscard]] bool empty() const { return bytes_.empty(); }
  [[nodiscard]] std::string fingerprint() const { return secrets::fingerprint(reveal()); }

 private:
  std::vector<char> bytes_;
};

/// Overwrites and empties a string that held a value.
void wipe(std::string& text);

/// Every placeholder ends with this.
inline constexpr std::string_view placeholder_mark = "cofferdam_placeholder";

/// `prefix`, random digits and the mark. It is not derived from any value, and no service accepts it.
std::string make_placeholder(std::string_view prefix = "");
/// Whether `token`, one credential-shaped word, is a placeholder of this run or of any other.
bool is_placeholder(std::string_view token);

}  // namespace cofferdam::secrets
