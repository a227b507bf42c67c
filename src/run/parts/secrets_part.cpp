#include "run/parts/secrets_part.hpp"

#include <algorithm>
#include <atomic>
#include <map>
#include <mutex>
#include <set>

#include "base/text/text.hpp"
#include "config/sections/network_section.hpp"
#include "config/sections/secrets_section.hpp"
#include "config/sections/tools_section.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"
#include "run/control/issuer.hpp"
#include "run/control/verbs.hpp"
#include "run/machine/agent_files.hpp"
#include "run/parts/parts.hpp"
#include "run/parts/secret_sources.hpp"
#include "secrets/sources/keyring.hpp"

namespace cofferdam::run {
namespace {

using secrets::Keyring;

class RunSecrets final : public SecretsPart {
 public:
  explicit RunSecrets(Context& context)
      : context_(context),
        section_(*context.config().secrets),
        keyring_(context.host(), token_client_options(context.config().network->broker, context.host())) {
    // Now rather than in `plan`, which is never reached if an earlier part refuses the run.
    context_.redact_events([this](std::string_view text) { return redact(text); });
  }

  Status plan(sandbox::Spec& spec) override {
    for (const config::SecretEntry& entry : section_.secrets) {
      const std::string& placeholder = placeholders_[entry.name] = secrets::make_placeholder(entry.prefix);
      const Covering covering = TRY(cover_sources(entry, placeholder, context_.host(), spec));
      notes_.insert(notes_.end(), covering.notes.begin(), covering.notes.end());
      if (covering.fragile) fragile_.insert(entry.name);
    }
    for (const config::ToolServer& server : context_.config().tools->servers) {
      for (config::SecretEntry entry : server.secrets->secrets) {
        entry.variables.clear();  // Those are the server's.
        const Covering covering =
            TRY(cover_sources(entry, secrets::make_placeholder(entry.prefix), context_.host(), spec));
        notes_.insert(notes_.end(), covering.notes.begin(), covering.notes.end());
      }
    }
    return {};
  }

  Status attach() override {
    std::vector<Keyring::Key> keys;
    keys.reserve(section_.secrets.size());
    for (const config::SecretEntry& entry : section_.secrets) keys.push_back({entry.name, entry.source});
    const Status loaded = keyring_.load(keys);
    if (!keys.empty()) announce_change();
    TRY(loaded);
    loaded_ = true;
    for (const Keyring::Standing& key : keyring_.standings())
      declare(key.name, key.fingerprint, events::Origin::brokered);
    TRY(add_home_files());
    const Status following = keyring_.follow({
        .refreshed = [this](const Keyring::Standing& key) { on_refreshed(key); },
        .failed = [this](const std::string& name, const Error& error) { on_failed(name, error); },
        .replaced = [this](const std::string& name) { on_replaced(name); },
    });
    if (!following && !fragile_.empty()) return following;
    if (!following) notes_.push_back(following.error().message);
    return {};
  }

  Status probe(gate::Report& report) override {
    for (const std::string& note : notes_) report.warn_once(note);
    if (section_.secrets.empty()) return {};
    for (const KnownSecret& secret : known()) {
      if (secret.origin != SecretOrigin::brokered) continue;
      if (secret.revoked) {
        report.warnings.push_back(
            fmt::format("the secret `{}` is revoked, so requests that need it are refused "
                        "until its source has a new value",
                        secret.name));
      } else if (const auto held = value(secret.name);
                 held && held->reveal().size() < secrets::min_watched_size) {
        report.warn_once(
            fmt::format("the secret `{}` is too short to be recognised in traffic", secret.name));
      }
    }
    const std::optional<std::string> exposure = find_exposure();
    report.add("secrets.outside", exposure ? gate::Outcome::fail : gate::Outcome::pass,
               exposure.value_or("no variable, argument or generated file holds the value of a secret"));
    return {};
  }

  /// A revocation may have come after the values were read and before the control socket could be reached.
  Status begin() override { return apply_revocations(); }

  void observe(const ledger::Event& event) override {
    std::optional<events::Request> answered = event.as<events::Request>();
    if (!answered) answered = event.as<events::Response>();
    if (answered && answered->status == 401) keyring_.suspect(answered->secret);
  }

  void control(ControlRequest& request) override {
    request.on<verbs::ListSecrets>([this](const auto&) { return held_after({}); });
    request.on<verbs::CheckSecrets>([this](const auto&) { return held_after(apply_revocations()); });
    request.on<verbs::RevokeSecret>(
        [this](const auto& order) { return held_after(revoke_here(order.name)); });
  }

  Status finish(Ending& /*ending*/) override {
    keyring_.stop();
    const std::lock_guard lock(announcing_);
    finished_ = true;
    return {};
  }

  std::vector<KnownSecret> known() const override {
    const std::vector<Keyring::Standing> standings = keyring_.standings();
    std::vector<KnownSecret> all;
    const std::lock_guard lock(mutex_);
    for (const auto& [name, placeholder] : placeholders_) {
      KnownSecret secret{name, SecretOrigin::brokered, "", placeholder, revoked_here_.contains(name)};
      if (const auto key = std::ranges::find(standings, name, &Keyring::Standing::name);
          key != standings.end()) {
        secret.fingerprint = key->fingerprint;
        secret.revoked |= key->revoked;
      }
      all.push_back(std::move(secret));
    }
    all.insert(all.end(), others_.begin(), others_.end());
    return all;
  }

  std::optional<secrets::Secret> value(std::string_view name) const override {
    const std::lock_guard lock(mutex_);
    return revoked_here_.contains(name) ? std::nullopt : keyring_.value(name);
  }

  std::vector<secrets::Watched> watched() const override {
    const std::lock_guard lock(mutex_);
    return all_values();
  }

  std::shared_ptr<const secrets::Matcher> matcher() const override {
    const std::lock_guard lock(mutex_);
    if (!matcher_) matcher_ = std::make_shared<const secrets::Matcher>(all_values());
    return matcher_;
  }

  void watch(std::vector<secrets::Watched> values, SecretOrigin origin) override {
    std::vector<KnownSecret> added;
    {
      const std::lock_guard lock(mutex_);
      std::set<std::string> present;
      for (const secrets::Watched& each : all_values()) present.insert(each.value.fingerprint());
      for (secrets::Watched& each : values) {
        if (!present.insert(each.value.fingerprint()).second) continue;
        added.push_back(others_.emplace_back(KnownSecret{each.name, origin, each.value.fingerprint()}));
        other_values_.push_back(std::move(each));
      }
    }
    if (added.empty()) return;
    announce_change();
    if (origin == SecretOrigin::sample) return;
    for (const KnownSecret& each : added) {
      declare(each.name, each.fingerprint,
              origin == SecretOrigin::canary ? events::Origin::canary : events::Origin::found);
    }
  }

  void subscribe(std::function<void()> changed) override {
    const std::lock_guard lock(mutex_);
    subscribers_.push_back(std::move(changed));
  }

 private:
  Result<std::vector<verbs::HeldSecret>> held_after(const Status& step) const {
    TRY(step);
    std::vector<verbs::HeldSecret> held;
    for (const KnownSecret& secret : known()) {
      if (secret.origin == SecretOrigin::brokered)
        held.push_back({secret.name, secret.fingerprint, secret.revoked});
    }
    return held;
  }

  /// Requires the mutex.
  std::vector<secrets::Watched> all_values() const {
    std::vector<secrets::Watched> values = keyring_.watched();
    for (const secrets::Watched& each : other_values_) values.push_back({each.name, each.value.clone()});
    return values;
  }

  /// A run that fails before its secrets are read still records its command line.
  std::string redact(std::string_view text) const {
    std::string redacted = matcher()->redact(text);
    if (loaded_) return redacted;
    for (const config::SecretEntry& entry : section_.secrets) {
      const auto source = context_.host().variables.find(entry.source.where);
      if (source == context_.host().variables.end() || source->second.size() < secrets::min_watched_size)
        continue;
      redacted = replace_all(redacted, source->second, fmt::format("[secret {}]", entry.name));
    }
    return redacted;
  }

  void announce_change() {
    // One at a time, so that an older set of values cannot overtake a revocation on its way to the broker.
    const std::lock_guard in_order(announcing_);
    std::unique_lock lock(mutex_);
    matcher_.reset();
    const auto subscribers = subscribers_;
    lock.unlock();
    if (finished_) return;
    for (const auto& changed : subscribers) changed();
  }

  void declare(const std::string& name, const std::string& fingerprint, events::Origin origin) {
    const config::SecretEntry* entry = origin == events::Origin::brokered ? section_.find(name) : nullptr;
    context_.record_later(
        events::SecretDeclared{name, fingerprint, origin, entry != nullptr ? entry->source.describe() : ""});
  }

  Status add_home_files() {
    std::vector<sandbox::File> files = TRY(agent_files(section_, context_.spec().directory));
    for (const config::SecretEntry& entry : section_.secrets) {
      if (entry.file.empty()) continue;
      const std::string& placeholder = placeholders_[entry.name];
      const std::string text =
          entry.login.is_null() ? placeholder : keyring_.login(entry.name, entry.login, placeholder).pretty();
      files.push_back({entry.file, text + "\n", 0600});
    }
    for (const sandbox::File& file : files) {
      if (const auto match = matcher()->find(file.content)) {
        return refuse("{} would hold the value of the secret `{}`; take it out of the config",
                      printable(file.path), match->name);
      }
    }
    return files.empty() ? Status() : context_.sandbox().add_files(files);
  }

  std::optional<std::string> find_exposure() const {
    const secrets::Matcher brokered(keyring_.watched());
    for (const auto& [variable, text] : context_.spec().variables) {
      if (const auto match = brokered.find(text)) {
        return fmt::format(
            "the variable {0} holds the value of the secret `{1}`; take it out of [env], and for a "
            "placeholder add {0} to `env` in [secrets.{1}]",
            printable(variable), match->name);
      }
    }
    for (const std::string& word : context_.request().command) {
      if (const auto match = brokered.find(word)) {
        return fmt::format(
            "an argument of the command holds the value of the secret `{}`; leave it out, or quote the "
            "variable so that it is expanded inside",
            match->name);
      }
    }
    return std::nullopt;
  }

  Status record_revocation(const std::string& name, const std::string& fingerprint) {
    return context_.record(events::SecretRevoked{{name, fingerprint}});
  }

  Status apply_revocations() {
    const std::lock_guard in_order(announcing_);
    const std::vector<Keyring::Standing> changed = keyring_.check_revocations();
    if (!changed.empty()) announce_change();
    for (const Keyring::Standing& key : changed) {
      if (key.revoked) TRY(record_revocation(key.name, key.fingerprint));
    }
    return {};
  }

  /// For this run alone and for good, whatever its source gives later.
  Status revoke_here(const std::string& name) {
    const std::optional<secrets::Secret> current = keyring_.value(name);
    if (section_.find(name) == nullptr) return bad_input("this run has no secret `{}`", printable(name, 80));
    {
      const std::lock_guard lock(mutex_);
      revoked_here_.insert(name);
    }
    announce_change();
    return record_revocation(name, current ? current->fingerprint() : "");
  }

  void on_refreshed(const Keyring::Standing& key) {
    announce_change();
    context_.record_later(events::SecretRefreshed{{key.name, key.fingerprint}});
  }

  void on_failed(const std::string& name, const Error& error) {
    context_.record_later(events::SecretStale{name, error.message});
    context_.tell(matcher()->redact(error.message) + ". The last value stays in use");
  }

  void on_replaced(const std::string& name) {
    if (!fragile_.contains(name)) return;
    context_.stop(
        refuse(
            "the source file of the secret `{}` was replaced, which uncovers it inside; keep it outside the "
            "folders that the sandbox sees",
            name)
            .error());
  }

  Context& context_;
  const config::SecretsSection& section_;
  std::map<std::string, std::string> placeholders_;
  std::vector<std::string> notes_;
  std::set<std::string> fragile_;
  std::atomic<bool> loaded_ = false;

  std::recursive_mutex announcing_;  ///< Taken before `mutex_`.
  bool finished_ = false;

  mutable std::mutex mutex_;
  mutable std::shared_ptr<const secrets::Matcher> matcher_;  ///< Null when it must be built again.
  std::vector<KnownSecret> others_;
  std::vector<secrets::Watched> other_values_;
  std::set<std::string, std::less<>> revoked_here_;
  std::vector<std::function<void()>> subscribers_;

  Keyring keyring_;  ///< Last, so that its thread ends before what it calls into.
};

}  // namespace

std::unique_ptr<SecretsPart> make_secrets_part(Context& context) {
  return std::make_unique<RunSecrets>(context);
}

}  // namespace cofferdam::run
