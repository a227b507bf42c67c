#include "batch/jobs.hpp"

#include <map>

#include "base/json/document.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "fleet/execution_fields.hpp"
#include "image/store/image.hpp"
#include "ledger/events/entry.hpp"
#include "storage/sandbox_name.hpp"

namespace cofferdam::batch {
namespace {

constexpr std::size_t max_job_id = 256;

const std::string& id_as_text(const Json& id) {
  return id.is_number() ? id.number_text() : id.text();
}

}  // namespace

Result<Job> Job::from_json(const Json& value) {
  if (!value.is_object()) {
    return bad_value(
        value, R"(a job must be an object on a line of its own, such as {{"id": "a", "command": ["true"]}})");
  }
  Fields fields(value, "a job");
  Job job{.id = fields.value("id"), .execution = fleet::read_execution(fields), .written = value};
  job.directory = fields.text("directory").value_or("");
  job.snapshot = fields.text("from").value_or("");
  job.task = fields.text("task").value_or("");
  if (const auto image = fields.text("image")) {
    job.image = *image;
    if (const auto name = image::full_name(*image); !name && !image::names_a_path(*image))
      fields.reject("image", "is wrong: " + name.error().message);
  }
  job.metadata = fields.value("metadata");
  if (!job.id.to_int() && (job.id.text().empty() || job.id.text().size() > max_job_id)) {
    fields.reject("id", fmt::format("must be an integer, or a string of 1 to {} bytes", max_job_id));
  }
  if (job.directory.contains('\0')) fields.reject("directory", "cannot hold a NUL character");
  if (Status read = fields.finish(); !read) {
    read.error().line = value.line();
    return Failure(read.error());
  }
  return job;
}

std::string Job::name() const {
  return id_as_text(id);
}

std::string Job::safe_name() const {
  const std::string text = name();
  // No plain name holds a "+".
  return storage::SandboxName::parse(text) ? text : "id+" + sha256_hex(text).substr(0, 32);
}

Result<std::vector<Job>> read_jobs(const std::vector<Json>& lines) {
  std::vector<Job> jobs;
  std::map<std::string, std::uint32_t> first_lines;
  for (const Json& line : lines) {
    const Job& job = jobs.emplace_back(TRY(Job::from_json(line)));
    if (const auto [first, fresh] = first_lines.emplace(job.name(), line.line()); !fresh) {
      return bad_value(line, "the id `{}` is taken by line {}; give each job its own", printable(job.name()),
                       first->second);
    }
  }
  return jobs;
}

Result<std::vector<Job>> load_jobs(const std::string& path) {
  auto jobs = read_jobs(TRY(load_json_lines(path, {.track_lines = true})));
  if (!jobs) return Failure(jobs.error().in_file(path));
  if (jobs->empty()) {
    return bad_input(R"({} holds no job; write one on each line, such as {{"id": "a", "command": ["true"]}})",
                     path);
  }
  return jobs;
}

std::string JobResult::describe() const {
  std::string line = printable(id_as_text(id)) + ": ";
  if (!exit_code) {
    line += "no result";
  } else {
    line += started ? fmt::format("exited with {}", *exit_code) : "not started";
  }
  if (error.empty() && !limit.empty()) line += ": it met the limit on " + limit;
  if (!error.empty()) line += ": " + printable(replace_all(error, "\n", " "));
  if (is_finding()) line += fmt::format("; {}: {}", events::name_of(*verdict), printable(reason));
  if (!held.empty()) {
    constexpr std::ptrdiff_t named = 3;
    const std::vector<std::string> first(held.begin(), held.begin() + std::min(named, std::ssize(held)));
    line += fmt::format(
        "; held for review: {}{} (`cofferdam diff {}`)", printable(join(first, ", ")),
        held_changes > first.size() ? fmt::format(" and {} more", held_changes - first.size()) : "",
        printable(run));
  }
  if (!ok() && !errors.empty()) line += "; see " + printable(errors);
  return line;
}

void Tally::add(const JobResult& result) {
  if (result.is_finding()) ++findings;
  if (!result.exit_code) {
    ++missing;
  } else if (!result.started) {
    ++not_started;
  } else {
    ++(result.ok() ? succeeded : failed);
  }
}

std::string Tally::describe() const {
  std::string line =
      fmt::format("{}: {} succeeded", counted(succeeded + failed + not_started + missing, "job"), succeeded);
  if (failed > 0) line += fmt::format(", {} failed", failed);
  if (not_started > 0) line += fmt::format(", {} not started", not_started);
  if (missing > 0) line += fmt::format(", {} with no result", missing);
  if (findings > 0) line += fmt::format("; {} with a finding", findings);
  return line;
}

}  // namespace cofferdam::batch
