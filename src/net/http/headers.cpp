#include "net/http/headers.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace cofferdam::net {

std::optional<std::string> HttpHeaders::get(std::string_view name) const {
  for (const auto& [key, value] : fields) {
    if (equal_ignoring_case(key, name)) return value;
  }
  return std::nullopt;
}

std::size_t HttpHeaders::count(std::string_view name) const {
  return static_cast<std::size_t>(std::count_if(fields.begin(), fields.end(), [&](const auto& field) {
    return equal_ignoring_case(field.first, name);
  }));
}

HttpHeaders& HttpHeaders::set(std::string_view name, std::string value) {
  erase(name);
  fields.emplace_back(name, std::move(value));
  return *this;
}

void HttpHeaders::erase(std::string_view name) {
  std::erase_if(fields, [&](const auto& field) { return equal_ignoring_case(field.first, name); });
}

std::string HttpHeaders::media_type() const {
  const std::string value = get("Content-Type").value_or("");
  return lower(trim(std::string_view(value).substr(0, value.find(';'))));
}

std::optional<std::string> HttpHeaders::bearer_token() const {
  constexpr std::string_view scheme = "bearer ";
  const std::string value = get("Authorization").value_or("");
  if (count("Authorization") != 1 || !equal_ignoring_case(value.substr(0, scheme.size()), scheme)) {
    return std::nullopt;
  }
  return std::string(trim(std::string_view(value).substr(scheme.size())));
}

Result<std::string> HttpHeaders::serialise() const {
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; };
  std::string text;
  for (const auto& [name, value] : fields) {
    if (!is_http_token(name)) return bad_input("`{}` is no header name", printable(name, 100));
    if (std::any_of(value.begin(), value.end(), is_control)) {
      return bad_input("the header {} holds a line break or another control character", name);
    }
    text.append(name).append(": ").append(value).append("\r\n");
  }
  return text;
}

bool is_http_token(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), [](char c) {
    return c > ' ' && c <= '~' && !std::string_view("\"(),/:;<=>?@[\\]{}").contains(c);
  });
}

}  // namespace cofferdam::net
