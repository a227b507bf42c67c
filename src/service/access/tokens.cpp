#include "service/access/tokens.hpp"

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "fleet/stored.hpp"

namespace cofferdam::service {
namespace {

struct StoredToken {
  std::string id;
  std::string user;
  std::set<Role> roles;
  fleet::StoredExpiry expires;
  fleet::StoredTime created;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("user", user);
    shape.field("roles", roles);
    shape.field("expires", expires);
    shape.field("created", created);
  }
};

}  // namespace

Json TokenRecord::to_json() const {
  return encode(StoredToken{id(), identity.user, identity.roles, {identity.expires}, {created}});
}

Tokens::Tokens(const std::string& state) : folder_(join_path(state, "service/tokens")) {}

Result<std::string> Tokens::create(const Identity& identity, Time at) const {
  TRY(check_user_name(identity.user));
  if (identity.user.starts_with(oidc_user_prefix)) {
    return bad_input("names that start with `{}` are kept for an OIDC issuer's users", oidc_user_prefix);
  }
  std::string token = std::string(api_token_prefix) + random_hex(64);
  const TokenRecord record{sha256_hex(token), identity, at};
  TRY(fleet::write_stored(path_of(record.digest), record.to_json()));
  return token;
}

Result<TokenRecord> Tokens::find(const std::string& digest) const {
  const auto stored = TRY(fleet::read_stored<StoredToken>(path_of(digest)));
  if (!stored) return refuse("the token is not valid");
  if (!check_user_name(stored->user)) return fail("the record of token {} is damaged", printable(stored->id));
  return TokenRecord{digest,
                     {.user = stored->user, .roles = stored->roles, .expires = stored->expires.time},
                     stored->created.time};
}

Result<std::vector<TokenRecord>> Tokens::list() const {
  std::vector<TokenRecord> records;
  for (const std::string& digest : TRY(fleet::list_stored(folder_))) records.push_back(TRY(find(digest)));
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

}  // namespace cofferdam::service
