#include "gate/credentials/home.hpp"

#include "base/json/record.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "secrets/scan/samples.hpp"

namespace cofferdam::gate {

void HomeHistory::fields(Shape& shape) {
  shape.field("version", version_);
  shape.field("idle_since", idle_since_);
  shape.field("brought", brought_);
}

HomeHistory HomeHistory::load(const std::string& home) {
  const std::string path = join_path(parent_path(home), "keys.json");
  const Json json = parse_json(read_file(path).value_or("")).value_or(Json());
  HomeHistory history = decode<HomeHistory>(json, {.ignore_unknown = true}).value_or(HomeHistory());
  history.path_ = path;
  return history;
}

Status HomeHistory::note_restored(const std::vector<Reachable>& found, bool foreign) {
  for (const Reachable& item : found) {
    if (foreign && item.in_kept_home) brought_.insert(item.finding.fingerprint);
  }
  return end_run();
}

void HomeHistory::mark(std::vector<Reachable>& found) const {
  for (Reachable& item : found) {
    if (!item.in_kept_home || item.finding.is_sample() || item.is_configured ||
        !secrets::could_be_self_made(item.finding) || brought_.contains(item.finding.fingerprint)) {
      continue;
    }
    const std::optional<struct stat> status = status_of(item.source);
    item.made_inside =
        status &&
        (!idle_since_ || status->st_ctim.tv_sec * 1'000'000'000 + status->st_ctim.tv_nsec <= *idle_since_);
    if (item.made_inside) item.finding.sample = secrets::Sample::no;
  }
}

Status HomeHistory::begin_run(const std::vector<Reachable>& found) {
  for (const Reachable& item : found) {
    if (!item.is_harmless()) brought_.insert(item.finding.fingerprint);
  }
  idle_since_.reset();
  return save();
}

Status HomeHistory::end_run() {
  idle_since_ = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  return save();
}

Status HomeHistory::save() const {
  return write_file(path_, encode(*this).dump(), 0600, Durability::cached);
}

}  // namespace cofferdam::gate
