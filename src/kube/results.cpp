#include "kube/results.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "assess/bundle/bundle.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "batch/job_runner.hpp"
#include "kube/manifests.hpp"
#include "kube/objects.hpp"
#include "kube/pod_config.hpp"
#include "run/session.hpp"

namespace cofferdam::kube {
namespace {

/// Kubernetes keeps 4096 bytes of a termination message.
constexpr std::size_t max_error_in_message = 1000;

/// A pod may be gone by now, but its Job still knows which indexes succeeded: "1,3-5".
void note_completed_indexes(const KubeObject& job, std::size_t first,
                            std::vector<batch::JobResult>& results) {
  for (const std::string_view range : split(job.status.completed_indexes, ',')) {
    const std::vector<std::string_view> ends = split(range, '-');
    const auto low = parse_int(ends.front());
    const auto high = parse_int(ends.back());
    if (!low || !high) continue;
    for (auto index = static_cast<std::size_t>(*low);
         index <= static_cast<std::size_t>(*high) && index < results.size() - first; ++index) {
      batch::JobResult& result = results[first + index];
      if (result.exit_code != 0) result = {.id = result.id, .exit_code = 0, .started = true};
    }
  }
}

void note_pod(const KubeObject& pod, std::size_t first, std::vector<batch::JobResult>& results) {
  const auto index = parse_int(pod.annotation("batch.kubernetes.io/job-completion-index"));
  if (!index || *index < 0 || static_cast<std::size_t>(*index) >= results.size() - first) return;
  batch::JobResult& result = results[first + static_cast<std::size_t>(*index)];
  for (const KubeCondition& condition : pod.status.conditions) {
    // Another pod takes its place.
    if (condition.type == "DisruptionTarget" && condition.status == "True") return;
  }
  for (const KubeContainer& container : pod.status.containers) {
    const std::optional<KubeTermination>& end = container.state.terminated;
    if (container.name != "job" || !end || (result.ok() && end->exit_code != 0)) continue;
    const auto left =
        decode<batch::JobResult>(parse_json(end->message).value_or(Json()), {.ignore_unknown = true});
    if (left && left->id == result.id) {
      result = *left;
    } else {
      result = {.id = result.id,
                .exit_code = end->exit_code,
                .started = end->exit_code != run::exit_not_started && end->reason != "StartError",
                .error = fmt::format("pod {} left no result: {}", pod.metadata.name, end->reason)};
    }
  }
}

}  // namespace

Result<batch::JobResult> run_pod_job(const std::string& folder, const PodCampaign& campaign,
                                     const std::string& message, const Environment& host) {
  const std::vector<batch::Job> jobs = TRY(batch::load_jobs(join_path(folder, pod_jobs_file)));
  const auto index = parse_int(host.get("JOB_COMPLETION_INDEX").value_or(""));
  if (!index || *index < 0 || *index >= std::ssize(jobs)) {
    return bad_input("JOB_COMPLETION_INDEX must be below {}; this is the entry point of an Indexed Job",
                     jobs.size());
  }
  const batch::Job& job = jobs[static_cast<std::size_t>(*index)];
  // The kubelet mounts this very file, so it cannot be replaced by a rename.
  const Fd file = TRY(open_file(message, O_WRONLY | O_CREAT | O_TRUNC));
  std::optional<assess::BundleKey> key;
  if (!campaign.bundles.empty()) key = TRY(assess::BundleKey::load_private(campaign.key));
  const auto config = config::load_config(join_path(folder, pod_config_file), host);
  const auto print = [](std::string_view stream, std::string_view bytes) {
    return write_all(stream == "stdout" ? STDOUT_FILENO : STDERR_FILENO, bytes);
  };
  batch::JobResult result =
      config ? batch::run_job(job, {.directory = job.directory}, {*config, host, campaign.name}, print)
             : batch::JobResult{
                   .id = job.id, .exit_code = run::exit_not_started, .error = config.error().message};
  if (key && !result.run.empty()) {
    const std::string path =
        host.resolve(join_path(campaign.bundles, result.run + ".tar.gz"), host.directory);
    const auto bundled =
        assess::create_bundle(TRY(ledger::Ledger::open(host.state)), campaign.name, *key, path);
    if (!bundled) result.error = "its evidence was lost: " + bundled.error().message;
  }
  batch::JobResult shortened = result;
  shortened.error = printable(result.error, max_error_in_message);
  shortened.reason = printable(result.reason, max_error_in_message / 2);
  // `collect` has the metadata from the jobs file, and what was held goes with the pod.
  shortened.metadata = Json();
  shortened.held.resize(std::min<std::size_t>(result.held.size(), 3));
  TRY(write_all(file.get(), encode(shortened).dump()));
  return result;
}

Result<Json> fetch_batch_objects(const std::string& name, const std::string& space, const Environment& host) {
  TRY(check_cluster_name(name, 63));
  if (!host.find_program("kubectl"))
    return fail("kubectl was not found; install it, or pass its output with --from");
  std::vector<std::string> command = {"kubectl", "get", "jobs,pods", "--output=json",
                                      fmt::format("--selector={}={}", batch_label, name)};
  if (!space.empty()) command.push_back("--namespace=" + space);
  const Captured answer = TRY(capture({.command = command, .variables = host.variables}, "",
                                      std::chrono::minutes(30), std::size_t{4} << 30));
  if (!answer.status.ok())
    return fail("kubectl {}: {}", answer.status.describe(), printable(trim(answer.errors), 1000));
  return parse_json(answer.output);
}

Result<std::vector<batch::JobResult>> collect_results(const std::vector<batch::Job>& jobs,
                                                      const Json& objects) {
  const auto list = decode<KubeList>(objects, {.ignore_unknown = true});
  if (!list) return Failure(list.error().within("this is no list of Jobs and pods"));
  std::vector<batch::JobResult> results;
  results.reserve(jobs.size());
  for (const batch::Job& job : jobs) results.push_back({.id = job.id});
  const std::string digest = digest_of_jobs(jobs);
  bool found = false;
  // Pods first, since they know more.
  for (const std::string_view kind : {"Pod", "Job"}) {
    for (const KubeObject& object : list->items) {
      const auto first = parse_int(object.annotation(first_job_annotation));
      if (object.kind != kind || !first) continue;
      if (object.annotation(jobs_digest_annotation) != digest || *first < 0 || *first >= std::ssize(jobs)) {
        return bad_input("{} {} was made from another jobs file; give the one that `kube job` was given",
                         kind, printable(object.metadata.name));
      }
      (kind == "Pod" ? note_pod : note_completed_indexes)(object, static_cast<std::size_t>(*first), results);
      found = true;
    }
  }
  if (!found) return bad_input("no Job or pod of this batch was found; check --name and --namespace");
  for (std::size_t index = 0; index < jobs.size(); ++index) results[index].metadata = jobs[index].metadata;
  return results;
}

}  // namespace cofferdam::kube
