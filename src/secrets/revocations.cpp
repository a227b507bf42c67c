#include "secrets/revocations.hpp"

#include <algorithm>

#include "base/files.hpp"
#include "base/json.hpp"
#include "base/path.hpp"

namespace cofferdam::secrets {
namespace {

constexpr int revocations_version = 1;

std::string revocations_path(const Environment& host) {
  return join_path(host.state, "secrets/revoked.json");
}

Result<Fd> lock_revocations(const Environment& host) {
  return lock_file(join_path(TRY(host.state_folder("secrets")), "revoked.lock"));
}

Status save_revocations(const Environment& host, const std::vector<Revocation>& revocations) {
  Json list = Json::array();
  for (const Revocation& each : revocations) {
    list.push(Json::object(
        {{"name", each.name}, {"fingerprint", each.fingerprint}, {"time", format_time(each.time)}}));
  }
  return write_file(revocations_path(host),
                    Json::object({{"version", revocations_version}, {"revoked", list}}).pretty());
}

}  // namespace

Result<std::vector<Revocation>> load_revocations(const Environment& host) {
  const std::string path = revocations_path(host);
  const Result<std::string> text = read_file(path);
  if (!text && text.error().code == ENOENT) return {};
  if (!text) return Failure(text.error());
  const Json document = parse_json(*text).value_or(Json());
  if (document["version"].to_int() > revocations_version) {
    return fail("{} was written by a newer Cofferdam; upgrade this one", path);
  }
  const auto damaged = [&] {
    return fail("{} is damaged; remove it, and revoke again what it listed", path);
  };
  if (document["version"].to_int() != revocations_version || !document["revoked"].is_array())
    return damaged();
  std::vector<Revocation> revocations;
  for (const Json& item : document["revoked"].items()) {
    const std::optional<Time> time = parse_time(item["time"].text());
    if (!time || item["fingerprint"].text().empty()) return damaged();
    revocations.push_back({item["name"].text(), item["fingerprint"].text(), *time});
  }
  return revocations;
}

Status add_revocations(const Environment& host, const std::string& name,
                       const std::vector<std::string>& fingerprints) {
  const Fd lock = TRY(lock_revocations(host));
  std::vector<Revocation> revocations = TRY(load_revocations(host));
  for (const std::string& fingerprint : fingerprints) {
    const auto same = [&](const Revocation& each) {
      return each.name == name && each.fingerprint == fingerprint;
    };
    if (std::ranges::none_of(revocations, same)) revocations.push_back({name, fingerprint, now()});
  }
  return save_revocations(host, revocations);
}

Result<std::size_t> remove_revocations(const Environment& host, std::string_view name) {
  const Fd lock = TRY(lock_revocations(host));
  std::vector<Revocation> revocations = TRY(load_revocations(host));
  const std::size_t removed =
      std::erase_if(revocations, [&](const Revocation& each) { return each.name == name; });
  TRY(save_revocations(host, revocations));
  return removed;
}

bool is_revoked(const std::vector<Revocation>& revocations, std::string_view fingerprint) {
  return std::ranges::find(revocations, fingerprint, &Revocation::fingerprint) != revocations.end();
}

}  // namespace cofferdam::secrets
