#include "workspace/live/log.hpp"

#include <fcntl.h>
#include <unistd.h>
#include "base/text/path.hpp"
#include "storage/record.hpp"

namespace cofferdam::workspace {
namespace {

constexpr std::size_t most_needless_lines = 100'000;

std::string spell_log_line(const LiveLog::Line& line) {
  return encode(line).dump() + "\n";
}

}  // namespace

void Touched::fields(Shape& shape) {
  storage::encoded_field(shape, "path", path);
  shape.sparse("slot", slot);
  shape.defaulted("before", before);
  shape.defaulted("after", after);
  shape.sparse("settled", settled);
  shape.sparse("partial", partial);
}

void HeldOver::fields(Shape& shape) {
  storage::encoded_field(shape, "path", path);
  shape.defaulted("host", host);
}

void StandIn::fields(Shape& shape) {
  storage::encoded_field(shape, "path", path);
  shape.sparse("gone", gone);
}

Result<LiveLog> LiveLog::begin(const std::string& stage) {
  LiveLog log;
  log.path_ = join_path(stage, Stage::live_log);
  log.lock_ = TRY(lock_file(join_path(stage, Stage::live_lock)));
  log.file_ = TRY(open_file(log.path_, O_WRONLY | O_CREAT | O_APPEND));
  return log;
}

Result<LiveLog> LiveLog::read(const std::string& stage, bool wait) {
  LiveLog log;
  log.path_ = join_path(stage, Stage::live_log);
  if (!exists(log.path_)) return log;
  if (wait) TRY(lock_file(join_path(stage, Stage::live_lock)));
  const Fd file = TRY(open_file(log.path_, O_RDONLY));
  log.last_sign_of_life_ = storage::Node::from(status_of(log.path_).value_or((struct stat){})).modified;
  LineReader lines(file.get(), std::size_t{1} << 20);
  // Only the last line can be cut short, and its step was then not taken.
  std::optional<Error> damage;
  while (const std::optional<std::string> text = TRY(lines.next())) {
    if (damage) return Failure(damage->within("damaged").in_file(log.path_));
    Result<Line> line = decode<Line>(parse_json(*text).value_or(Json()));
    if (line) log.take(std::move(*line));
    if (!line) damage = line.error();
  }
  return log;
}

void LiveLog::take(Line line) {
  std::visit(Overloaded{[&](Touched& one) {
                          if (one.is_void()) {
                            touched_.erase(one.path);
                          } else {
                            Touched& kept = touched_[one.path];
                            kept = std::move(one);
                          }
                        },
                        [&](HeldOver& one) { held_over_[one.path] = one.host.node; },
                        [&](StandIn& one) {
                          if (one.gone) stand_ins_.erase(one.path);
                          if (!one.gone) stand_ins_.insert(one.path);
                        }},
             line);
}

void LiveLog::note(Line line) {
  unwritten_ += spell_log_line(line);
  ++lines_;
  take(std::move(line));
}

Status LiveLog::flush() {
  if (unwritten_.empty()) return {};
  if (lines_ > 3 * (touched_.size() + held_over_.size() + stand_ins_.size()) + most_needless_lines &&
      compact())
    return {};
  if (const Status written = write_all(file_.get(), unwritten_); !written) {
    std::ignore = ::ftruncate(file_.get(), static_cast<off_t>(size_));
    return Failure(written.error().within("cannot keep what `undo` needs"));
  }
  size_ += unwritten_.size();
  unwritten_.clear();
  return {};
}

/// Every `git status` makes a file and removes it, all day long.
Status LiveLog::compact() {
  std::string text;
  for (const auto& [path, one] : touched_) text += spell_log_line(one);
  for (const auto& [path, node] : held_over_) text += spell_log_line(HeldOver{path, {node}});
  for (const std::string& path : stand_ins_) text += spell_log_line(StandIn{path});
  const std::string draft = path_ + ".draft";
  Fd file = TRY(open_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND));
  TRY(write_all(file.get(), text));
  if (::rename(draft.c_str(), path_.c_str()) != 0) return fail_errno("cannot shorten the log");
  file_ = std::move(file);
  size_ = text.size();
  lines_ = touched_.size() + held_over_.size() + stand_ins_.size();
  unwritten_.clear();
  return {};
}

void LiveLog::beat() const {
  ::futimens(file_.get(), nullptr);
}

const Touched* LiveLog::find(const std::string& path) const {
  const auto found = touched_.find(path);
  return found == touched_.end() ? nullptr : &found->second;
}

}  // namespace cofferdam::workspace
