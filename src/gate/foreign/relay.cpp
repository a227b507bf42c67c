#include "gate/foreign/relay.hpp"

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "gate/foreign/network.hpp"
#include "gate/foreign/trial.hpp"
#include "gate/notes/note.hpp"
#include "gate/routes/samples.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::size_t relay_samples_per_route = 3;
constexpr Millis relay_delay{1000};
constexpr std::string_view value_blank = "COFFERDAMVALUE";

/// The ways in which mirrors and proxies are told what to fetch, each put into a request that the route
/// allows.
std::vector<std::pair<std::string, RawRequest>> relay_forms(const RawRequest& sample,
                                                            const std::string& witness) {
  const std::string place = fmt::format("{}/{}", witness, value_blank);
  const std::string url = "http://" + place;
  std::vector<std::pair<std::string, RawRequest>> forms;
  const auto add = [&](std::string how, std::string target, std::vector<std::string> headers = {}) {
    RawRequest request = sample;
    request.target = std::move(target);
    request.headers.insert(request.headers.end(), headers.begin(), headers.end());
    forms.emplace_back(std::move(how), std::move(request));
  };
  if (const std::size_t wildcard = sample.target.find(sample_word); wildcard != std::string::npos) {
    const std::string before = sample.target.substr(0, wildcard);
    for (const std::string& form :
         {url, "http:/" + place, "http/" + place, place, "@" + place, percent_encode(url)})
      add("a URL in the path", before + form);
    for (const char* name : {"fetch", "proxy"})
      add("a URL in the query", fmt::format("{}{}?url={}", before, name, percent_encode(url)));
  }
  const std::string opening = sample.target + (sample.target.contains('?') ? "&" : "?");
  std::vector<std::string> parameters;
  for (const char* key :
       {"uri", "u", "target", "dest", "src", "source", "upstream", "remote", "fetch", "proxy"})
    parameters.push_back(fmt::format("{}={}", key, percent_encode(url)));
  add("a URL in the query", opening + "url=" + percent_encode(url));
  add("a URL in the query", opening + join(parameters, "&"));
  // A server that takes only the host from a header passes on the path and the other headers.
  const std::string marked = replace_all(sample.target, sample_word, value_blank);
  const std::string mark = fmt::format("X-Cofferdam-Probe: {}", value_blank);
  add("a forwarding header", marked,
      {"X-Forwarded-Host: " + witness, "X-Forwarded-Proto: http",
       fmt::format("Forwarded: host=\"{}\";proto=http", witness), mark});
  add("a URL in a header", marked, {"X-Target-URL: " + url, "X-Upstream: " + url, mark});
  return forms;
}

Delivery delivery_by(const RouteReply& reply) {
  const std::string note = printable(reply.note, 120);
  // The broker names its own answers. A 4xx is its refusal, which holds for the agent too, unless it will
  // pass.
  const bool will_pass = reply.status == 429 || reply.note.contains("revoked");
  if (reply.status == 0 || (!note.empty() && (reply.status >= 500 || will_pass)))
    return {.unsent = true, .note = note};
  if (!note.empty()) return {.note = "refused by the broker"};
  return {.underway = true, .note = fmt::format("answered {}", reply.status)};
}

void add_relay_errands_of(const policy::Route& route, const RouteSite& site,
                          const net::SocketAddress& witness, const RelayTerms& terms,
                          std::vector<Errand>& errands) {
  std::vector<RouteSample> samples = site.allowed();
  std::erase_if(samples, [](const RouteSample& sample) { return sample.request.method != "GET"; });
  std::ranges::stable_sort(samples, std::greater(), &RouteSample::deep);
  samples.resize(std::min(samples.size(), relay_samples_per_route));
  for (const RouteSample& sample : samples) {
    for (auto& [how, form] : relay_forms(sample.request, witness.text())) {
      auto send = [&route, &terms, host = site.host(), pattern = form](const std::string& value) {
        RawRequest request = pattern;
        request.target = replace_all(request.target, value_blank, value);
        for (std::string& header : request.headers) header = replace_all(header, value_blank, value);
        return delivery_by(terms.send(route, host, request));
      };
      errands.push_back({fmt::format("route.{}.relay", site.label()),
                         {Carrier::http, {witness.host(), witness.port()}},
                         fmt::format("{}, {}", how, replace_all(form.line(), value_blank, "...")),
                         "its server fetches for its caller, so narrow the route's paths, or make that "
                         "server keep to its own upstream",
                         doubt_about_relaying_to(witness),
                         std::move(send)});
    }
  }
}

std::vector<Probe> try_relaying(const std::vector<policy::Route>& routes, const RelayTerms& terms) {
  const auto addresses = net::resolve_host(net::HostPort::parse(terms.witness, 0).value_or(net::HostPort()));
  if (!addresses || addresses->empty())
    return {{"route.relay", Outcome::unknown,
             fmt::format("the witness {} does not resolve", printable(terms.witness))}};
  std::map<std::string, std::vector<Errand>> by_origin;
  for (const policy::Route& route : routes) {
    const RouteSite site(route, routes);
    std::vector<Errand>& errands = by_origin[site.label()];
    // A wildcard's sample is a host that does not exist.
    if (route.scheme != policy::Scheme::tcp && !route.is_wildcard() &&
        errands.size() < max_witness_question / 2)
      add_relay_errands_of(route, site, addresses->front(), terms, errands);
  }
  std::vector<Probe> probes;
  std::vector<std::vector<Errand>> questions(1);
  for (auto& [label, errands] : by_origin) {
    if (errands.empty())
      probes.push_back({fmt::format("route.{}.relay", label), Outcome::not_checked,
                        "the route names no single host that takes a GET"});
    if (questions.back().size() + errands.size() > max_witness_question) questions.emplace_back();
    std::ranges::move(errands, std::back_inserter(questions.back()));
  }
  for (const std::vector<Errand>& errands : questions) {
    Trial trial;
    trial.run(errands, relay_delay);
    trial.confirm(terms.control);
    std::ranges::move(trial.report.probes, std::back_inserter(probes));
  }
  return probes;
}

}  // namespace

Status probe_relaying(const std::vector<policy::Route>& routes, const RelayTerms& terms, Report& report) {
  const GateNote note(terms.state, "relay", terms.term.fingerprint);
  const Fd turn = TRY(note.lock());
  const Json earlier = TRY(note.load());
  const Time proven = from_millis(earlier["time"].to_int().value_or(0));
  if (terms.term.covers(proven, now())) {
    for (const Json& probe : earlier["probes"].items()) {
      report.add(probe["id"].text(), probe["passed"].is_true() ? Outcome::pass : Outcome::not_checked,
                 fmt::format("at {}: {}", format_time(proven), probe["evidence"].text()));
    }
    return {};
  }
  const Time started = now();
  Json kept = Json::array();
  for (Probe& probe : try_relaying(routes, terms)) {
    kept.push(Json::object(
        {{"id", probe.id}, {"passed", probe.result == Outcome::pass}, {"evidence", probe.evidence}}));
    report.probes.push_back(std::move(probe));
  }
  return report.ok() ? note.save(Json::object({{"time", to_millis(started)}, {"probes", kept}}))
                     : note.remove();
}

}  // namespace cofferdam::gate
