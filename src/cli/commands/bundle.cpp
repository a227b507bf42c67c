// `cofferdam bundle`.
#include "assess/bundle/bundle.hpp"
#include "assess/audit/forms.hpp"
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"

namespace cofferdam::cli {
namespace {

Json describe_bundle(const assess::BundleStatement& statement, const std::string& signer) {
  return Json::object({{"ok", true},
                       {"campaign", statement.campaign},
                       {"key", signer},
                       {"created", format_time(statement.created)},
                       {"ledger_head", statement.head.hash},
                       {"runs", statement.runs},
                       {"findings", statement.findings},
                       {"audit_ok", statement.ok}});
}

Result<int> create_campaign_bundle(const Arguments& arguments, const Environment& host) {
  const std::string campaign = *arguments.get("--campaign");
  TRY(events::check_campaign_name(campaign));
  const assess::BundleKey key = TRY(assess::BundleKey::load_private(*arguments.get("--key")));
  const std::string path = host.resolve(*arguments.get("--output"), host.directory);
  if (const auto real = real_path(path); real && *real == real_path(*arguments.get("--key")).value_or(""))
    return bad_input("--output names the key; choose another file");
  const assess::BundleStatement statement =
      TRY(assess::create_bundle(TRY(ledger::Ledger::open(host.state)), campaign, key, path));
  if (arguments.has("--json")) {
    print_json(describe_bundle(statement, key.id()));
  } else {
    print_line(fmt::format("wrote {}: {}, {} with a finding, signed by the key {}", printable(path),
                           counted(static_cast<std::size_t>(statement.runs), "run"), statement.findings,
                           key.id()));
  }
  return exit_yes;
}

Result<assess::VerifiedBundle> verify_named_bundle(const Arguments& arguments, const Environment& host) {
  std::vector<assess::BundleKey> keys;
  for (const std::string& path : arguments.all("--key"))
    keys.push_back(TRY(assess::BundleKey::load_public(path)));
  const std::string path = *arguments.get("FILE");
  Result<assess::VerifiedBundle> verified =
      TRY(assess::BundleVerifier::start(std::move(keys), host)).verify(path);
  if (!verified) return Failure(verified.error().within(printable(path) + " does not verify"));
  return verified;
}

Result<int> verify_campaign_bundle(const Arguments& arguments, const Environment& host) {
  const Result<assess::VerifiedBundle> verified = verify_named_bundle(arguments, host);
  if (!verified && arguments.has("--json"))
    print_json(Json::object({{"ok", false}, {"fault", verified.error().message}}));
  if (!verified) return Failure(verified.error());
  const assess::BundleStatement& statement = verified->statement;
  if (arguments.has("--json")) {
    print_json(describe_bundle(statement, verified->signer));
    return exit_yes;
  }
  print_line(fmt::format("The key {} signed this record of `{}`, and its audit follows from its events.",
                         verified->signer, printable(statement.campaign)));
  print_line(fmt::format("{}. {}", assess::audit_headline(verified->audit),
                         assess::describe_audit_span(verified->audit)));
  print_line(
      "A signature does not show that the signer's machine was sound, or that no run was left out before "
      "signing.");
  return exit_yes;
}

}  // namespace

Command bundle_command() {
  const Parameter json{"--json", "Print {ok, campaign, key, runs, findings, ...}"};
  return {.name = "bundle",
          .summary = "Export a campaign's evidence as one signed file, or verify one",
          .example = "cofferdam bundle verify evals.tar.gz --key public.pem",
          .subcommands = {
              {.name = "create",
               .summary = "Export and sign a campaign's events, configs, drills and audit",
               .example = "cofferdam bundle create --campaign evals --key key.pem --output evals.tar.gz",
               .parameters = {{"--campaign", "The campaign", "NAME", Arity::required},
                              {"--key", "An Ed25519 or P-256 private key in PEM; - for standard input",
                               "FILE", Arity::required},
                              {"--output", "The bundle to write", "FILE", Arity::required},
                              json},
               .action = create_campaign_bundle},
              {.name = "verify",
               .summary = "Check a bundle's signature and files, and compute its audit again",
               .example = "cofferdam bundle verify evals.tar.gz --key public.pem",
               .parameters = {{"FILE", "The bundle", "", Arity::required},
                              {"--key", "The signer's public key in PEM", "FILE", Arity::some},
                              json},
               .action = verify_campaign_bundle,
               .error_status = exit_no}}};
}

}  // namespace cofferdam::cli
