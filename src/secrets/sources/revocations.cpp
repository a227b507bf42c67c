#include "secrets/sources/revocations.hpp"

#include <algorithm>

#include "base/json/record.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"

namespace cofferdam::secrets {
namespace {

constexpr int revocations_version = 1;

struct StoredRevocation {
  std::string name;
  std::string fingerprint;
  std::string time;

  void fields(Shape& shape) {
    shape.defaulted("name", name);
    shape.field("fingerprint", fingerprint);
    shape.field("time", time);
  }
};

struct RevocationsVersion {
  int version = revocations_version;

  void fields(Shape& shape) { shape.field("version", version); }
};

struct RevocationsFile : RevocationsVersion {
  std::vector<StoredRevocation> revoked;

  void fields(Shape& shape) {
    RevocationsVersion::fields(shape);
    shape.field("revoked", revoked);
  }
};

std::string revocations_path(const Environment& host) {
  return join_path(host.state, "secrets/revoked.json");
}

Result<Fd> lock_revocations(const Environment& host) {
  return lock_file(join_path(TRY(host.state_folder("secrets")), "revoked.lock"));
}

Status save_revocations(const Environment& host, const std::vector<Revocation>& revocations) {
  RevocationsFile file;
  for (const Revocation& each : revocations)
    file.revoked.push_back({each.name, each.fingerprint, format_time(each.time)});
  return write_file(revocations_path(host), encode(file).pretty());
}

}  // namespace

Result<std::vector<Revocation>> load_revocations(const Environment& host) {
  const std::string path = revocations_path(host);
  const Result<std::string> text = read_file(path);
  if (!text && text.error().code == ENOENT) return {};
  if (!text) return Failure(text.error());
  const Json document = parse_json(*text).value_or(Json());
  const auto head = decode<RevocationsVersion>(document, {.ignore_unknown = true});
  if (head && head->version > revocations_version) {
    return fail("{} was written by a newer Cofferdam; upgrade this one", path);
  }
  const auto damaged = [&] {
    return fail("{} is damaged; remove it, and revoke again what it listed", path);
  };
  const auto file = decode<RevocationsFile>(document, {.ignore_unknown = true});
  if (!file || file->version != revocations_version) return damaged();
  std::vector<Revocation> revocations;
  for (const StoredRevocation& item : file->revoked) {
    const std::optional<Time> time = parse_time(item.time);
    if (!time || item.fingerprint.empty()) return damaged();
    revocations.push_back({item.name, item.fingerprint, *time});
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
