#include "base/console/console.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "config/sections/secrets_section.hpp"
#include "config/trust/trust.hpp"
#include "run/control/issuer.hpp"
#include "run/control/secret_control.hpp"

namespace cofferdam::cli {
namespace {

/// A found config that is broken or not trusted must not stand in the way of a revocation. Of one that is not
/// trusted, no command is run.
Result<config::Config> config_for_secrets(const Arguments& arguments, const Environment& host) {
  Result<config::Config> chosen = config::choose_config(arguments.get("--config"), host);
  if (chosen || arguments.has("--config")) return chosen;
  chosen = config::load_config(config::find_config(host).value_or(""), host);
  if (!chosen) {
    notice("the config here cannot be read, so only the secrets of earlier and live runs count");
    return config::read_config(Json::object(), host.directory, host);
  }
  config::SecretsSection harmless = *chosen->secrets;
  std::erase_if(harmless.secrets, [](const config::SecretEntry& entry) {
    return entry.source.kind == secrets::Source::Kind::command;
  });
  for (config::SecretEntry& entry : harmless.secrets) entry.revoke.clear();
  chosen->secrets = std::make_shared<const config::SecretsSection>(std::move(harmless));
  return chosen;
}

Result<int> list_secrets_action(const Arguments& arguments, const Environment& host) {
  const std::vector<run::SecretStatus> secrets =
      TRY(run::list_secrets(TRY(config_for_secrets(arguments, host)), host));
  if (secrets.empty() && !arguments.has("--json"))
    notice("there are no secrets yet; [secrets] in cofferdam.toml names them");
  for (const run::SecretStatus& secret : secrets) {
    if (!secret.fault.empty())
      notice(fmt::format("{} has no value: {}", printable(secret.name), secret.fault));
    if (arguments.has("--json")) {
      print_json(secret.to_json());
      continue;
    }
    const std::string state = secret.revoked             ? "revoked"
                              : secret.live_runs.empty() ? "idle"
                                                         : "in " + counted(secret.live_runs.size(), "run");
    print_line(fmt::format("{:<20} {:<10} {:<16}  {}", printable(secret.name), state,
                           secret.fingerprints.empty() ? "-" : secret.fingerprints.front(),
                           printable(secret.source, 80)));
  }
  return exit_yes;
}

/// Nothing if the secret names no `revoke` command.
using AtIssuer = std::optional<events::SecretRevokedAtIssuer>;

std::string describe_at_issuer(const AtIssuer& issuer, const run::RevocationOutcome& outcome) {
  if (!issuer) return "It is still valid at its issuer: rotate it there.";
  if (!issuer->confirmed)
    return fmt::format("Its issuer has NOT confirmed a revocation, so look there: {}.",
                       printable(issuer->evidence));
  const auto others = outcome.fingerprints.size() -
                      static_cast<std::size_t>(std::ranges::count(outcome.fingerprints, issuer->fingerprint));
  return "Its issuer now refuses it." +
         (others == 0 ? ""
                      : fmt::format(" That does not go for {} of that name: rotate those there.",
                                    counted(others, "earlier value")));
}

int report_revocation(const Arguments& arguments, const run::RevocationOutcome& outcome, bool revoked,
                      const AtIssuer& issuer = std::nullopt) {
  const std::string name = arguments.get("NAME").value_or("");
  for (const Error& error : outcome.unconfirmed) notice(error.message + "; it has not confirmed, so end it");
  if (arguments.has("--json")) {
    print_json(Json::object({{"name", name},
                             {"revoked", revoked},
                             {"fingerprints", outcome.fingerprints},
                             {"live_runs", outcome.stopped},
                             {"unconfirmed", outcome.unconfirmed.size()},
                             {"issuer", encode(issuer)}}));
  } else {
    print_line(fmt::format(
        "{} `{}` in {} and in later ones{}", revoked ? "Revoked" : "Restored", printable(name),
        counted(outcome.stopped.size(), "live run"),
        revoked ? ", until its source has a new value. " + describe_at_issuer(issuer, outcome) : "."));
  }
  return outcome.unconfirmed.empty() && (!issuer || issuer->confirmed) ? exit_yes : exit_no_answer;
}

Result<int> revoke_secret_action(const Arguments& arguments, const Environment& host) {
  const config::Config config = TRY(config_for_secrets(arguments, host));
  const std::string name = arguments.get("NAME").value_or("");
  // The issuer is asked even if the ledger or a live run is in trouble.
  const Result<run::RevocationOutcome> outcome = run::revoke_secret(name, config, host);
  const config::SecretEntry* entry = config.secrets->find(name);
  AtIssuer issuer;
  if (entry != nullptr && !entry->revoke.empty() && !arguments.has("--local")) {
    const auto tried = run::revoke_at_issuer(*entry, config, host);
    issuer =
        tried ? *tried : events::SecretRevokedAtIssuer{.secret = name, .evidence = tried.error().message};
  }
  if (outcome) return report_revocation(arguments, *outcome, true, issuer);
  if (issuer) notice(describe_at_issuer(issuer, {}));
  return Failure(outcome.error());
}

Result<int> restore_secret_action(const Arguments& arguments, const Environment& host) {
  return report_revocation(arguments, TRY(run::restore_secret(arguments.get("NAME").value_or(""), host)),
                           false);
}

}  // namespace

Command secret_command() {
  const Parameter name{"NAME", "the secret's name", "", Arity::required};
  const Parameter config{"--config", "the config that names the secrets", "FILE"};
  const Parameter json{"--json", "print JSON"};
  return {.name = "secret",
          .summary = "List and revoke the secrets that runs use",
          .example = "cofferdam secret revoke github",
          .subcommands = {
              {.name = "list",
               .summary = "List secrets with their sources and fingerprints, never their values",
               .example = "cofferdam secret list",
               .parameters = {config, json},
               .action = list_secrets_action},
              {.name = "revoke",
               .summary = "Stop live and later runs from using a secret, and revoke it at its issuer",
               .example = "cofferdam secret revoke github",
               .parameters = {name, config, {"--local", "do not run the secret's `revoke` command"}, json},
               .action = revoke_secret_action},
              {.name = "restore",
               .summary = "Take a revocation back",
               .example = "cofferdam secret restore github",
               .parameters = {name, json},
               .action = restore_secret_action}}};
}

}  // namespace cofferdam::cli
