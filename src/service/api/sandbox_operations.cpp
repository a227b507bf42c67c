#include <algorithm>

#include "base/json/fields.hpp"
#include "config/sections/secrets_section.hpp"
#include "service/api/operations.hpp"

namespace cofferdam::service {
namespace {

Status reply_with_started(Exchange& exchange, int status, const SandboxKey& key,
                          const fleet::Holder& holder) {
  Json sandbox = TRY(exchange.backend.fleet.describe(key));
  return exchange.reply(status, sandbox.set("gate", holder.gate()));
}

Status list_sandboxes(Exchange& exchange) {
  Json sandboxes = Json::array();
  for (const std::string& label :
       TRY(UserStore(exchange.backend.host.state, exchange.caller.user).labels())) {
    auto sandbox =
        exchange.backend.fleet.describe({exchange.caller.user, TRY(storage::SandboxName::parse(label))});
    if (!sandbox && sandbox.error().code == ENOENT) continue;
    sandboxes.push(TRY(std::move(sandbox)));
  }
  return exchange.reply(200, Json::object({{"sandboxes", std::move(sandboxes)}}));
}

Status create_sandbox(Exchange& exchange) {
  const Json body = TRY(exchange.body());
  Fields fields(body, "the request");
  const std::string label = fields.required_text("label");
  const Wish wish{fields.value("policy"), fields.value("routes"), fields.text("image").value_or("")};
  const std::string task = fields.text("task").value_or("");
  const std::string snapshot = fields.text("from").value_or("");
  TRY(fields.finish());
  const SandboxRecord record{.label = TRY(storage::SandboxName::parse(label)), .wish = wish, .task = task};
  if (const auto excess = TRY(find_excess(exchange.backend.options.ceiling, wish))) {
    return reply_with_excess(exchange, *excess);
  }
  if (!wish.image.empty()) {
    const Status offered = check_image(exchange.backend.options.ceiling, wish.image, exchange.backend.host);
    if (!offered && offered.error().fault == Fault::refused)
      return reply_with_excess(exchange, {offered.error().message, Json::object()});
    TRY(offered);
  }
  const Fleet::Lease holder = TRY(exchange.backend.fleet.create(exchange.caller.user, record, snapshot));
  return reply_with_started(exchange, 201, {exchange.caller.user, record.label}, *holder);
}

Status get_sandbox(Exchange& exchange) {
  const SandboxKey key = TRY(exchange.sandbox());
  return exchange.reply(200, TRY(exchange.backend.fleet.describe(key)));
}

Status stop_sandbox(Exchange& exchange) {
  TRY(exchange.backend.fleet.stop(TRY(exchange.sandbox())));
  return get_sandbox(exchange);
}

Status destroy_sandbox(Exchange& exchange) {
  TRY(exchange.backend.fleet.destroy(TRY(exchange.sandbox())));
  return exchange.send({.status = 204});
}

Status save_snapshot(Exchange& exchange) {
  const SandboxKey key = TRY(exchange.sandbox());
  return exchange.reply(201, TRY(exchange.backend.fleet.save(key)).to_json());
}

Status restore_snapshot(Exchange& exchange) {
  const SandboxKey key = TRY(exchange.sandbox());
  const Json body = TRY(exchange.body());
  Fields fields(body, "the request");
  const std::string snapshot = fields.required_text("snapshot");
  if (snapshot.empty()) fields.reject("snapshot", "must name a snapshot");
  TRY(fields.finish());
  const Fleet::Lease holder = TRY(exchange.backend.fleet.restore(key, snapshot));
  return reply_with_started(exchange, 200, key, *holder);
}

Status list_snapshots(Exchange& exchange) {
  Json snapshots = Json::array();
  for (const snapshot::Snapshot& snapshot :
       TRY(exchange.backend.fleet.snapshots_of(exchange.caller.user).list())) {
    snapshots.push(snapshot.to_json());
  }
  return exchange.reply(200, Json::object({{"snapshots", std::move(snapshots)}}));
}

Status delete_snapshot(Exchange& exchange) {
  const Fleet& fleet = exchange.backend.fleet;
  const std::string id = TRY(fleet.find_snapshot(exchange.caller.user, exchange.parameter("snapshot")));
  TRY(fleet.snapshots_of(exchange.caller.user).remove(id));
  return exchange.send({.status = 204});
}

Result<std::string> secret_of(const Exchange& exchange) {
  const std::string& name = exchange.parameter("secret");
  if (exchange.backend.options.ceiling.secrets->find(name) == nullptr) return no_such("secret");
  return name;
}

Status list_secrets(Exchange& exchange) {
  const std::vector<std::string> revoked =
      TRY(UserStore(exchange.backend.host.state, exchange.caller.user).revoked());
  Json secrets = Json::array();
  for (const config::SecretEntry& entry : exchange.backend.options.ceiling.secrets->secrets) {
    secrets.push(Json::object(
        {{"name", entry.name}, {"revoked", std::count(revoked.begin(), revoked.end(), entry.name) > 0}}));
  }
  return exchange.reply(200, Json::object({{"secrets", std::move(secrets)}}));
}

Status revoke_secret(Exchange& exchange) {
  const std::string name = TRY(secret_of(exchange));
  TRY(exchange.backend.fleet.revoke(exchange.caller.user, name));
  return exchange.reply(200, Json::object({{"name", name}, {"revoked", true}}));
}

Status reinstate_secret(Exchange& exchange) {
  const std::string name = TRY(secret_of(exchange));
  TRY(check_user_name(exchange.parameter("user")));
  TRY(UserStore(exchange.backend.host.state, exchange.parameter("user")).set_revoked(name, false));
  return exchange.reply(200, Json::object({{"name", name}, {"revoked", false}}));
}

}  // namespace

Status reply_with_excess(Exchange& exchange, const Excess& excess) {
  Json body = excess.comparison;
  return exchange.reply(403, body.set("error", excess.reason));
}

std::vector<Operation> sandbox_operations() {
  return {{"listSandboxes", "GET", "/v1/sandboxes", {Role::user}, list_sandboxes},
          {"createSandbox", "POST", "/v1/sandboxes", {Role::user}, create_sandbox},
          {"getSandbox", "GET", "/v1/sandboxes/{label}", {Role::user}, get_sandbox},
          {"destroySandbox", "DELETE", "/v1/sandboxes/{label}", {Role::user}, destroy_sandbox},
          {"stopSandbox", "POST", "/v1/sandboxes/{label}/stop", {Role::user}, stop_sandbox},
          {"saveSnapshot", "POST", "/v1/sandboxes/{label}/snapshots", {Role::user}, save_snapshot},
          {"restoreSnapshot", "POST", "/v1/sandboxes/{label}/restore", {Role::user}, restore_snapshot},
          {"listSnapshots", "GET", "/v1/snapshots", {Role::user}, list_snapshots},
          {"deleteSnapshot", "DELETE", "/v1/snapshots/{snapshot}", {Role::user}, delete_snapshot},
          {"listSecrets", "GET", "/v1/secrets", {Role::user}, list_secrets},
          {"revokeSecret", "POST", "/v1/secrets/{secret}/revoke", {Role::user}, revoke_secret},
          {"reinstateSecret",
           "POST",
           "/v1/users/{user}/secrets/{secret}/reinstate",
           {Role::overseer},
           reinstate_secret}};
}

}  // namespace cofferdam::service
