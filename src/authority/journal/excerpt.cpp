#include "authority/journal/excerpt.hpp"

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "secrets/detect/detect.hpp"

namespace cofferdam::authority {
namespace {

constexpr std::size_t longest_kept_string = 512;

void digest_long_strings(Json& value) {
  if (value.text().size() > longest_kept_string) {
    value = fmt::format("[{} bytes, sha256 {}]", value.text().size(), sha256_hex(value.text()));
  }
  for (Json& item : value.items()) digest_long_strings(item);
  for (Json::Member& member : value.members()) digest_long_strings(member.second);
}

void mask_credentials_within(Json& value) {
  if (value.is_string()) value = mask_credentials(value.text());
  for (Json& item : value.items()) mask_credentials_within(item);
  for (Json::Member& member : value.members()) mask_credentials_within(member.second);
}

}  // namespace

std::string mask_credentials(std::string text) {
  for (const secrets::Detection& found : secrets::detect(text)) {
    std::string mask = fmt::format("[{} {}]", found.finding.kind, found.finding.fingerprint);
    // A private key is broken into lines, so it cannot be picked out.
    if (!text.contains(found.value) && !text.contains(mask)) return mask;
    text = replace_all(text, found.value, mask);
  }
  return text;
}

std::size_t weight_of(const Json& value) {
  std::size_t weight = 2 + value.text().size() + value.number_text().size();
  for (const Json& item : value.items()) weight += weight_of(item);
  for (const auto& [key, member] : value.members()) weight += key.size() + 3 + weight_of(member);
  return weight;
}

bool abridge_arguments(Json& arguments) {
  const bool is_too_large = weight_of(arguments) > max_recorded_arguments;
  if (is_too_large) digest_long_strings(arguments);
  if (arguments.is_null() || (is_too_large && weight_of(arguments) > max_recorded_arguments))
    arguments = Json::object();
  mask_credentials_within(arguments);
  return is_too_large;
}

}  // namespace cofferdam::authority
