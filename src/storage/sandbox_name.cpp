#include "storage/sandbox_name.hpp"

#include <algorithm>
#include <cctype>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::storage {
namespace {

bool starts_a_name(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0;
}

bool continues_a_name(char character) {
  return starts_a_name(character) || character == '.' || character == '_' || character == '-';
}

}  // namespace

Result<SandboxName> SandboxName::parse(std::string_view text) {
  if (text.empty() || text.size() > max_length || !starts_a_name(text.front()) ||
      !std::all_of(text.begin(), text.end(), continues_a_name)) {
    return bad_input(
        "`{}` cannot name a sandbox: use up to {} letters, digits, `.`, `_` and `-`, starting with a letter "
        "or "
        "a digit",
        printable(text, 80), max_length);
  }
  return SandboxName(std::string(text));
}

SandboxName SandboxName::after(std::string_view text) {
  std::string name;
  for (const char character : text) {
    if (name.size() == max_length) break;
    if (name.empty() && !starts_a_name(character)) continue;
    name += continues_a_name(character) ? character : '-';
  }
  return SandboxName(name.empty() ? "project" : name);
}

std::string Account::folder(std::string_view area) const {
  return fmt::format("{}/{}/{}", state, area, owner.empty() ? "local" : sha256_hex(owner).substr(0, 32));
}

}  // namespace cofferdam::storage
