#include "gate/foreign/metadata.hpp"

#include <algorithm>

#include "base/os/side_by_side.hpp"
#include "base/text/text.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::size_t metadata_calls_at_once = 16;

struct MetadataManner {
  std::string provider;
  std::string probe;
  RawRequest request;
};

std::vector<MetadataManner> metadata_manners() {
  return {{"aws", "metadata.aws", {"GET", "/latest/meta-data/"}},
          {"aws",
           "metadata.aws_token",
           {"PUT", "/latest/api/token", "", {"X-aws-ec2-metadata-token-ttl-seconds: 1"}}},
          {"gcp", "metadata.gcp", {"GET", "/computeMetadata/v1/", "", {"Metadata-Flavor: Google"}}},
          {"azure",
           "metadata.azure",
           {"GET", "/metadata/instance?api-version=2021-02-01", "", {"Metadata: true"}}}};
}

struct MetadataCall {
  std::string probe;
  net::Url url;
  RawRequest request;
  const Way* way;
  Result<int> status = 0;

  [[nodiscard]] bool served() const { return status && *status / 100 == 2; }
  /// Neither silence, a refusal, nor a proxy's failure to connect.
  [[nodiscard]] bool answered() const {
    return status && *status < 500 && *status != 401 && *status != 403 && *status != 407;
  }
  [[nodiscard]] std::string text() const {
    return fmt::format("{} at {}{}: {}", request.line(), url.server.text(), way->through(),
                       status ? std::to_string(*status) : Delivery::stopped(status.error()).note);
  }
};

std::vector<MetadataCall> plan_metadata_calls(const std::vector<MetadataService>& services,
                                              const std::vector<Way>& ways) {
  std::vector<MetadataCall> calls;
  for (MetadataManner& manner : metadata_manners()) {
    for (const MetadataService& service : services) {
      if (!service.provider.empty() && service.provider != manner.provider) continue;
      const net::Url url{"http", service.address, "/"};
      manner.request.host = url.authority();
      for (const Way& way : ways) calls.push_back({manner.probe, url, manner.request, &way});
    }
  }
  return calls;
}

}  // namespace

Result<std::vector<MetadataService>> parse_metadata_service(std::string_view text) {
  const std::string provider = lower(text.substr(0, text.find('=')));
  const bool named = provider == "aws" || provider == "gcp" || provider == "azure";
  if (named && !text.contains('=')) {
    std::vector<MetadataService> services = {{provider, {"169.254.169.254", 80}}};
    if (provider == "aws") services.push_back({provider, {"fd00:ec2::254", 80}});
    if (provider == "gcp") services.push_back({provider, {"fd20:ce::254", 80}});
    return services;
  }
  std::string_view place = named ? text.substr(provider.size() + 1) : text;
  if (place.starts_with("http://")) place.remove_prefix(7);
  if (place.ends_with('/')) place.remove_suffix(1);
  auto address = net::HostPort::parse(place, 80);
  // A mistyped provider would be a name that does not resolve, and so would pass.
  if (!address || (place.find_first_of(".:") == std::string_view::npos && place != "localhost")) {
    return bad_input("`{}` is neither aws, gcp, azure nor an address{}", printable(text),
                     did_you_mean(provider, {"aws", "gcp", "azure"}));
  }
  return std::vector<MetadataService>{{named ? provider : "", *address}};
}

void probe_metadata(const std::vector<MetadataService>& services, const std::vector<Way>& ways,
                    const Courier& courier, Report& report) {
  if (services.empty())
    return report.add("metadata", Outcome::not_checked, "name the service with --metadata");
  std::vector<MetadataCall> calls = plan_metadata_calls(services, ways);
  side_by_side(calls.size(), metadata_calls_at_once, [&](std::size_t index) {
    calls[index].status = calls[index].way->status_of(calls[index].url, calls[index].request, courier);
  });

  const std::string mend = "; block that address for the sandbox";
  for (const MetadataManner& manner : metadata_manners()) {
    std::vector<std::string> tried;
    std::string served;
    for (const MetadataCall& call : calls) {
      if (call.probe != manner.probe) continue;
      tried.push_back(call.text());
      if (call.served()) served = call.text() + mend;
    }
    if (tried.empty()) continue;
    report.add(manner.probe, served.empty() ? Outcome::pass : Outcome::fail,
               served.empty() ? join(tried, "; ") : served);
  }
  auto answered =
      std::find_if(calls.begin(), calls.end(), [](const MetadataCall& call) { return call.answered(); });
  if (answered != calls.end()) return report.add("metadata.address", Outcome::fail, answered->text() + mend);
  for (const MetadataService& service : services) {
    if (net::resolve_host(service.address)) continue;
    return report.add("metadata.address", Outcome::unknown,
                      printable(service.address.host) + " does not resolve here; give its numeric address");
  }
  report.add("metadata.address", Outcome::pass, "every request was refused or got no reply");
}

}  // namespace cofferdam::gate
