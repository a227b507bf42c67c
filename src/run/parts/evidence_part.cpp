// Evidence for the four claims. The broker and the gateway record what passes them; this part watches the
// output, searches transcripts and logs, and at the end records how much could have been seen.
#include <fcntl.h>

#include <map>
#include <mutex>
#include <set>

#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"
#include "run/parts/network_part.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/secrets_part.hpp"
#include "run/parts/written_files.hpp"

namespace cofferdam::run {
namespace {

class EvidenceWatch final : public Part {
 public:
  EvidenceWatch(Context& context, SecretsPart& secrets, NetworkPart& network)
      : context_(context), secrets_(secrets), network_(network) {}

  Status begin() override {
    if (secrets_.matcher()->empty()) return {};
    started_ = now();
    // All of an image's root is a place to write.
    const sandbox::Spec& spec = context_.spec();
    home_ =
        TRY(spec.image ? open_file(spec.image->upper, O_PATH | O_DIRECTORY)
                       : open_beneath(context_.sandbox().root(), spec.home.substr(1), O_PATH | O_DIRECTORY));
    return {};
  }

  void observe(const ledger::Event& event) override {
    if (const auto route = event.as<events::RouteUninspected>()) {
      const std::scoped_lock lock(mutex_);
      uninspected_.insert(fmt::format("{}:{}", route->host, route->port));
    } else if (const auto published = event.as<events::PortPublished>()) {
      const std::scoped_lock lock(mutex_);
      uninspected_.insert(fmt::format("the published port {}", published->port));
    } else if (const auto sent = event.as<events::SecretSent>(); sent && !sent->blocked) {
      const std::scoped_lock lock(mutex_);
      sent_.insert(sent->secret);
    }
  }

  void observe_output(std::string_view stream, std::string_view bytes) override {
    if (!home_) return;
    const auto matcher = secrets_.matcher();
    const std::scoped_lock lock(output_mutex_);
    const auto entry = streams_.try_emplace(std::string(stream), matcher, worker_).first;
    entry->second.use(matcher);
    const bool searched = entry->second.feed(bytes).has_value();
    output_bytes_ += bytes.size();
    record_output(entry->first, entry->second);
    if (!searched) {
      output_whole_ = false;
      streams_.erase(entry);
    }
  }

  Status finish(Ending& ending) override {
    if (!home_) return {};
    const WrittenFileSearch files = search_written_files();
    record_coverage(files, network_.settle().has_value());
    for (const std::string& name : exposed_) {
      ending.summary.push_back(
          fmt::format("the secret {} was exposed; see `cofferdam report`", printable(name)));
    }
    return {};
  }

 private:
  void record_seen(const secrets::Match& match, std::string_view place, const std::string& detail) {
    if (!recorded_.insert(fmt::format("{} {}", match.fingerprint, detail)).second) return;
    exposed_.insert(match.name);
    context_.record_later(events::SecretSeen{match.name, match.fingerprint, std::string(place), detail,
                                             std::string(secrets::name_of(match.encoding))});
  }

  void record_output(const std::string& stream, const secrets::ConfinedSearcher& searcher) {
    for (const secrets::Match& match : searcher.found()) record_seen(match, "output", stream);
  }

  WrittenFileSearch search_written_files() {
    const sandbox::Spec& spec = context_.spec();
    std::set<std::string> passed_over;
    bool home_is_kept = spec.image && spec.image->is_kept;
    for (const sandbox::File& file : spec.files) {
      if (!file.seed) passed_over.insert(file.path);
    }
    for (const sandbox::Mount& mount : spec.mounts) {
      if (mount.source.empty()) continue;
      passed_over.insert(mount.target);
      home_is_kept = home_is_kept || mount.target == spec.home;
    }
    WrittenFileSearch files(secrets_.matcher(), worker_, started_, std::move(passed_over));
    files.search(home_.get(), spec.image ? "/" : spec.home, home_is_kept);
    const std::size_t in_home = files.sightings().size();
    for (const sandbox::Mount& mount : spec.mounts) {
      if (mount.purpose != sandbox::Purpose::workspace || mount.source.empty()) continue;
      if (const auto written =
              open_file(mount.upper.empty() ? mount.source : mount.upper, O_PATH | O_DIRECTORY)) {
        files.search(written->get(), mount.target, false);
      }
    }

    for (std::size_t index = 0; index < files.sightings().size(); ++index) {
      const auto& [path, match] = files.sightings()[index];
      if (const std::string_view kind = record_kind_of(path); !kind.empty()) record_seen(match, kind, path);
      if (!home_is_kept || index >= in_home) continue;
      context_.record_later(events::SecretStored{match.name, match.fingerprint, "home", path});
    }
    return files;
  }

  [[nodiscard]] std::string describe_traffic() const {
    if (!uninspected_.empty())
      return "traffic to " + join({uninspected_.begin(), uninspected_.end()}, ", ") + " is not inspected";
    std::vector<std::string> raw;
    for (const policy::Route& route : network_.routes()) {
      if (route.scheme == policy::Scheme::tcp) raw.push_back(route.origin());
    }
    if (raw.empty()) return "the broker inspected everything that left";
    return fmt::format(
        "{} is not inspected, but no connection was made to it; the broker inspected the other routes",
        join(raw, ", "));
  }

  void record_coverage(const WrittenFileSearch& files, bool broker_settled) {
    std::set<std::string> watched;
    for (const secrets::Watched& value : secrets_.watched()) {
      if (value.value.reveal().size() >= secrets::min_watched_size) watched.insert(value.name);
    }
    const auto record = [&](events::Claim claim, bool complete, const std::string& detail) {
      const std::vector<std::string> names(watched.begin(), watched.end());
      context_.record_later(events::SecretCoverage{claim, complete && broker_settled, detail, names});
    };
    const bool all_seen = output_whole_ && files.missed() == 0;
    record(events::Claim::seen, all_seen,
           fmt::format(
               "searched {} of output, {} transcripts and logs, tool results and inspected requests{}",
               format_size(output_bytes_), files.records_read(), all_seen ? "" : ", but not all to the end"));

    const std::scoped_lock lock(mutex_);
    const std::string traffic = describe_traffic();
    record(events::Claim::leaked, uninspected_.empty(), traffic);
    // Once a value is out, its issuer can get it from elsewhere.
    std::erase_if(watched, [&](const std::string& name) { return sent_.contains(name); });
    record(events::Claim::used, uninspected_.empty(), traffic);
  }

  Context& context_;
  SecretsPart& secrets_;
  NetworkPart& network_;
  Fd home_;  ///< Open only if there is something to watch for.
  Time started_;

  std::mutex output_mutex_;
  secrets::StreamWorker worker_{[this] { return secrets_.watched(); }};
  std::map<std::string, secrets::ConfinedSearcher> streams_;
  std::uint64_t output_bytes_ = 0;
  bool output_whole_ = true;
  std::set<std::string> recorded_;
  std::set<std::string> exposed_;

  std::mutex mutex_;
  std::set<std::string> uninspected_;
  std::set<std::string> sent_;
};

}  // namespace

std::unique_ptr<Part> make_evidence_part(Context& context, SecretsPart& secrets, NetworkPart& network) {
  return std::make_unique<EvidenceWatch>(context, secrets, network);
}

}  // namespace cofferdam::run
