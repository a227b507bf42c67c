// alerts/ID.json is an alert. alerts/pending/ID marks one that is still owed to somebody, so that a run finds
// those without reading the history.
#include "alerts/queue.hpp"

#include <fcntl.h>

#include <algorithm>

#include "alerts/stored_alert.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "ledger/events/alert.hpp"
#include "ledger/store/ledger.hpp"

namespace cofferdam::alerts {
namespace {

constexpr std::string_view alert_suffix = ".json";

Result<Alert> load_alert(const std::string& path) {
  Result<Alert> alert = read_stored_alert(TRY(read_file(path)));
  if (!alert) return Failure(alert.error().in_file(path));
  return alert;
}

/// The names in `folder` that end with `suffix`, without it.
Result<std::vector<std::string>> alert_ids_in(const std::string& folder, std::string_view suffix) {
  std::vector<std::string> ids;
  if (!exists(folder)) return ids;
  for (const FolderEntry& entry : TRY(list_folder(folder))) {
    if (!entry.name.ends_with(suffix)) continue;
    std::string id = entry.name.substr(0, entry.name.size() - suffix.size());
    if (from_hex(id)) ids.push_back(std::move(id));
  }
  return ids;
}

}  // namespace

std::string Queue::path_of(const std::string& name) const {
  return fmt::format("{}/alerts/{}", state_, name);
}

Status Queue::add(const Alert& alert) const {
  TRY(make_folders(path_of("pending")));
  // A test that failed has been reported to the person who was waiting for it, and is not sent later.
  if (!alert.is_test() && !alert.is_delivered()) {
    TRY(write_file(path_of("pending/" + alert.id), "", 0600, Durability::cached));
  }
  return write_file(path_of(alert.id + ".json"), write_stored_alert(alert), 0600, Durability::cached);
}

Status Queue::check_writable() const {
  TRY(make_folders(path_of("pending")));
  const std::string path = path_of("trial-" + random_hex(12));
  TRY(write_file(path, "trial\n", 0600, Durability::cached));
  return remove_tree(path);
}

Result<Alert> Queue::find(const std::string& prefix) const {
  std::vector<std::string> ids = TRY(alert_ids_in(path_of(""), alert_suffix));
  std::erase_if(ids, [&](const std::string& id) { return prefix.empty() || !id.starts_with(prefix); });
  if (ids.empty()) return bad_input("there is no alert `{}`; see `cofferdam alert list`", printable(prefix));
  if (ids.size() > 1) return bad_input("`{}` starts {} alerts; give more of the id", prefix, ids.size());
  return load_alert(path_of(ids[0] + ".json"));
}

Result<Listing> Queue::survey() const {
  Listing listing;
  for (const std::string& id : TRY(alert_ids_in(path_of(""), alert_suffix))) {
    Result<Alert> alert = load_alert(path_of(id + ".json"));
    if (alert)
      listing.alerts.push_back(std::move(*alert));
    else
      listing.damaged.push_back(std::move(alert).error());
  }
  std::ranges::stable_sort(listing.alerts, {}, [](const Alert& alert) -> Time { return alert.time; });
  return listing;
}

Result<std::vector<Alert>> Queue::list() const {
  Listing listing = TRY(survey());
  if (!listing.damaged.empty()) return Failure(listing.damaged.front());
  return std::move(listing.alerts);
}

Result<std::vector<std::string>> Queue::pending() const {
  std::vector<std::string> ids = TRY(alert_ids_in(path_of("pending"), ""));
  std::erase_if(ids, [&](const std::string& id) { return !exists(path_of(id + ".json")); });
  return ids;
}

Result<Alert> Queue::update(const std::string& id, const std::function<void(Alert&)>& change) const {
  const Fd lock = TRY(lock_file(path_of("lock")));
  Alert alert = TRY(load_alert(path_of(id + ".json")));
  change(alert);
  TRY(write_file(path_of(id + ".json"), write_stored_alert(alert)));
  if ((alert.is_delivered() && !alert.next_escalation()) || alert.acknowledged)
    TRY(remove_tree(path_of("pending/" + id)));
  return alert;
}

Result<Alert> Queue::acknowledge(const std::string& prefix, const Acknowledger& by) const {
  bool first = false;
  Alert alert = TRY(update(TRY(find(prefix)).id, [&](Alert& stored) {
    first = !stored.acknowledged;
    if (!first) return;
    stored.acknowledged = now();
    stored.acknowledged_by = by.name;
    stored.acknowledged_account = by.account;
  }));
  if (first) {
    ledger::Ledger ledger = TRY(ledger::Ledger::open(state_));
    TRY(ledger.append(alert.run, events::AlertAcknowledged{alert.id, by.name, by.account}));
  }
  return alert;
}

Result<Fd> Queue::claim(const std::string& id, std::size_t delivery) const {
  // Each delivery has one byte of a shared file, so there are no lock files to clear away.
  Fd file = TRY(open_file(path_of("claims"), O_RDWR | O_CREAT));
  struct flock range{};
  range.l_type = F_WRLCK;
  range.l_len = 1;
  for (const char byte : sha256(fmt::format("{}/{}", id, delivery)).substr(0, 7)) {
    range.l_start = range.l_start << 8 | static_cast<unsigned char>(byte);
  }
  if (fcntl(file.get(), F_OFD_SETLK, &range) == 0) return file;
  if (errno == EAGAIN || errno == EACCES) return refuse("another process is delivering alert {}", id);
  return fail_errno("cannot lock alert {}", id);
}

}  // namespace cofferdam::alerts
