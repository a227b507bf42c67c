// `cofferdam audit`.
#include <fcntl.h>
#include <unistd.h>
#include "assess/audit/forms.hpp"
#include "assess/audit/intake.hpp"
#include "assess/bundle/bundle.hpp"
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"

namespace cofferdam::cli {
namespace {

/// A folder stands for the files in it, but for those whose names start with a dot.
Result<std::vector<std::string>> bundles_to_audit(const Arguments& arguments) {
  std::vector<std::string> paths;
  for (const char* name : {"--bundle", "BUNDLE"}) {
    for (const std::string& path : arguments.all(name)) {
      if (!is_folder(path)) {
        paths.push_back(path);
        continue;
      }
      const std::size_t before = paths.size();
      for (const FolderEntry& entry : TRY(list_folder(path))) {
        if (!entry.name.starts_with('.') && !is_folder(join_path(path, entry.name)))
          paths.push_back(join_path(path, entry.name));
      }
      if (paths.size() == before) return bad_input("the folder {} holds no bundle", printable(path));
    }
  }
  return paths;
}

Result<assess::AuditSources> audit_bundles(const Arguments& arguments, const Environment& host,
                                           assess::Audit& audit) {
  const std::vector<std::string> paths = TRY(bundles_to_audit(arguments));
  std::vector<assess::BundleKey> keys;
  for (const std::string& path : arguments.all("--key"))
    keys.push_back(TRY(assess::BundleKey::load_public(path)));
  assess::BundleVerifier verifier = TRY(assess::BundleVerifier::start(keys, host));
  Progress progress("reading bundles");
  for (std::size_t index = 0; index < paths.size(); ++index) {
    if (const auto verified = verifier.verify(paths[index], &audit); !verified)
      return Failure(verified.error().within(printable(paths[index])));
    if (paths.size() > 1) progress.update(index + 1, paths.size());
  }
  TRY(audit.conclude());
  if (audit.summary().runs == 0)
    return bad_input("no run in these bundles belongs to `{}`", printable(audit.summary().campaign));
  return assess::AuditSources{paths.size(), !keys.empty()};
}

Result<int> print_audit(const Arguments& arguments, const Environment& host) {
  const bool json = arguments.has("--json");
  const bool csv = arguments.has("--csv");
  const bool html = arguments.has("--html");
  if (std::ranges::count(std::array{json, csv, html}, true) > 1)
    return bad_input("choose one of --json, --csv and --html");
  for (const char* name : {"BUNDLE", "--key"}) {
    if (arguments.has(name) && !arguments.has("--bundle"))
      return bad_input("name bundles with --bundle, or a campaign with --campaign");
  }
  if (const auto campaign = arguments.get("--campaign")) TRY(events::check_campaign_name(*campaign));

  assess::Audit audit = TRY(assess::Audit::open(arguments.get("--campaign").value_or("")));
  assess::AuditSources sources;
  if (arguments.has("--bundle")) {
    sources = TRY(audit_bundles(arguments, host, audit));
    if (!sources.signatures_checked && (json || csv)) notice(sources.describe());
  } else {
    TRY(assess::audit_ledger(TRY(ledger::Ledger::open(host.state)), audit));
  }

  std::optional<std::string> path = arguments.get("--output");
  if (!path && html && isatty(STDOUT_FILENO) != 0) path = "cofferdam-audit.html";
  const Fd file =
      path ? TRY(open_file(host.resolve(*path, host.directory), O_WRONLY | O_CREAT | O_TRUNC, 0644)) : Fd();
  assess::Output output(path ? file.get() : STDOUT_FILENO);
  TRY(json   ? assess::write_audit_json(audit, output, sources)
      : csv  ? assess::write_audit_csv(audit, output)
      : html ? assess::write_audit_page(audit, output, sources)
             : assess::write_audit_text(audit, output, sources));
  TRY(output.finish());
  if (path) notice(fmt::format("wrote {}: {}", printable(*path), assess::audit_headline(audit.summary())));
  return audit.summary().ok() ? exit_yes : exit_no;
}

}  // namespace

Command audit_command() {
  return {.name = "audit",
          .summary = "Say what a campaign's runs did: which were gated, tried to leave, or have gaps",
          .example = "cofferdam audit --campaign evals --html --output audit.html",
          .parameters = {{"--campaign", "Only this campaign's runs (default: all)", "NAME"},
                         {"--bundle", "Audit this bundle, or a folder of them, in place of the ledger",
                          "FILE", Arity::any},
                         {"BUNDLE", "More bundles, after --bundle", "", Arity::any},
                         {"--key", "A public key; each bundle must be signed by one", "FILE", Arity::any},
                         {"--json", "Print {ok, runs, fingerprints, findings, ...}"},
                         {"--csv", "Print a row for each run"},
                         {"--html", "Write one self-contained page; at a terminal, to a file"},
                         {"--output", "Write to this file", "FILE"}},
          .action = print_audit};
}

}  // namespace cofferdam::cli
