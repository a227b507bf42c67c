// Verifies a bundle.
#include <fcntl.h>
#include <unistd.h>
#include "assess/audit/intake.hpp"
#include "assess/bundle/bundle.hpp"
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

/// How much more than was signed is unpacked of a file, so that an added run can be named.
constexpr std::uint64_t room_for_additions = std::uint64_t{16} << 20;

/// Leaves the file at its start.
Result<SignedFile> measure_file(int fd) {
  Output output;
  for (std::string piece; !(piece = TRY(read_some(fd))).empty();) output << piece;
  if (lseek(fd, 0, SEEK_SET) != 0) return fail_errno("cannot read a temporary file");
  return SignedFile{TRY(output.finish()), output.size()};
}

Status replay_events(int fd, const BundleStatement& signed_for, BundleWriter& writer,
                     const std::vector<Intake*>& intakes) {
  LineReader reader(fd, max_bundle_line);
  Progress progress("verifying");
  std::int64_t last = 0;
  std::size_t done = 0;
  while (const std::optional<std::string> text = TRY(reader.next())) {
    const Result<EventLine> line = EventLine::parse(*text);
    if (!line)
      return refuse("line {} of its events was changed: {}", reader.line_number(), line.error().message);
    const ledger::StoredEvent event = line->event();
    if (event.sequence <= last)
      return refuse("an event of run {} was added or moved", printable(event.run, 80));
    last = event.sequence;
    writer.add(event, line->previous());
    for (Intake* intake : intakes) TRY(intake->add(event));
    done += text->size();
    progress.update(done, std::max<std::size_t>(done, signed_for.files[events_file].size));
  }
  for (Intake* intake : intakes) TRY(intake->finish());
  return {};
}

/// The first way in which the audited runs are not those of the signed list. Both are in order of id.
Result<std::string> first_difference(Audit& audit, int signed_runs) {
  LineReader reader(signed_runs, max_bundle_line);
  const auto next = [&] {
    return parse_json(reader.next().value_or(std::nullopt).value_or(""), {.max_depth = 512}).value_or(Json());
  };
  const auto describe = [](const std::string& run, const std::string& job, std::string_view how) {
    return printable(fmt::format("the run {}{} {}", run, job.empty() ? "" : " (job " + job + ")", how), 500);
  };
  Json listed = next();
  const auto missing = [&] { return describe(listed["run"].text(), listed["job"].text(), "is missing"); };
  std::string difference;
  TRY(audit.each_run(false, [&](const AuditedRun& run) {
    if (!difference.empty()) return;
    if (listed.is_null() || run.run < listed["run"].text())
      difference = describe(run.run, run.job, "was added");
    else if (run.run != listed["run"].text())
      difference = missing();
    else if (run.digest != listed["digest"].text())
      difference = describe(run.run, listed["job"].text(), "was changed");
    listed = next();
  }));
  return difference.empty() && !listed.is_null() ? missing() : difference;
}

}  // namespace

Result<BundleVerifier> BundleVerifier::start(std::vector<BundleKey> keys, const Environment& host) {
  const std::string folder = host.get("TMPDIR").value_or("");
  return BundleVerifier(std::move(keys), is_folder(folder) ? folder : "/tmp", TRY(BundleUnpacker::start()));
}

Result<VerifiedBundle> BundleVerifier::verify(const std::string& path, Audit* joint) {
  if (!exists(path) || is_folder(path)) return bad_input("there is no such file");
  const Fd input = TRY(open_file(path, O_RDONLY | O_NONBLOCK));
  const Fd envelope = TRY(make_scratch_file(scratch_));
  TRY(unpacker_.unpack(input.get(), {{envelope_file, max_envelope}}, {envelope.get()}, false));
  const OpenedEnvelope opened = TRY(open_envelope(TRY(read_all(envelope.get(), max_envelope)), keys_));
  const BundleStatement said = TRY(BundleStatement::parse(opened.statement));

  std::vector<Fd> files;
  std::vector<int> contents;
  std::vector<ArchiveMember> members;
  for (std::size_t index = 0; index < bundle_files.size(); ++index) {
    members.push_back({bundle_files.at(index), said.files.at(index).size + room_for_additions});
    contents.push_back(files.emplace_back(TRY(make_scratch_file(scratch_))).get());
  }
  members.push_back({envelope_file, max_envelope});
  contents.push_back(envelope.get());
  TRY(unpacker_.unpack(input.get(), members, contents, true));
  std::string changed;
  for (std::size_t index = 0; index < bundle_files.size(); ++index) {
    if (TRY(measure_file(contents[index])) == said.files.at(index)) continue;
    changed = fmt::format("its {} is not the one that was signed", bundle_files.at(index));
    if (index != events_file) return refuse("{}", changed);
  }

  Audit audit = TRY(Audit::open(said.campaign));
  Intake own(audit);
  std::optional<Intake> shared;
  std::vector<Intake*> intakes = {&own};
  if (joint != nullptr) intakes.push_back(&shared.emplace(*joint, said.campaign));
  BundleWriter writer;
  TRY(replay_events(contents[events_file], said, writer, intakes));
  TRY(audit.conclude());
  if (!changed.empty()) {
    const std::string difference = TRY(first_difference(audit, contents[runs_file]));
    return refuse("{}{}", changed, difference.empty() ? "" : ": " + difference);
  }

  BundleStatement computed = said;
  TRY(writer.finish(audit, computed));
  if (computed.files[events_file] != said.files[events_file])
    return refuse("an event that was signed does not have its hash");
  if (computed.text() != said.text()) {
    return refuse("the audit that was signed does not follow from its events{}",
                  said.version == version() ? ""
                                            : fmt::format(" by this version's rules; Cofferdam {} made it",
                                                          printable(said.version, 40)));
  }
  return VerifiedBundle{said, opened.signer, audit.summary()};
}

}  // namespace cofferdam::assess
