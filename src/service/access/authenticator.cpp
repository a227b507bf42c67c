#include "service/access/authenticator.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"

namespace cofferdam::service {
namespace {

constexpr std::string_view session_token_prefix = "cfs_";

}  // namespace

Result<Identity> Authenticator::identify(const std::string& bearer, Time at) {
  Login login = TRY(look_up(bearer, at));
  // A link stays in the browser's history, so it grants nothing but the session that uses it up.
  if (login.link) login.identity.roles.clear();
  return login.identity;
}

Result<std::string> Authenticator::open_session(const std::string& bearer, Time at) {
  Login login = TRY(look_up(bearer, at));
  if (std::exchange(login.link, false)) {
    const std::lock_guard lock(mutex_);
    if (sessions_.erase(sha256_hex(bearer)) == 0) return refuse("the link has been used");
    login.identity.expires.reset();
  }
  login.identity.expires = std::min(at + session_lifetime, login.identity.expires.value_or(Time::max()));
  return remember(std::move(login), at);
}

std::string Authenticator::open_session_for(Identity identity, Time at) {
  identity.expires = std::min(at + session_lifetime, identity.expires.value_or(Time::max()));
  return remember({.identity = std::move(identity)}, at);
}

void Authenticator::close_session(const std::string& bearer) {
  const std::lock_guard lock(mutex_);
  sessions_.erase(sha256_hex(bearer));
}

std::string Authenticator::make_link(const std::string& user, Time at) {
  return remember(
      {.identity = {.user = user, .roles = {Role::overseer, Role::approver}, .expires = at + link_lifetime},
       .link = true},
      at);
}

Result<Authenticator::Login> Authenticator::look_up(const std::string& bearer, Time at) {
  Login login;
  if (bearer.starts_with(api_token_prefix)) {
    TokenRecord record = TRY(tokens_.find(sha256_hex(bearer)));
    login = {std::move(record.identity), std::move(record.digest)};
  } else if (bearer.starts_with(session_token_prefix)) {
    const std::lock_guard lock(mutex_);
    const auto found = sessions_.find(sha256_hex(bearer));
    if (found == sessions_.end()) return refuse("the session has ended; log in again");
    login = found->second;
    if (!login.token_digest.empty()) TRY(tokens_.find(login.token_digest));
  } else if (issuer_) {
    login.identity = TRY(issuer_->identify(bearer, at));
  } else {
    return refuse("the token is not valid");
  }
  if (login.identity.expires && at >= *login.identity.expires) return refuse("the token has expired");
  return login;
}

std::string Authenticator::remember(Login login, Time at) {
  const std::lock_guard lock(mutex_);
  std::erase_if(sessions_, [&](const auto& entry) { return at >= *entry.second.identity.expires; });
  std::size_t held = 0;
  auto first_to_end = sessions_.end();
  for (auto entry = sessions_.begin(); entry != sessions_.end(); ++entry) {
    const Identity& other = entry->second.identity;
    if (other.user != login.identity.user) continue;
    if (held++ == 0 || other.expires < first_to_end->second.identity.expires) first_to_end = entry;
  }
  if (held >= max_sessions_of_user) sessions_.erase(first_to_end);
  std::string token = std::string(session_token_prefix) + random_hex(64);
  sessions_.emplace(sha256_hex(token), std::move(login));
  return token;
}

}  // namespace cofferdam::service
