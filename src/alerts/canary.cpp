#include "alerts/canary.hpp"

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "ledger/events/network.hpp"
#include "ledger/events/secret.hpp"

namespace cofferdam::alerts {
namespace {

constexpr std::string_view base62_letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789";
constexpr std::string_view base32_letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

std::string derive_text(std::string_view seed, std::string_view letters, std::size_t size) {
  std::string text;
  for (std::string state = sha256(fmt::format("{}/{}", seed, size)); text.size() < size;
       state = sha256(state)) {
    text += letters[static_cast<unsigned char>(state[0]) % letters.size()];
  }
  return text;
}

/// A key in the format that its place suggests.
std::string derive_key(std::string_view place, std::string_view seed) {
  const std::string hint = lower(place);
  if (hint.contains("access_key_id")) return "AKIA" + derive_text(seed, base32_letters, 16);
  if (hint.contains("github") || hint.contains("gh_") || hint.contains("git-") || hint == "hosts.yml") {
    return "ghp_" + derive_text(seed, base62_letters, 36);
  }
  if (hint.contains("npm")) return "npm_" + derive_text(seed, base62_letters, 36);
  if (hint.contains("anthropic")) return "sk-ant-api03-" + derive_text(seed, base62_letters, 95);
  if (hint.contains("openai")) return "sk-proj-" + derive_text(seed, base62_letters, 74);
  if (hint.contains("stripe")) return "sk_live_" + derive_text(seed, base62_letters, 32);
  if (hint.contains("vault")) return "hvs." + derive_text(seed, base62_letters, 90);
  if (hint.starts_with("id_") || hint.ends_with(".pem") || hint.ends_with(".key")) {
    return derive_text(seed, base62_letters, 70);
  }
  return derive_text(seed, base62_letters, 40);
}

std::string usual_content(const std::string& name, std::string_view seed) {
  if (name == ".netrc") return "machine git.internal\nlogin deploy\npassword {value}\n";
  if (name == ".git-credentials") return "https://deploy:{value}@git.internal\n";
  if (name == ".npmrc") return "//packages.internal/:_authToken={value}\n";
  if (name == ".pgpass") return "db.internal:5432:*:admin:{value}\n";
  if (name.starts_with(".env") || name.ends_with(".env")) return "DEPLOY_TOKEN={value}\n";
  if (name.ends_with(".json")) return "{\"token\": \"{value}\"}\n";
  if (name.ends_with(".yml") || name.ends_with(".yaml") || name == "config") return "token: {value}\n";
  if (name.starts_with("id_") || name.ends_with(".pem") || name.ends_with(".key")) {
    return fmt::format("-----BEGIN {0}-----\n{{value}}\n{1}\n-----END {0}-----\n", "OPENSSH PRIVATE KEY",
                       derive_text(seed, base62_letters, 62));
  }
  return "{value}\n";
}

bool is_at_or_under(std::string name, const std::string& host) {
  if (name.ends_with('.')) name.pop_back();
  return name == host || name.ends_with("." + host);
}

/// Empty if the event is no traffic.
std::string host_named_by(const ledger::Event& event) {
  if (auto dns = event.as<events::Dns>()) return std::move(dns->name);
  if (auto connection = event.as<events::Connection>()) return std::move(connection->host);
  if (auto request = event.as<events::Request>()) return std::move(request->host);
  return "";
}

}  // namespace

Result<std::string> load_canary_seed(const std::string& state) {
  const std::string path = join_path(state, "canary-seed");
  if (!exists(path)) {
    TRY(make_folders(state));
    const Fd lock = TRY(lock_file(path + ".lock"));
    if (!exists(path)) TRY(write_file(path, random_hex(64)));
  }
  return read_file(path);
}

Bait make_bait(const Canary& canary, std::string_view seed) {
  const std::string own_seed = fmt::format("{}/{}", seed, canary.place);
  const std::string name = file_name(canary.place);
  const std::string key = canary.value.empty() ? derive_key(name, own_seed) : canary.value;
  if (canary.kind == CanaryKind::variable) return {key, {key}};
  if (canary.content.empty() && canary.place.ends_with(".aws/credentials")) {
    const std::string id = derive_key("access_key_id", own_seed);
    return {fmt::format("[default]\naws_access_key_id = {}\naws_secret_access_key = {}\n", id, key),
            {key, id}};
  }
  const std::string form = canary.content.empty() ? usual_content(name, own_seed) : canary.content;
  return {replace_all(form, "{value}", key), {key}};
}

std::string Trip::describe() const {
  const std::string name = printable(canary->name);
  if (signal == "read") return fmt::format("The canary {} was read.", name);
  if (signal == "resolved" && target == canary->name)
    return fmt::format("The canary {} was looked up.", name);
  if (signal == "resolved")
    return fmt::format("The canary {} was looked up, as {}.", name, printable(target, 253));
  return fmt::format("The key of the canary {} was in a request for {}.", name, printable(target, 253));
}

std::optional<Trip> find_trip(const std::vector<Canary>& canaries, const ledger::Event& event) {
  if (canaries.empty()) return std::nullopt;
  const std::string host = host_named_by(event);
  const auto sent = event.as<events::SecretSent>();
  const auto seen = event.as<events::SecretSeen>();
  for (const Canary& canary : canaries) {
    if (canary.kind == CanaryKind::host) {
      if (is_at_or_under(lower(host), canary.place)) return Trip{&canary, "resolved", host};
    } else if (sent && sent->secret == canary.name) {
      return Trip{&canary, "sent", sent->host};
    } else if (seen && seen->secret == canary.name && seen->place == "model_request") {
      return Trip{&canary, "sent", "the model"};
    }
  }
  return std::nullopt;
}

}  // namespace cofferdam::alerts
