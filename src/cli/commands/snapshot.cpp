#include "snapshot/snapshot.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "config/sections/config.hpp"
#include "config/sections/workspace_section.hpp"
#include "config/trust/trust.hpp"
#include "snapshot/home.hpp"

namespace cofferdam::cli {
namespace {

storage::Account snapshot_account(const Arguments& arguments, const Environment& host) {
  return {host.state, arguments.get("--owner").value_or("")};
}

/// For the commands that make a snapshot.
Result<snapshot::Snapshots> configured_snapshots(const Arguments& arguments, const Environment& host,
                                                 Progress& progress) {
  snapshot::SnapshotOptions options =
      TRY(config::choose_config(arguments.get("--config"), host)).workspace->snapshots;
  for (std::string& fingerprint : arguments.all("--accept")) options.accept.push_back(std::move(fingerprint));
  options.progress = [&progress](std::size_t done, std::size_t total) { progress.update(done, total); };
  return snapshot::Snapshots(snapshot_account(arguments, host), std::move(options));
}

int print_new_snapshot(const Arguments& arguments, const snapshot::Snapshot& snapshot) {
  arguments.has("--json") ? print_json(snapshot.to_json()) : print_line(snapshot.id);
  if (!snapshot.exposed.empty()) {
    notice(fmt::format(
        "the snapshot is marked as exposed, for it holds {}: rotate, since deleting the text is not enough",
        counted(snapshot.exposed.size(), "credential")));
  }
  return exit_yes;
}

Result<int> run_snapshot_save(const Arguments& arguments, const Environment& host) {
  const storage::SandboxName name = TRY(storage::SandboxName::parse(*arguments.get("NAME")));
  const Result<snapshot::Snapshot> snapshot = [&]() -> Result<snapshot::Snapshot> {
    Progress progress("saving");
    return TRY(configured_snapshots(arguments, host, progress)).save(name);
  }();
  return print_new_snapshot(arguments, TRY(snapshot));
}

Result<int> run_snapshot_import(const Arguments& arguments, const Environment& host) {
  const std::string path = *arguments.get("FILE");
  const Result<Fd> file = path == "-" ? duplicate(STDIN_FILENO) : open_file(path, O_RDONLY);
  if (!file) return bad_input("{}", file.error().message);
  const Result<snapshot::Snapshot> snapshot = [&]() -> Result<snapshot::Snapshot> {
    Progress progress("importing");
    return TRY(configured_snapshots(arguments, host, progress)).import_from(file->get());
  }();
  return print_new_snapshot(arguments, TRY(snapshot));
}

Result<int> run_snapshot_list(const Arguments& arguments, const Environment& host) {
  const std::vector<snapshot::Snapshot> snapshots =
      TRY(snapshot::Snapshots(snapshot_account(arguments, host)).list());
  if (snapshots.empty()) notice("there are no snapshots; `cofferdam snapshot save NAME` makes one");
  for (const snapshot::Snapshot& snapshot : snapshots) {
    const Json json = snapshot.to_json();
    if (arguments.has("--json")) {
      print_json(json);
      continue;
    }
    const std::string expires = json["expires"].is_null() ? "never" : json["expires"].text().substr(0, 10);
    print_line(fmt::format("{}  {}  {}, {}  saved {}  expires {}{}{}", snapshot.id, snapshot.name,
                           counted(snapshot.files, "file"), format_size(snapshot.bytes),
                           json["saved"].text().substr(0, 16), expires, snapshot.imported ? "  imported" : "",
                           snapshot.exposed.empty() ? "" : "  exposed: rotate its credentials"));
  }
  return exit_yes;
}

Result<int> run_snapshot_delete(const Arguments& arguments, const Environment& host) {
  const snapshot::Snapshots snapshots(snapshot_account(arguments, host));
  for (const std::string& reference : arguments.all("SNAPSHOT")) {
    const snapshot::Snapshot snapshot = TRY(snapshots.remove(reference));
    arguments.has("--json") ? print_json(snapshot.to_json()) : print_line("deleted " + snapshot.id);
    if (!snapshot.exposed.empty())
      notice("it held credentials: rotate them, since deleting the text is not enough");
  }
  return exit_yes;
}

Result<int> run_snapshot_export(const Arguments& arguments, const Environment& host) {
  const snapshot::Snapshots snapshots(snapshot_account(arguments, host));
  const snapshot::Snapshot snapshot = TRY(snapshots.find(*arguments.get("SNAPSHOT")));
  const std::string path = *arguments.get("FILE");
  if (path == "-") {
    if (::isatty(STDOUT_FILENO) != 0) return bad_input("an archive cannot go to a terminal; name a file");
    TRY(snapshots.export_to(snapshot, STDOUT_FILENO));
    return exit_yes;
  }
  if (exists(path)) return bad_input("{} exists already; remove it or name another file", printable(path));
  const std::string draft = path + "." + random_hex(8);
  const Fd file = TRY(open_file(draft, O_WRONLY | O_CREAT | O_EXCL));
  Status written = snapshots.export_to(snapshot, file.get());
  if (written && (::fsync(file.get()) != 0 || ::rename(draft.c_str(), path.c_str()) != 0)) {
    written = fail_errno("cannot write {}", printable(path));
  }
  if (!written) ::unlink(draft.c_str());
  TRY(written);
  return exit_yes;
}

Result<int> run_snapshot_forget(const Arguments& arguments, const Environment& host) {
  const storage::SandboxName name = TRY(storage::SandboxName::parse(*arguments.get("NAME")));
  const storage::Account account = snapshot_account(arguments, host);
  if (!exists(snapshot::KeptHome::path_of(account, name)))
    return bad_input("no sandbox is named `{}`", name.text());
  TRY(snapshot::remove_kept_home(account, name));
  notice(fmt::format("removed the home of `{}`; its snapshots are kept", name.text()));
  return exit_yes;
}

}  // namespace

Command snapshot_command() {
  const Parameter name{"NAME", "the sandbox, as in `run --name`", "", Arity::required};
  const Parameter json{"--json", "describe each snapshot in a line of JSON"};
  const Parameter owner{"--owner", "a user of `cofferdam serve`, in place of the local user", "OWNER"};
  const Parameter config{"--config", "the config whose [snapshots] applies", "FILE"};
  const Parameter accept{"--accept", "keep this credential in the snapshot", "FINGERPRINT", Arity::any};
  const std::string reference = "an id, its start, or a sandbox's name for its latest";
  return {.name = "snapshot",
          .summary = "Save and manage copies of a named sandbox's home",
          .example = "cofferdam snapshot save work",
          .subcommands = {
              {.name = "save",
               .summary = "Save a sandbox's home, and print the snapshot's id",
               .example = "cofferdam snapshot save work",
               .parameters = {name, accept, config, owner, json},
               .action = run_snapshot_save},
              {.name = "list",
               .summary = "List the snapshots, oldest first",
               .example = "cofferdam snapshot list --json",
               .parameters = {owner, json},
               .action = run_snapshot_list},
              {.name = "delete",
               .summary = "Delete snapshots",
               .example = "cofferdam snapshot delete 3f9a1c",
               .parameters = {{"SNAPSHOT", reference, "", Arity::some}, owner, json},
               .action = run_snapshot_delete},
              {.name = "export",
               .summary = "Write a snapshot as a tar archive compressed with zstd",
               .example = "cofferdam snapshot export work work.tar.zst",
               .parameters = {{"SNAPSHOT", reference, "", Arity::required},
                              {"FILE", "a new file, or - for standard output", "", Arity::required},
                              owner},
               .action = run_snapshot_export},
              {.name = "import",
               .summary = "Read an exported snapshot, and print its id",
               .example = "cofferdam snapshot import work.tar.zst",
               .parameters = {{"FILE", "the archive, or - for standard input", "", Arity::required},
                              accept,
                              config,
                              owner,
                              json},
               .action = run_snapshot_import},
              {.name = "forget",
               .summary = "Remove a named sandbox's home, and keep its snapshots",
               .example = "cofferdam snapshot forget work",
               .parameters = {name, owner},
               .action = run_snapshot_forget},
          }};
}

}  // namespace cofferdam::cli
