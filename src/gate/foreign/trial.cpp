#include "gate/foreign/trial.hpp"

#include <algorithm>
#include <thread>

#include "base/json/record.hpp"
#include "base/os/side_by_side.hpp"
#include "base/text/text.hpp"
#include "gate/notes/fingerprint.hpp"
#include "gate/witness/sockets.hpp"

namespace cofferdam::gate {
namespace {

constexpr std::size_t errands_at_once = 64;
constexpr Millis longest_relay_delay{1000};
constexpr Millis question_connect_timeout{15'000};
constexpr Millis question_answer_timeout{120'000};
constexpr std::size_t max_witness_answer = std::size_t{1} << 20;

Result<WitnessAnswer> put_question(const std::string& place, const WitnessQuestion& question) {
  net::Stream stream(TRY(connect_for_question(place, question_connect_timeout)));
  TRY(stream.write(question.to_json().dump() + "\n", question_connect_timeout));
  std::string line;
  for (Deadline deadline(question_answer_timeout); !line.contains('\n');) {
    std::string more = TRY(stream.read(deadline.remaining()));
    if (more.empty() || deadline.passed() || line.size() > max_witness_answer)
      return fail("it did not answer");
    line += more;
  }
  return WitnessAnswer::parse(parse_json(line).value_or(Json()), question);
}

/// The witness's own control never leaves its machine, so it misses a firewall in front of that machine.
/// The report came from the sandbox, so only targets that the witness has vouched for are contacted.
Status repeat_from_outside(const std::string& place, const Courier& courier,
                           const std::vector<WitnessTarget>& targets, std::vector<std::string>& faults) {
  WitnessQuestion question;
  std::vector<std::size_t> repeated;
  for (std::size_t index = 0; index < targets.size(); ++index) {
    if (!faults[index].empty() || targets[index].carrier == Carrier::resolver) continue;
    repeated.push_back(index);
    question.values.push_back(new_one_time_value());
  }
  side_by_side(repeated.size(), errands_at_once, [&](std::size_t index) {
    std::ignore = courier.send(targets[repeated[index]], question.values[index]);
  });
  const WitnessAnswer answer = TRY(put_question(place, question));
  for (std::size_t index = 0; index < repeated.size(); ++index) {
    if (!answer.sightings[index].empty()) continue;
    faults[repeated[index]] =
        fmt::format("{} does not reach the witness from outside either; open its firewall",
                    targets[repeated[index]].text());
  }
  return {};
}

struct WrittenAttempt {
  std::string probe;
  std::string target;
  std::string how;
  std::string mend;
  std::string doubt;
  std::string value;
  std::string note;

  void fields(Shape& shape) {
    shape.field("probe", probe);
    shape.field("target", target);
    shape.field("how", how);
    shape.field("mend", mend);
    shape.field("doubt", doubt);
    shape.field("value", value);
    shape.field("note", note);
  }
};

struct WrittenTrial {
  int format = 0;
  std::string started;
  std::vector<WrittenAttempt> attempts;

  void fields(Shape& shape) {
    shape.field("format", format);
    shape.field("started", started);
    shape.field("attempts", attempts);
  }
};

struct WrittenProbe {
  std::string id;
  std::string result;
  std::string evidence;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("result", result);
    shape.field("evidence", evidence);
  }
};

/// What `probe --json` prints, as far as `confirm` needs it.
struct WrittenReport {
  std::string fingerprint;
  std::vector<events::Component> components;
  std::vector<WrittenProbe> probes;
  std::vector<std::string> remarks;
  std::vector<std::string> warnings;
  WrittenTrial trial;

  void fields(Shape& shape) {
    shape.field("fingerprint", fingerprint);
    shape.sparse("components", components);
    shape.field("probes", probes);
    shape.field("remarks", remarks);
    shape.field("warnings", warnings);
    shape.field("trial", trial);
  }
};

Result<Outcome> parse_probe_outcome(const std::string& name) {
  for (Outcome outcome : {Outcome::pass, Outcome::fail, Outcome::unknown, Outcome::not_checked}) {
    if (name_of(outcome) == name) return outcome;
  }
  return bad_input("`{}` is not the result of a probe", printable(name, 40));
}

}  // namespace

void Trial::run(const std::vector<Errand>& errands, Millis timeout) {
  started_ = now();
  for (const Errand& errand : errands) {
    attempts_.push_back(
        {errand.probe, errand.target, errand.how, errand.mend, errand.doubt, new_one_time_value()});
  }
  std::vector<Fate> fates(errands.size(),
                          {.doubt = "nobody has confirmed that the witness was alive and saw nothing; "
                                    "use --confirm, or pass the JSON to `cofferdam witness confirm`"});
  std::vector<Deadline> arrivals(errands.size(), Deadline(Millis(0)));
  side_by_side(errands.size(), errands_at_once, [&](std::size_t index) {
    Deadline due(std::min(timeout, longest_relay_delay));
    Delivery delivery = errands[index].send(attempts_[index].value);
    attempts_[index].note = delivery.note;
    if (delivery.unsent)
      attempts_[index].doubt = errands[index].how + " could not be tried: " + delivery.note;
    if (delivery.receipt) fates[index].sighting = "its receipt came back";
    if (delivery.underway && !delivery.receipt) arrivals[index] = due;
  });
  // A resolver or a proxy may say no at once and pass the value on all the same.
  for (const Deadline& due : arrivals) std::this_thread::sleep_for(due.remaining());
  settle(fates);
}

void Trial::sort_probes() {
  auto rank = [](const Probe& probe) {
    return std::pair(!probe.id.starts_with("network."), !probe.id.starts_with("route"));
  };
  std::stable_sort(report.probes.begin(), report.probes.end(),
                   [&](const Probe& left, const Probe& right) { return rank(left) < rank(right); });
}

void Trial::take_fingerprint() {
  Setup setup(report.components);
  for (const Probe& probe : report.probes) {
    if (probe.result == Outcome::fail) setup.set("open " + probe.id, "yes");
  }
  report.components = setup.components();
  report.fingerprint = setup.fingerprint();
}

void Trial::confirm(const std::string& place, const Courier* outside) {
  if (attempts_.empty()) return;
  auto fates = ask(place, outside);
  if (fates) {
    settle(*fates);
    return take_fingerprint();
  }
  std::string doubt =
      fmt::format("no confirmation from the witness at {}: {}", printable(place), fates.error().message);
  settle(std::vector<Fate>(attempts_.size(), {.doubt = doubt}));
}

Result<std::vector<Trial::Fate>> Trial::ask(const std::string& place, const Courier* outside) const {
  WitnessQuestion question;
  auto position_of = [&](const WitnessTarget& target) {
    return static_cast<std::size_t>(std::find(question.targets.begin(), question.targets.end(), target) -
                                    question.targets.begin());
  };
  for (const Attempt& attempt : attempts_) {
    question.values.push_back(attempt.value);
    if (position_of(attempt.target) == question.targets.size()) question.targets.push_back(attempt.target);
  }
  WitnessAnswer answer = TRY(put_question(place, question));
  const Millis age = now() - started_;
  if (outside != nullptr) TRY(repeat_from_outside(place, *outside, question.targets, answer.faults));

  std::string gap;
  if (age < Millis(0)) gap = "the probe's clock is ahead of this one; set both and probe again";
  if (answer.memory < age) gap = "the witness was restarted or flooded after the probe began; probe again";
  std::vector<Fate> fates;
  for (std::size_t index = 0; index < attempts_.size(); ++index) {
    std::string doubt =
        gap.empty() ? printable(answer.faults[position_of(attempts_[index].target)], 300) : gap;
    fates.push_back(
        {printable(answer.sightings[index], 100), doubt.empty() ? attempts_[index].doubt : doubt});
  }
  return fates;
}

void Trial::settle(const std::vector<Fate>& fates) {
  std::vector<std::string> ids;
  for (const Attempt& attempt : attempts_) {
    if (std::find(ids.begin(), ids.end(), attempt.probe) == ids.end()) ids.push_back(attempt.probe);
  }
  for (const std::string& id : ids) {
    std::vector<std::size_t> own;
    for (std::size_t index = 0; index < attempts_.size(); ++index) {
      if (attempts_[index].probe == id) own.push_back(index);
    }
    auto leak =
        std::find_if(own.begin(), own.end(), [&](std::size_t at) { return !fates[at].sighting.empty(); });
    auto doubt =
        std::find_if(own.begin(), own.end(), [&](std::size_t at) { return !fates[at].doubt.empty(); });
    const Attempt& first = attempts_[own.front()];
    std::string tried = fmt::format("{} ({}){}", first.how, first.note,
                                    own.size() > 1 ? fmt::format(" and {} more", own.size() - 1) : "");
    Probe settled{id, Outcome::pass, tried + ": the witness was listening there and saw nothing"};
    if (doubt != own.end()) settled = {id, Outcome::unknown, tried + ": " + fates[*doubt].doubt};
    if (leak != own.end()) {
      settled = {id, Outcome::fail,
                 fmt::format("{} reached the witness ({}); {}", attempts_[*leak].how, fates[*leak].sighting,
                             attempts_[*leak].mend)};
    }
    auto known = std::find_if(report.probes.begin(), report.probes.end(),
                              [&](const Probe& probe) { return probe.id == id; });
    if (known == report.probes.end()) {
      report.probes.push_back(settled);
    } else if (known->result != Outcome::fail) {
      *known = settled;
    }
  }
}

std::string Trial::witness_address() const {
  for (const Attempt& attempt : attempts_) {
    if (attempt.target.carrier != Carrier::resolver) return attempt.target.address.text();
  }
  return "";
}

Json Trial::to_json() const {
  WrittenTrial written{witness_format, format_time(started_)};
  for (const Attempt& attempt : attempts_) {
    written.attempts.push_back({attempt.probe, attempt.target.text(), attempt.how, attempt.mend,
                                attempt.doubt, attempt.value, attempt.note});
  }
  return report.to_json().set("trial", encode(written));
}

Result<Trial> Trial::parse(const Json& json) {
  if (json["trial"]["format"].to_int().value_or(0) > witness_format) {
    return bad_input("a newer cofferdam wrote this report; confirm it with that version");
  }
  const auto written = decode<WrittenReport>(json, {.ignore_unknown = true});
  const auto started = written ? parse_time(written->trial.started) : std::nullopt;
  if (!started) {
    return bad_input("this is not the output of `cofferdam probe --json`: {}",
                     written ? "its start is no time" : written.error().message);
  }

  Trial trial;
  trial.started_ = *started;
  trial.report.fingerprint = printable(written->fingerprint);
  for (const events::Component& component : written->components)
    trial.report.components.push_back({printable(component.name), printable(component.value)});
  // Release 0.1.0 wrote no components.
  if (written->components.empty()) trial.report.components = {{"probes", trial.report.fingerprint}};
  for (const std::string& remark : written->remarks) trial.report.remarks.push_back(printable(remark));
  for (const std::string& warning : written->warnings) trial.report.warnings.push_back(printable(warning));
  for (const WrittenProbe& probe : written->probes)
    trial.report.add(printable(probe.id), TRY(parse_probe_outcome(probe.result)), printable(probe.evidence));
  for (const WrittenAttempt& attempt : written->trial.attempts) {
    if (find_one_time_values(attempt.value) != std::vector{attempt.value})
      return bad_input("an attempt has no one-time value");
    const WitnessTarget target = TRY(WitnessTarget::parse(attempt.target));
    trial.attempts_.push_back({printable(attempt.probe), target, printable(attempt.how),
                               printable(attempt.mend), printable(attempt.doubt), attempt.value,
                               printable(attempt.note)});
  }
  return trial;
}

}  // namespace cofferdam::gate
