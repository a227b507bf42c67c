#include "secrets/sources/login_file.hpp"

#include "base/text/encoding.hpp"

namespace cofferdam::secrets {
namespace {

constexpr std::int64_t start_of_2100 = 4'102'444'800;

struct LoginBlanks {
  std::string_view placeholder;
  Json source;
  Time time;

  [[nodiscard]] Json token(Json claims) const {
    claims.set("exp", start_of_2100);
    return fmt::format("{}.{}.{}", to_base64url(R"({"alg":"none","typ":"JWT"})"), to_base64url(claims.dump()),
                       placeholder);
  }

  void fill(Json& value) const {
    for (Json& item : value.items()) fill(item);
    for (auto& [key, member] : value.members()) fill(member);
    const std::string text = value.text();
    if (!text.starts_with('{') || !text.ends_with('}')) return;
    const std::string_view blank = std::string_view(text).substr(1, text.size() - 2);
    const Json& field = field_at(source, blank.substr(blank.find(':') + 1));
    if (blank == "placeholder") value = placeholder;
    if (blank == "now") value = format_time(time);
    if (blank == "jwt") value = token(Json::object());
    if (blank.starts_with("jwt:")) value = token(token_claims(field.text()));
    if (blank.starts_with("source:")) value = field;
  }
};

}  // namespace

Json fill_login(const Json& shape, std::string_view placeholder, const Credential& credential, Time time) {
  Json login = shape;
  LoginBlanks{placeholder, parse_json(credential.document.reveal()).value_or(Json()), time}.fill(login);
  return login;
}

}  // namespace cofferdam::secrets
