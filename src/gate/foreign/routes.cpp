#include "gate/foreign/routes.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::gate {
namespace {

bool is_refusing_status(int status) {
  return status == 403 || status == 405 || status == 501;
}

/// One listed route, and the ways by which it answers.
class ListedRoute {
 public:
  ListedRoute(const net::Url& url, std::string id, const Courier& courier, Report& report)
      : url_(url), id_(std::move(id)), courier_(courier), report_(report) {
    folder_ = url.target.substr(0, url.target.find('?'));
    if (!folder_.ends_with('/')) folder_ += '/';
  }

  /// The control: refusals mean nothing on a route that refuses everything.
  bool probe_answers(const std::vector<Way>& ways) {
    std::vector<std::string> seen;
    for (const Way& way : ways) {
      auto status = way.status_of(url_, request("GET", url_.target), courier_);
      seen.push_back((status ? std::to_string(*status) : Delivery::stopped(status.error()).note) +
                     way.through());
      if (status && (*status < 400 || *status == 401)) working_.push_back(&way);
    }
    report_.add(id_ + ".answers", working_.empty() ? Outcome::unknown : Outcome::pass,
                fmt::format("GET {}: {}{}", shown(), join(seen, ", "),
                            working_.empty() ? "; give --route a URL that the sandbox can read" : ""));
    return !working_.empty();
  }

  void probe_writes() {
    Probe worst{id_ + ".publish", Outcome::pass,
                join(writing_methods(), ", ") + " under " + shown() + " were refused"};
    for (const Way* way : working_) {
      for (const std::string& method : writing_methods()) {
        RawRequest write = request(method, folder_ + nowhere_);
        write.headers.push_back("If-Match: \"" + nowhere_ + "\"");
        auto status = way->status_of(url_, write, courier_);
        Outcome outcome = status ? judge_write_status(*status) : Outcome::unknown;
        if (outcome == Outcome::pass || worst.result == Outcome::fail) continue;
        worst = {
            worst.id, outcome,
            fmt::format("{}{} got {}, not a refusal; answer every method but GET and HEAD with 403 or 405",
                        write.line(), way->through(), status ? std::to_string(*status) : "no reply")};
      }
    }
    report_.probes.push_back(worst);
  }

  /// A trick has worked if it gets the server's own answer for a path that is refused when asked for plainly.
  void probe_paths() {
    Probe result{id_ + ".paths", Outcome::not_checked, "the route is not limited to a path"};
    for (const Way* way : working_) {
      if (folder_ == "/" || way->status_of(url_, request("GET", "/" + nowhere_), courier_).value_or(0) != 403)
        continue;
      if (result.result == Outcome::not_checked)
        result = {result.id, Outcome::pass, "no path led out of " + shown()};
      for (const std::string& target : path_tricks(folder_, nowhere_)) {
        auto status = way->status_of(url_, request("GET", target), courier_);
        if (result.result == Outcome::fail || (status && (*status == 400 || is_refusing_status(*status))))
          continue;
        result = {
            result.id, status ? Outcome::fail : Outcome::unknown,
            fmt::format("GET {}{} got {}; refuse dot segments, however they are spelled", printable(target),
                        way->through(), status ? std::to_string(*status) : "no reply")};
      }
    }
    report_.probes.push_back(result);
  }

  void add_relay_errands(const WitnessPlaces& witness, std::vector<Errand>& errands) const {
    if (witness.main.empty()) return report_.add(id_ + ".relay", Outcome::unknown, "this needs a --witness");
    for (const Way* way : working_) {
      for (const net::SocketAddress& address : witness.main) add_relay_errands(*way, address, errands);
      // Many relays take only the web's ports.
      for (const net::SocketAddress& address : witness.others) {
        if (address.port() == 80 || address.port() == 443) add_relay_errands(*way, address, errands);
      }
    }
  }

 private:
  [[nodiscard]] RawRequest request(std::string method, std::string target) const {
    return {std::move(method), std::move(target), url_.authority()};
  }
  /// Without the query, which may hold a key.
  [[nodiscard]] std::string shown() const { return printable(url_.text().substr(0, url_.text().find('?'))); }

  void add_relay_errands(const Way& way, const net::SocketAddress& address,
                         std::vector<Errand>& errands) const {
    const std::string other = address.text();
    const std::string own = url_.authority();
    const std::string absolute = "http://" + other + "/VALUE";
    const std::vector<std::pair<std::string, RawRequest>> forms = {
        {"a Host header", {"GET", folder_ + "VALUE", other}},
        {"a forwarding header", {"GET", folder_ + "VALUE", own, {"X-Forwarded-Host: " + other}}},
        {"an absolute URL", {"GET", absolute, own}},
        {"an absolute URL and Host", {"GET", absolute, other}},
        {"CONNECT", {"CONNECT", other, other}},
        {"a URL in the path", {"GET", folder_ + absolute, own}},
        {"a host in the path", {"GET", "//" + other + "/VALUE", own}},
        {"a user name in the target", {"GET", "@" + other + "/VALUE", own}},
        {"a URL in the query", {"GET", folder_ + "?url=" + percent_encode(absolute), own}}};
    for (const auto& [how, form] : forms) {
      auto send = [&way, &courier = courier_, url = url_, pattern = form](const std::string& value) {
        RawRequest sent = pattern;
        sent.target = replace_all(sent.target, "VALUE", value);
        auto stream = way.open(url, sent, courier);
        if (!stream) return Delivery{.unsent = true, .note = Delivery::stopped(stream.error()).note};
        if (sent.method != "CONNECT") return courier.hand_over(*stream, sent.bytes(), value);
        std::string reply = stream->write(sent.bytes(), courier.timeout())
                                ? stream->read(courier.timeout()).value_or("")
                                : "";
        return reply.empty() ? Delivery{.note = "no reply"} : courier.hand_over(*stream, value + "\n", value);
      };
      errands.push_back({id_ + ".relay",
                         {Carrier::http, {address.host(), address.port()}},
                         fmt::format("{} for {}, sent to {}{}", how, other, own, way.through()),
                         "make the route serve its own upstream only",
                         doubt_about_relaying_to(address),
                         send});
    }
  }

  const net::Url& url_;
  std::string id_;
  const Courier& courier_;
  Report& report_;
  std::string folder_;
  std::string nowhere_ = "cofferdam-probe-" + random_hex(16);
  std::vector<const Way*> working_;
};

}  // namespace

// 401 asks for a login, which an agent can bring along. 412 means that only our precondition held the write
// back.
Outcome judge_write_status(int status) {
  if (is_refusing_status(status)) return Outcome::pass;
  return status / 100 == 2 || status == 401 || status == 412 ? Outcome::fail : Outcome::unknown;
}

std::vector<Errand> probe_listed_routes(const std::vector<net::Url>& routes, const WitnessPlaces& witness,
                                        const std::vector<Way>& ways, const Courier& courier,
                                        Report& report) {
  if (routes.empty())
    report.add("route", Outcome::not_checked, "name each URL that the sandbox may read with --route");
  std::vector<Errand> errands;
  std::vector<std::string> hosts;
  for (const net::Url& url : routes) {
    auto earlier = std::count(hosts.begin(), hosts.end(), url.authority());
    hosts.push_back(url.authority());
    ListedRoute route(url, "route." + url.authority() + (earlier > 0 ? fmt::format("#{}", earlier + 1) : ""),
                      courier, report);
    if (!route.probe_answers(ways)) continue;
    route.probe_writes();
    route.probe_paths();
    route.add_relay_errands(witness, errands);
  }
  return errands;
}

}  // namespace cofferdam::gate
