#include "assess/bundle/contents.hpp"

#include <limits>
#include "assess/audit/forms.hpp"
#include "base/text/text.hpp"
#include "ledger/events/assessment.hpp"
#include "ledger/events/campaign.hpp"
#include "ledger/store/chain.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::string_view statement_type = "https://in-toto.io/Statement/v1";
constexpr std::string_view predicate_type = "urn:cofferdam:campaign:v1";
constexpr std::string_view fields_key = R"(,"fields":)";

struct CampaignPredicate {
  BundleStatement said;

  void fields(Shape& shape) {
    shape.field("campaign", said.campaign);
    shape.field("created", said.created);
    shape.field("version", said.version);
    shape.field("ledger_events", said.head.sequence);
    shape.field("ledger_head", said.head.hash);
    shape.field("runs", said.runs);
    shape.field("findings", said.findings);
    shape.field("ok", said.ok);
  }
};

}  // namespace

std::string BundleStatement::text() const {
  Json subjects = Json::array();
  for (std::size_t index = 0; index < files.size(); ++index) {
    subjects.push(Json::object({{"name", bundle_files.at(index)},
                                {"digest", Json::object({{"sha256", files.at(index).digest}})},
                                {"annotations", Json::object({{"size", files.at(index).size}})}}));
  }
  return Json::object({{"_type", statement_type},
                       {"subject", subjects},
                       {"predicateType", predicate_type},
                       {"predicate", encode(CampaignPredicate{*this})}})
      .dump();
}

Result<BundleStatement> BundleStatement::parse(std::string_view text) {
  const Json json = parse_json(text).value_or(Json());
  if (json["_type"].text() != statement_type || json["predicateType"].text() != predicate_type) {
    return refuse("its statement is of the type `{}`, and this Cofferdam reads {}",
                  printable(json["predicateType"].text(), 100), predicate_type);
  }
  const Result<CampaignPredicate> predicate = decode<CampaignPredicate>(json["predicate"]);
  if (!predicate) return refuse("its statement is malformed: {}", predicate.error().message);
  BundleStatement statement = predicate->said;
  const std::vector<Json>& subjects = json["subject"].items();
  if (subjects.size() != bundle_files.size() || statement.campaign.empty())
    return refuse("its statement does not name a campaign and its {} files", bundle_files.size());
  for (std::size_t index = 0; index < subjects.size(); ++index) {
    const std::int64_t size = subjects[index]["annotations"]["size"].to_int().value_or(-1);
    if (subjects[index]["name"].text() != bundle_files.at(index) || size < 0)
      return refuse("its statement does not name {}", bundle_files.at(index));
    statement.files.at(index) = {subjects[index]["digest"]["sha256"].text(),
                                 static_cast<std::uint64_t>(size)};
  }
  return statement;
}

// The fields come last and as they are stored, since the hash is of those very bytes.
std::string write_event_line(const ledger::StoredEvent& event, std::string_view previous) {
  return fmt::format(R"({{"seq":{},"time":{},"run":{},"kind":{},"previous":{},"hash":{}{}{}}})"
                     "\n",
                     event.sequence, event.time, Json(event.run).dump(), Json(event.kind).dump(),
                     Json(previous).dump(), Json(event.hash).dump(), fields_key, event.fields);
}

void EventLine::fields(Shape& shape) {
  shape.field("seq", sequence_);
  shape.field("time", time_);
  shape.field("run", run_);
  shape.field("kind", kind_);
  shape.field("previous", previous_);
  shape.field("hash", hash_);
}

Result<EventLine> EventLine::parse(std::string_view line) {
  const std::size_t end_of_head = line.find(fields_key);
  if (end_of_head == std::string_view::npos || !line.ends_with('}')) return refuse("it is no event");
  EventLine parsed = TRY(decode<EventLine>(TRY(parse_json(std::string(line.substr(0, end_of_head)) + "}"))));
  if (parsed.sequence_ < 1) return refuse("it has no place in a ledger");
  parsed.fields_ = line.substr(end_of_head + fields_key.size());
  parsed.fields_.remove_suffix(1);
  parsed.hash_ = ledger::next_link({parsed.sequence_ - 1, parsed.previous_}, parsed.time_, parsed.run_,
                                   parsed.kind_, parsed.fields_)
                     .hash;
  return parsed;
}

ledger::StoredEvent EventLine::event() const {
  return {sequence_, time_, run_, kind_, fields_, hash_};
}

BundleWriter::BundleWriter(const std::vector<int>& files) {
  for (std::size_t index = 0; index < bundle_files.size(); ++index)
    outputs_.emplace_back(files.empty() ? -1 : files[index]);
}

void BundleWriter::add(const ledger::StoredEvent& event, std::string_view previous) {
  const std::string line = write_event_line(event, previous);
  outputs_[events_file] << line;
  if (event.kind == events::CampaignConfig::kind) outputs_[configs_file] << line;
  if (event.kind == events::Gate::kind) outputs_[gates_file] << line;
  if (event.kind == events::Drill::kind) outputs_[drills_file] << line;
}

Status BundleWriter::finish(Audit& audit, BundleStatement& statement) {
  TRY(audit.each_run(false,
                     [&](const AuditedRun& run) { outputs_[runs_file] << encode(run).dump() << "\n"; }));
  TRY(write_audit_json(audit, outputs_[audit_file]));
  for (std::size_t index = 0; index < bundle_files.size(); ++index)
    statement.files.at(index) = {TRY(outputs_[index].finish()), outputs_[index].size()};
  statement.runs = audit.summary().runs;
  statement.findings = audit.summary().findings();
  statement.ok = audit.summary().ok();
  return {};
}

}  // namespace cofferdam::assess
