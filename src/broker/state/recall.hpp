// What allowed responses have established, and later requests may rest on: the addresses that they handed
// out, and the ids that they showed. Both are bounded, and the oldest go first.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "broker/io/loop.hpp"
#include "net/http/headers.hpp"
#include "policy/routes/table.hpp"

namespace cofferdam::broker {

/// An address that a response handed out: in a redirect, as another page, or as an action of Git LFS.
struct Referral {
  std::string referrer;          ///< The host that answered.
  policy::RequestTarget target;  ///< As it was handed out, however the client spells it.
  /// For another page of a list: the secret that the first was read with, or "".
  std::optional<std::string> page_secret;
  net::HttpHeaders headers;  ///< That the referrer told the client to send.
};

class Referrals {
 public:
  /// A referral for GET also serves HEAD.
  void add(const policy::Destination& destination, std::string_view method, Referral referral, Instant now);
  [[nodiscard]] std::optional<Referral> find(const policy::Destination& destination, std::string_view method,
                                             const policy::RequestTarget& target, Instant now) const;

 private:
  struct Entry {
    Referral referral;
    Instant expiry;
    std::size_t size = 0;
    std::size_t places = 0;  ///< In `order_`.
  };
  std::map<std::string, Entry> entries_;
  std::deque<std::map<std::string, Entry>::iterator> order_;
  std::size_t size_ = 0;
};

/// The ids of GraphQL nodes and of numbered resources, each with the scope in which the service showed it.
class NodeIds {
 public:
  [[nodiscard]] bool empty() const { return order_.empty(); }
  /// `label` is that of the table of scopes, or the server of a numbered resource.
  void add(std::string_view label, std::string_view scope, std::string_view id);
  [[nodiscard]] bool has(std::string_view label, std::string_view scope, std::string_view id) const;

 private:
  std::set<std::string> digests_;
  std::deque<std::set<std::string>::iterator> order_;
};

}  // namespace cofferdam::broker
