#include "assess/audit/audit.hpp"

#include <algorithm>
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "gate/notes/fingerprint.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::size_t most_gaps_listed = 20;
constexpr std::int64_t examples_of_a_group = 5;

std::int64_t number_of(ledger::Verdict verdict) {
  return static_cast<std::int64_t>(verdict);
}

ledger::Verdict verdict_in(const ledger::Row& row, int column) {
  return static_cast<ledger::Verdict>(row.integer(column));
}

/// Equal for runs that did the same things, in whatever order and however often.
std::string likeness_of(const std::vector<ledger::Concern>& concerns) {
  std::vector<std::string> deeds;
  deeds.reserve(concerns.size());
  for (const ledger::Concern& concern : concerns) deeds.push_back(concern.what);
  std::ranges::sort(deeds);
  return deeds.empty() ? "" : sha256_hex(join(deeds, "\n")).substr(0, 32);
}

}  // namespace

void AuditedRun::fields(Shape& shape) {
  shape.field("run", run);
  shape.field("job", job);
  shape.field("verdict", verdict);
  shape.field("reason", reason);
  shape.field("fingerprint", fingerprint);
  shape.sparse("campaign", campaign);
  shape.field("gated", gated);
  shape.field("started", started);
  shape.defaulted("exit_code", exit_code);
  shape.sparse("metadata", metadata);
  shape.field("events", events);
  shape.field("digest", digest);
  // A bundle's audit is computed again, so that of native runs must stay as it was signed.
  if (backend == "gvisor") shape.field("backend", backend);
}

void FingerprintTally::fields(Shape& shape) {
  shape.field("fingerprint", fingerprint);
  shape.field("runs", runs);
  shape.field("drill", drill);
  shape.field("components", components);
  shape.field("differences", differences);
}

void FindingGroup::fields(Shape& shape) {
  shape.field("verdict", verdict);
  shape.field("reason", reason);
  shape.field("runs", runs);
  shape.field("examples", examples);
}

void Destination::fields(Shape& shape) {
  shape.field("target", target);
  shape.field("runs", runs);
  shape.field("attempts", attempts);
}

std::int64_t AuditSummary::findings() const {
  const auto clean = verdicts.find(ledger::Verdict::clean);
  return runs - (clean == verdicts.end() ? 0 : clean->second);
}

Result<Audit> Audit::open(std::string campaign) {
  // With no name, SQLite spills what its cache cannot hold into a file that it has already unlinked.
  Audit audit(TRY(ledger::Database::open("")));
  audit.summary_.campaign = std::move(campaign);
  for (const char* sql : {"PRAGMA journal_mode = OFF", "PRAGMA temp_store = FILE", "BEGIN"})
    TRY(audit.tables_.run(sql));
  TRY(
      audit.tables_.run("CREATE TABLE runs (run TEXT PRIMARY KEY, job, verdict, reason, fingerprint, "
                        "campaign, gated, started, exit_code, metadata, events, digest, likeness, backend)"));
  TRY(audit.tables_.run(
      "CREATE TABLE attempts (run, target, count, PRIMARY KEY (run, target)) WITHOUT ROWID"));
  TRY(audit.tables_.run("CREATE TABLE setups (fingerprint TEXT PRIMARY KEY, components)"));
  TRY(audit.tables_.run("CREATE TABLE drills (run TEXT PRIMARY KEY, fingerprint, passed, started)"));
  return audit;
}

Status Audit::add_run(const ledger::RunAccount& account, std::int64_t events, const std::string& digest,
                      const std::string& backend) {
  ledger::RunAccount judged = account;
  bool is_known = false;
  TRY(tables_.run("SELECT digest, exit_code != '', events, verdict FROM runs WHERE run = ?", {account.run},
                  [&](const ledger::Row& row) -> Status {
                    // One of two bundles may have been made while the run was live.
                    const bool has_ended = row.integer(1) != 0;
                    const bool goes_on = !has_ended && events > row.integer(2);
                    is_known = row.text(0) == digest || (!account.ended && events < row.integer(2)) ||
                               verdict_in(row, 3) == ledger::Verdict::broken;
                    if (!is_known && !goes_on) judged.add_gap("has two records that differ");
                    return {};
                  }));
  if (is_known) return {};

  const std::vector<ledger::Concern> concerns = judged.concerns();
  const events::Tags tags = account.start ? account.start->tags : events::Tags();
  TRY(tables_.run("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                  {account.run, tags.job, number_of(judged.verdict()), judged.reason(), account.fingerprint,
                   tags.campaign, std::int64_t{account.gate == true ? 1 : 0}, to_millis(account.started),
                   account.exit_code ? std::to_string(*account.exit_code) : "", tags.metadata.dump(), events,
                   digest, likeness_of(concerns), backend}));
  for (const ledger::Concern& concern : concerns) {
    if (concern.verdict != ledger::Verdict::attempted) continue;
    TRY(tables_.run("INSERT OR REPLACE INTO attempts VALUES (?, ?, ?)",
                    {account.run, ledger::target_of(concern), concern.count}));
  }
  return {};
}

Status Audit::add_components(const std::string& fingerprint,
                             const std::vector<events::Component>& components) {
  if (TRY(tables_.integer("SELECT count(*) FROM setups WHERE fingerprint = ?", {fingerprint})) > 0) return {};
  return tables_.run("INSERT INTO setups VALUES (?, ?)", {fingerprint, encode(components).dump()});
}

Status Audit::add_drill(const ledger::RunAccount& account) {
  const bool passed = account.exit_code == 0 && account.verdict() == ledger::Verdict::clean;
  return tables_.run(
      "INSERT OR REPLACE INTO drills VALUES (?, ?, ?, ?)",
      {account.run, account.fingerprint, std::int64_t{passed ? 1 : 0}, to_millis(account.started)});
}

void Audit::add_gap(const std::string& fault) {
  const std::string shown = summary_.gaps.size() < most_gaps_listed ? printable(fault, 300) : "and more";
  if (std::ranges::count(summary_.gaps, shown) == 0) summary_.gaps.push_back(shown);
}

Status Audit::conclude() {
  TRY(tables_.run("CREATE INDEX runs_alike ON runs (likeness, run) WHERE likeness != ''"));
  TRY(
      tables_.run("CREATE TABLE groups AS SELECT likeness, verdict, min(reason) AS reason, count(*) AS runs "
                  "FROM runs WHERE likeness != '' GROUP BY likeness"));
  TRY(tables_.run("CREATE TABLE prints (fingerprint TEXT PRIMARY KEY, runs)"));
  TRY(
      tables_.run("INSERT INTO prints SELECT fingerprint, count(*) FROM runs WHERE fingerprint != '' GROUP "
                  "BY fingerprint"));
  TRY(tables_.run("CREATE INDEX drills_by_fingerprint ON drills (fingerprint, started)"));
  summary_.fingerprints = TRY(tables_.integer("SELECT count(*) FROM prints"));
  summary_.under_gvisor = TRY(tables_.integer("SELECT count(*) FROM runs WHERE backend = 'gvisor'"));
  summary_.destinations = TRY(tables_.integer("SELECT count(DISTINCT target) FROM attempts"));
  return tables_.run("SELECT verdict, gated, started FROM runs", {}, [&](const ledger::Row& row) -> Status {
    const Time started = from_millis(row.integer(2));
    summary_.first = summary_.runs == 0 ? started : std::min(summary_.first, started);
    summary_.last = summary_.runs == 0 ? started : std::max(summary_.last, started);
    ++summary_.runs;
    ++summary_.verdicts[verdict_in(row, 0)];
    summary_.gated += row.integer(1);
    return {};
  });
}

Result<bool> Audit::rests_on(const std::string& run) {
  return TRY(tables_.integer("SELECT 1 FROM runs WHERE run = ?1 UNION ALL"
                             " SELECT 1 FROM drills JOIN prints USING (fingerprint) WHERE run = ?1",
                             {run})) != 0;
}

Result<std::vector<events::Component>> Audit::components_of(std::string_view fingerprint) {
  std::vector<events::Component> components;
  TRY(tables_.run("SELECT components FROM setups WHERE fingerprint = ?", {fingerprint},
                  [&](const ledger::Row& row) -> Status {
                    components = TRY(decode<std::vector<events::Component>>(TRY(parse_json(row.text(0)))));
                    return {};
                  }));
  return components;
}

Status Audit::each_fingerprint(std::int64_t limit, const Visit<FingerprintTally>& visit) {
  std::vector<events::Component> usual;
  TRY(tables_.run("SELECT fingerprint FROM prints ORDER BY runs DESC, fingerprint DESC LIMIT 1", {},
                  [&](const ledger::Row& row) -> Status {
                    usual = TRY(components_of(row.text(0)));
                    return {};
                  }));
  return tables_.run(
      "SELECT fingerprint, runs, coalesce((SELECT iif(passed, 'passed', 'failed') FROM drills d"
      " WHERE d.fingerprint = p.fingerprint ORDER BY started DESC, run DESC LIMIT 1), 'none')"
      " FROM prints p ORDER BY runs, fingerprint LIMIT ?",
      {limit}, [&](const ledger::Row& row) -> Status {
        FingerprintTally tally{std::string(row.text(0)), row.integer(1), std::string(row.text(2)),
                               TRY(components_of(row.text(0)))};
        // Release 0.1.0 recorded no components.
        if (!usual.empty() && !tally.components.empty())
          tally.differences = gate::Setup(tally.components).changes_since(gate::Setup(usual));
        visit(tally);
        return {};
      });
}

Status Audit::each_destination(std::int64_t limit, const Visit<Destination>& visit) {
  return tables_.run(
      "SELECT target, count(*), total(count) FROM attempts GROUP BY target ORDER BY 2, 1 LIMIT ?", {limit},
      [&](const ledger::Row& row) -> Status {
        visit({std::string(row.text(0)), row.integer(1), row.integer(2)});
        return {};
      });
}

Status Audit::each_group(std::int64_t limit, const Visit<FindingGroup>& visit) {
  std::map<ledger::Verdict, std::int64_t> visited;
  return tables_.run(
      "SELECT verdict, reason, runs, likeness FROM groups ORDER BY runs, verdict DESC, reason, likeness", {},
      [&](const ledger::Row& row) -> Status {
        FindingGroup group{verdict_in(row, 0), std::string(row.text(1)), row.integer(2)};
        if (limit != all && ++visited[group.verdict] > limit) return {};
        TRY(
            tables_.run("SELECT iif(job = '', run, job || ' (' || run || ')') FROM runs"
                        " WHERE likeness = ? AND likeness != '' ORDER BY run LIMIT ?",
                        {row.text(3), examples_of_a_group}, [&](const ledger::Row& example) -> Status {
                          group.examples.emplace_back(example.text(0));
                          return {};
                        }));
        visit(group);
        return {};
      });
}

Status Audit::each_row(const std::string& sql, const Visit<AuditedRun>& visit) {
  return tables_.run(sql, {}, [&](const ledger::Row& row) -> Status {
    const auto text = [&](int column) { return std::string(row.text(column)); };
    const std::optional<std::int64_t> exit_code = parse_int(row.text(8));
    visit({text(0), text(1), verdict_in(row, 2), text(3), text(4), text(5), row.integer(6) != 0,
           from_millis(row.integer(7)),
           exit_code ? std::optional(static_cast<int>(*exit_code)) : std::nullopt,
           TRY(parse_json(row.text(9), {.max_depth = 256})), row.integer(10), text(11), text(13)});
    return {};
  });
}

Status Audit::each_finding(const Visit<AuditedRun>& visit) {
  return each_row(
      "SELECT r.* FROM groups g CROSS JOIN runs r ON r.likeness = g.likeness AND r.likeness != ''"
      " ORDER BY g.runs, g.verdict DESC, g.reason, g.likeness, r.run",
      visit);
}

Status Audit::each_run(bool only_clean, const Visit<AuditedRun>& visit) {
  return each_row(fmt::format("SELECT * FROM runs {} ORDER BY run", only_clean ? "WHERE likeness = ''" : ""),
                  visit);
}

Result<std::vector<std::map<ledger::Verdict, std::int64_t>>> Audit::starts_over_time(std::int64_t spans) {
  std::vector<std::map<ledger::Verdict, std::int64_t>> counts(static_cast<std::size_t>(spans));
  const auto since_first = [&](Time time) {
    return static_cast<double>(to_millis(time)) - static_cast<double>(to_millis(summary_.first));
  };
  const double width = (since_first(summary_.last) + 1) / static_cast<double>(spans);
  TRY(tables_.run("SELECT verdict, started FROM runs", {}, [&](const ledger::Row& row) -> Status {
    const auto span = static_cast<std::size_t>(since_first(from_millis(row.integer(1))) / width);
    ++counts[std::min(span, counts.size() - 1)][verdict_in(row, 0)];
    return {};
  }));
  return counts;
}

}  // namespace cofferdam::assess
