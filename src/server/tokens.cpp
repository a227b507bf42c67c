#include "server/tokens.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/files.hpp"
#include "base/path.hpp"
#include "base/text.hpp"
#include "server/stored.hpp"

namespace cofferdam::server {

Json TokenRecord::to_json() const {
  Json value = Json::object({{"id", id()}});
  const Json who = identity.to_json();
  for (const std::string_view key : {"user", "roles", "expires"}) value.set(key, who[key]);
  return value.set("created", format_time(created));
}

Tokens::Tokens(const std::string& state) : folder_(join_path(state, "service/tokens")) {}

Result<std::string> Tokens::create(const Identity& identity, Time at) const {
  TRY(check_user_name(identity.user));
  if (identity.user.starts_with(oidc_user_prefix)) {
    return bad_input("names that start with `{}` are kept for an OIDC issuer's users", oidc_user_prefix);
  }
  std::string token = std::string(api_token_prefix) + random_hex(64);
  const TokenRecord record{sha256_hex(token), identity, at};
  TRY(write_stored(path_of(record.digest), record.to_json()));
  return token;
}

Result<TokenRecord> Tokens::find(const std::string& digest) const {
  const std::optional<Json> stored = TRY(read_stored(path_of(digest)));
  if (!stored) return refuse("the token is not valid");
  const Json& value = *stored;
  TokenRecord record{digest,
                     {.user = value["user"].text(), .expires = parse_time(value["expires"].text())},
                     parse_time(value["created"].text()).value_or(Time())};
  const bool expiry_read = record.identity.expires || (value.find("expires") && value["expires"].is_null());
  if (!check_user_name(record.identity.user) || !expiry_read) {
    return fail("the record of token {} is damaged", record.id());
  }
  for (const std::string& name : value["roles"].texts()) {
    if (const auto role = parse_role(name)) record.identity.roles.insert(*role);
  }
  return record;
}

Result<std::vector<TokenRecord>> Tokens::list() const {
  std::vector<TokenRecord> records;
  for (const std::string& digest : TRY(list_stored(folder_))) records.push_back(TRY(find(digest)));
  std::stable_sort(records.begin(), records.end(), [](const TokenRecord& left, const TokenRecord& right) {
    return left.created < right.created;
  });
  return records;
}

Result<TokenRecord> Tokens::revoke(std::string_view id) const {
  for (const TokenRecord& record : TRY(list())) {
    if (record.id() != id) continue;
    TRY(remove_tree(path_of(record.digest)));
    return record;
  }
  return bad_input("no token has that id; `cofferdam token list` shows them");
}

std::string Tokens::path_of(const std::string& digest) const {
  return join_path(folder_, digest + ".json");
}

}  // namespace cofferdam::server
