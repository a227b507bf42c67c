#include "image/store/image.hpp"

#include <fnmatch.h>
#include <algorithm>
#include <cctype>
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "storage/record.hpp"

namespace cofferdam::image {
namespace {

constexpr std::string_view digest_prefix = "sha256:";
constexpr std::string_view usual_registry = "docker.io/";
constexpr std::string_view usual_project = "library/";
constexpr std::size_t longest_repository = 255;
constexpr std::size_t longest_tag = 128;

bool is_letter_or_digit(char character) {
  return std::isalnum(static_cast<unsigned char>(character)) != 0;
}

bool is_made_of(std::string_view text, std::string_view marks) {
  return !text.empty() &&
         std::ranges::all_of(text, [&](char one) { return is_letter_or_digit(one) || marks.contains(one); });
}

bool is_repository_part(std::string_view part) {
  return is_made_of(part, "._-") && is_letter_or_digit(part.front()) && is_letter_or_digit(part.back()) &&
         lower(part) == part;
}

/// HOST[:PORT]. To skopeo, a host that is called as one of its formats would start a path.
bool is_registry(std::string_view part) {
  const std::size_t colon = part.ends_with(']') ? part.npos : part.rfind(':');
  const std::string_view host = part.substr(0, colon);
  if (colon != part.npos &&
      (colon + 1 == part.size() || part.find_first_not_of("0123456789", colon + 1) != part.npos))
    return false;
  if (host.starts_with('[') && host.ends_with(']')) return is_made_of(host.substr(1, host.size() - 2), ":.");
  return is_made_of(host, ".-") && is_letter_or_digit(host.front()) && !names_a_path(part);
}

}  // namespace

bool is_digest(std::string_view text) {
  return text.starts_with(digest_prefix) && storage::is_digest(text.substr(digest_prefix.size()));
}

std::string digits_of(std::string_view digest) {
  return std::string(digest.substr(digest.find(':') + 1));
}

bool names_a_path(std::string_view reference) {
  return reference.starts_with("oci:") || reference.starts_with("oci-archive:") ||
         reference.starts_with("docker-archive:");
}

Result<std::string> full_name(std::string_view name) {
  const auto wrong = [&](std::string_view why) {
    return bad_input("`{}` is no image's name: {}", printable(name, 200), why);
  };
  std::string_view rest = name.starts_with("docker://") ? name.substr(name.find("//") + 2) : name;
  std::string version = ":latest";
  std::string_view digest;
  if (const std::size_t at = rest.find('@'); at != rest.npos) {
    digest = rest.substr(at + 1);
    rest = rest.substr(0, at);
    if (!is_digest(digest)) return wrong("a digest is sha256: and 64 hexadecimal digits");
  }
  if (const std::size_t at = rest.find_last_of(":/"); at != rest.npos && rest[at] == ':') {
    const std::string_view tag = rest.substr(at + 1);
    if (!is_made_of(tag, "._-") || tag.size() > longest_tag || tag[0] == '.' || tag[0] == '-')
      return wrong("its tag is malformed");
    version = rest.substr(at);
    rest = rest.substr(0, at);
  }
  if (!digest.empty()) version = "@" + std::string(digest);

  std::string registry(usual_registry);
  const std::string_view first = rest.substr(0, rest.find('/'));
  if (first.size() < rest.size() && (first.contains('.') || first.contains(':') || first == "localhost")) {
    if (!is_registry(first)) return wrong("its registry is malformed");
    if (first != "index.docker.io") registry = std::string(first) + "/";
    rest.remove_prefix(first.size() + 1);
  }
  if (!std::ranges::all_of(split(rest, '/'), is_repository_part) ||
      registry.size() + rest.size() > longest_repository)
    return wrong("a repository is up to 255 small letters, digits, \".\", \"_\", \"-\" and \"/\"");
  if (registry == usual_registry && !rest.contains('/')) registry += usual_project;
  return registry + std::string(rest) + version;
}

std::string short_name(std::string_view full) {
  if (!full.starts_with(usual_registry)) return std::string(full);
  std::string_view rest = full.substr(usual_registry.size());
  if (rest.starts_with(usual_project) && std::ranges::count(rest, '/') == 1)
    rest.remove_prefix(usual_project.size());
  // Alone, "a.b/c" is at another registry, and "oci:1" is a path.
  return std::string(!names_a_path(rest) && full_name(rest).value_or("") == full ? rest : full);
}

Result<std::string> settle_reference(std::string_view reference, const Environment& host,
                                     std::string_view base) {
  if (!names_a_path(reference)) {
    TRY(full_name(reference));
    return std::string(reference);
  }
  const std::size_t start = reference.find(':') + 1;
  const std::size_t end = std::min(reference.find(':', start), reference.size());
  const std::string path = host.resolve(reference.substr(start, end - start), base);
  if (start == end || reference.contains('\0'))
    return bad_input("`{}` names no path", printable(reference, 200));
  if (path.contains(':'))
    return bad_input("skopeo cannot read {}, since the path holds a colon", printable(path));
  return fmt::format("{}{}{}", reference.substr(0, start), path, reference.substr(end));
}

bool matches_pattern(const std::string& pattern, const std::string& full) {
  const std::string whole =
      file_name(pattern).find_first_of(":@") != std::string::npos ? pattern : pattern + "[:@]*";
  const auto takes = [&](const std::string& name) {
    return fnmatch(whole.c_str(), name.c_str(), FNM_PATHNAME) == 0;
  };
  return takes(full) || takes(short_name(full));
}

}  // namespace cofferdam::image
