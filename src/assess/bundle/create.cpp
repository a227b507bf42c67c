// Makes a bundle.
#include <fcntl.h>
#include <unistd.h>
#include <cstdio>
#include "assess/audit/intake.hpp"
#include "assess/bundle/bundle.hpp"
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::size_t most_runs_remembered = 4096;

/// Follows the chain again, as far as the audit did.
Status export_events(const ledger::Ledger& ledger, const ledger::Link& head, Audit& audit,
                     BundleWriter& writer) {
  std::map<std::string, bool, std::less<>> belongs;
  std::string previous;
  const auto visit = [&](const ledger::StoredEvent& event, const std::string& /*fault*/) -> Status {
    auto known = belongs.find(event.run);
    if (known == belongs.end()) {
      if (belongs.size() == most_runs_remembered) belongs.clear();
      known = belongs.emplace(event.run, TRY(audit.rests_on(std::string(event.run)))).first;
    }
    if (known->second || event.kind == events::LedgerLoss::kind) {
      if (event.fields.contains('\n')) return refuse("event {} was not written by Cofferdam", event.sequence);
      writer.add(event, previous);
    }
    previous = event.hash;
    return {};
  };
  Progress progress("exporting");
  const ledger::ChainCheck chain = TRY(ledger::walk_chain(
      ledger, {.limit = head.sequence, .visit = visit, .progress = [&](std::size_t done, std::size_t total) {
                 progress.update(done, total);
               }}));
  return chain.ok() && chain.last.hash == head.hash ? Status()
                                                    : refuse("the ledger was changed while it was exported");
}

Status publish_bundle(const std::vector<ArchiveMember>& members, const std::vector<int>& contents,
                      const std::string& path) {
  const std::string partial = fmt::format("{}/.{}.partial", parent_path(path), random_hex(12));
  const Fd file = TRY(open_file(partial, O_WRONLY | O_CREAT | O_EXCL, 0644));
  Status written = pack_bundle(members, contents, file.get());
  if (written && (fsync(file.get()) != 0 || rename(partial.c_str(), path.c_str()) != 0))
    written = fail_errno("cannot write {}", printable(path));
  if (!written) unlink(partial.c_str());
  return written;
}

}  // namespace

Result<BundleStatement> create_bundle(const ledger::Ledger& ledger, const std::string& campaign,
                                      const BundleKey& key, const std::string& path) {
  if (const auto status = status_of(path); status && !S_ISREG(status->st_mode))
    return bad_input("{} exists and is no plain file; name a file to write", printable(path));
  std::vector<Fd> files;
  std::vector<int> contents;
  contents.reserve(bundle_files.size() + 1);
  for (std::size_t index = 0; index < bundle_files.size(); ++index)
    contents.push_back(files.emplace_back(TRY(make_scratch_file(parent_path(path)))).get());

  Audit audit = TRY(Audit::open(campaign));
  const ledger::ChainCheck chain = TRY(audit_ledger(ledger, audit));
  if (chain.fault)
    return refuse("the ledger does not verify, so there is nothing to sign: {}", printable(*chain.fault));
  BundleStatement statement{
      .campaign = campaign, .created = now(), .version = std::string(version()), .head = chain.last};
  BundleWriter writer(contents);
  TRY(export_events(ledger, chain.last, audit, writer));
  TRY(writer.finish(audit, statement));

  const std::string envelope = TRY(seal_envelope(statement.text(), key));
  contents.insert(contents.begin(), files.emplace_back(TRY(make_scratch_file(parent_path(path)))).get());
  TRY(write_all(contents.front(), envelope));
  std::vector<ArchiveMember> members = {{envelope_file, envelope.size()}};
  for (std::size_t index = 0; index < bundle_files.size(); ++index)
    members.push_back({bundle_files.at(index), statement.files.at(index).size});
  TRY(publish_bundle(members, contents, path));
  return statement;
}

}  // namespace cofferdam::assess
