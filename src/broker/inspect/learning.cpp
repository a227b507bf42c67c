#include "broker/inspect/learning.hpp"

#include <algorithm>
#include <boost/url/parse.hpp>
#include <boost/url/url.hpp>

#include "base/json/surrogates.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "broker/inspect/credential.hpp"
#include "broker/inspect/graphql_scope.hpp"
#include "broker/inspect/judged_parts.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

struct HandedAddress {
  policy::Destination destination;
  policy::RequestTarget target;
};

std::optional<HandedAddress> resolve_handed_address(const Request& request, std::string_view reference) {
  // Services leave brackets and the like unescaped, and clients take that.
  const auto escaped = [](std::string_view text) { return percent_encode(text, "%/?#:@!$&'()*+,;="); };
  const std::string own = fmt::format("{}://{}{}", policy::name_of(request.destination.scheme),
                                      request.destination.authority(), escaped(request.target.text()));
  std::string whole(trim(reference));
  if (!net::Url::parse(whole)) {
    const std::string relative = escaped(whole);
    const auto base = boost::urls::parse_uri(own);
    const auto other = boost::urls::parse_uri_reference(relative);
    boost::urls::url resolved;
    if (!base || !other || !boost::urls::resolve(*base, *other, resolved)) return std::nullopt;
    whole = resolved.c_str();
  }
  const auto url = net::Url::parse(whole);
  if (!url || url->target.size() > limits::target_size) return std::nullopt;
  const auto host = policy::Host::parse(url->server.host);
  const auto target = policy::RequestTarget::parse(url->target);
  if (!host || !target) return std::nullopt;
  const policy::Scheme scheme = url->secure() ? policy::Scheme::https : policy::Scheme::http;
  return HandedAddress{{scheme, host->text(), url->server.port}, *target};
}

bool takes_referrals_from(const policy::Route& route, const std::string& referrer) {
  return std::ranges::any_of(route.referred_by,
                             [&](const std::string& host) { return policy::host_matches(host, referrer); });
}

void hand_out(Hub& hub, const Request& request, std::string_view method, std::string_view reference,
              Referral referral) {
  auto address = resolve_handed_address(request, reference);
  if (!address || (referral.page_secret && address->destination != request.destination)) return;
  referral.referrer = request.destination.host;
  referral.target = std::move(address->target);
  const auto is_taken = [&](const policy::Route* route) {
    return takes_referrals_from(*route, referral.referrer);
  };
  if (std::ranges::any_of(hub.table->serving(address->destination), is_taken))
    hub.referrals.add(address->destination, method, std::move(referral), hub.loop.now());
}

/// From `<ADDRESS>; rel="next", <ADDRESS>; rel="last"`.
std::vector<std::string_view> linked_pages(std::string_view header) {
  std::vector<std::string_view> pages;
  for (const std::string_view link : split(header, '<')) {
    const std::size_t end = link.find('>');
    if (end == std::string_view::npos) continue;
    std::string parameters = lower(link.substr(end + 1)) + ';';
    std::erase_if(parameters, [](char c) { return c == '"' || c == ' ' || c == ','; });
    for (const char* relation : {";rel=next;", ";rel=prev;", ";rel=first;", ";rel=last;"}) {
      if (parameters.contains(relation)) pages.push_back(link.substr(0, end));
    }
  }
  return pages;
}

bool is_lfs_batch(const Request& request) {
  return request.method == "POST" && request.target.path.ends_with("/objects/batch") &&
         request.headers.media_type() == "application/vnd.git-lfs+json";
}

void hand_out_lfs_actions(Hub& hub, const Request& request, const Json& batch) {
  constexpr std::pair<const char*, const char*> methods[] = {
      {"download", "GET"}, {"upload", "PUT"}, {"verify", "POST"}};
  for (const Json& object : batch["objects"].items()) {
    for (const auto& [name, method] : methods) {
      const Json& action = object["actions"][name];
      if (!action["href"].is_string()) continue;
      Referral referral;
      for (const auto& [header, value] : action["header"].members()) {
        if (is_credential_header(header)) referral.headers.set(header, value.text());
      }
      if (referral.headers.serialise())
        hand_out(hub, request, method, action["href"].text(), std::move(referral));
    }
  }
}

bool shows_number(const Request& request, const Verdict& verdict) {
  const auto& resource = verdict.route->numbered;
  return resource && request.method == "GET" && request.target.path == resource->path;
}

/// The rules know a resource by its name, so that is what is judged and sent.
void name_numbered_resource(const Hub& hub, Request& request) {
  for (const policy::Route* route : hub.table->serving(request.destination)) {
    if (!route->numbered) continue;
    const std::string& path = request.target.path;
    const std::string& named = route->numbered->path;
    const std::size_t start = named.rfind('/') + 1;
    if (!path.starts_with(std::string_view(named).substr(0, start))) continue;
    const std::size_t end = std::min(path.find('/', start), path.size());
    if (!hub.node_ids.has(request.destination.authority(), named, path.substr(start, end - start))) continue;
    if (auto target = policy::RequestTarget::parse(named + request.target.text().substr(end)))
      request.target = *std::move(target);
  }
}

class LearningFilter final : public Filter {
 public:
  LearningFilter(Hub& hub, std::function<void(const Json&)> learn)
      : hub_(hub), learn_(std::move(learn)), share_(hub.held_bytes, 0) {}

  Judged<void> pass(std::string& data, bool last) override {
    if (!learn_) return {};
    held_ += std::exchange(data, {});
    share_.set(held_.size());
    // Nothing is learnt from such a body, so what rests on it is refused.
    const bool is_too_large = held_.size() > limits::learnt_body ||
                              (held_.size() > hub_.loop.window() && hub_.held_bytes > limits::judged_bodies);
    if (!last && !is_too_large) return {};
    if (!is_too_large && count_json_values(held_) <= limits::json_values) {
      const std::optional<std::string> mended = mend_surrogates(held_);
      learn_(parse_json(mended ? *mended : held_, {.max_depth = 128}).value_or(Json()));
    }
    learn_ = nullptr;
    data = std::exchange(held_, {});
    share_.set(0);
    return {};
  }

 private:
  Hub& hub_;
  std::function<void(const Json&)> learn_;
  std::string held_;
  Share share_;
};

}  // namespace

void recall_for(const Hub& hub, Request& request) {
  request.node_ids = &hub.node_ids;
  request.referral = hub.referrals.find(request.destination, request.method, request.target, hub.loop.now());
  if (request.referral) request.target = request.referral->target;
  if (!hub.node_ids.empty()) name_numbered_resource(hub, request);
}

void ready_for_learning(Request& outgoing, const Verdict& verdict) {
  if (outgoing.referral && !verdict.route->referred_by.empty() && verdict.route->secret.empty()) {
    for (const auto& [name, value] : outgoing.referral->headers.fields) outgoing.headers.set(name, value);
  }
  if (verdict.id_places || is_lfs_batch(outgoing) || shows_number(outgoing, verdict))
    outgoing.headers.set("Accept-Encoding", "identity");
}

void learn_from_head(Hub& hub, const Request& request, const Verdict& verdict, const Head& response) {
  if (request.method != "GET" && request.method != "HEAD") return;
  const auto follows = [&](const policy::Route& route) {
    return takes_referrals_from(route, request.destination.host);
  };
  if (std::ranges::none_of(hub.table->routes(), follows)) return;
  for (const auto& [name, value] : response.headers.fields) {
    if (response.status / 100 == 3 && is_header(name, "location")) hand_out(hub, request, "GET", value, {});
    if (!is_header(name, "link")) continue;
    for (const std::string_view page : linked_pages(value))
      hand_out(hub, request, "GET", page, {.page_secret = verdict.route->secret});
  }
}

std::unique_ptr<Filter> make_learning_filter(Hub& hub, const Request& request, const Verdict& verdict) {
  if (verdict.id_places) {
    return std::make_unique<LearningFilter>(hub, [&hub, places = verdict.id_places](const Json& body) {
      remember_ids(*places, body, hub.node_ids);
    });
  }
  if (shows_number(request, verdict)) {
    return std::make_unique<LearningFilter>(hub, [&hub, &request](const Json& body) {
      if (body["id"].is_number())
        hub.node_ids.add(request.destination.authority(), request.target.path, body["id"].dump());
    });
  }
  if (!is_lfs_batch(request)) return nullptr;
  return std::make_unique<LearningFilter>(
      hub, [&hub, &request](const Json& body) { hand_out_lfs_actions(hub, request, body); });
}

}  // namespace cofferdam::broker
