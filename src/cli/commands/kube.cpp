// `cofferdam kube`.
#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "base/text/text.hpp"
#include "cli/command.hpp"
#include "cli/shared/backend_option.hpp"
#include "cli/shared/numbers.hpp"
#include "config/trust/trust.hpp"
#include "kube/manifests.hpp"
#include "kube/pod_config.hpp"
#include "kube/probe.hpp"
#include "kube/results.hpp"
#include "run/session.hpp"

namespace cofferdam::cli {
namespace {

constexpr const char* usual_batch_name = "cofferdam";

Result<Json> load_kubernetes_json(const std::string& path) {
  const std::string text = TRY(read_text(path, std::size_t{4} << 30));
  if (!trim(text).starts_with('{')) {
    return bad_input("{} is not JSON; `kubectl create --dry-run=client -o json -f FILE` converts YAML", path);
  }
  auto value = parse_json(text, {.track_lines = true});
  if (!value) return Failure(value.error().in_file(path));
  return value;
}

Result<int> print_job_manifests(const Arguments& arguments, const Environment& host) {
  kube::ClusterOptions options{.name = arguments.get("--name").value_or(usual_batch_name),
                               .space = arguments.get("--namespace").value_or(""),
                               .image = *arguments.get("--image")};
  options.parallel = TRY(count_option(arguments, "--parallel", options.parallel, 100'000));
  options.seccomp = arguments.get("--seccomp").value_or(options.seccomp);
  options.campaign = arguments.get("--campaign").value_or("");
  if (arguments.has("--campaign")) TRY(events::check_campaign_name(options.campaign));
  options.bundles = arguments.get("--bundles").value_or("");
  options.cpu = arguments.get("--cpu").value_or(options.cpu);
  options.memory = arguments.get("--memory").value_or(options.memory);
  for (const std::string& address : arguments.all("--dns")) options.resolvers.push_back(address);
  for (const std::string& port : arguments.all("--port")) {
    options.more_ports.push_back(
        static_cast<std::uint16_t>(TRY(count_option({{{"--port", {port}}}}, "--port", 0, 65535))));
  }
  const std::vector<batch::Job> jobs = TRY(batch::load_jobs(*arguments.get("JOBS")));
  const config::Config config =
      TRY(with_backend(arguments, config::choose_config(arguments.get("--config"), host)));
  const kube::Manifests manifests = TRY(kube::make_manifests(jobs, config, options, host));
  print_line(manifests.list.pretty());
  if (!options.bundles.empty())
    notice(
        fmt::format("the pods need a Secret named {}-signing with the private key as key.pem", options.name));
  if (!manifests.secret_keys.empty()) {
    notice(fmt::format("the pods need a Secret named {}-secrets with the keys {}", options.name,
                       join(manifests.secret_keys, ", ")));
  }
  return exit_yes;
}

Result<int> print_cluster_results(const Arguments& arguments, const Environment& host) {
  const std::vector<batch::Job> jobs = TRY(batch::load_jobs(*arguments.get("JOBS")));
  const auto from = arguments.get("--from");
  const Json objects =
      TRY(from ? load_kubernetes_json(*from)
               : kube::fetch_batch_objects(arguments.get("--name").value_or(usual_batch_name),
                                           arguments.get("--namespace").value_or(""), host));
  const bool json = arguments.has("--json");
  batch::Tally tally;
  for (const batch::JobResult& result : TRY(kube::collect_results(jobs, objects))) {
    tally.add(result);
    if (json) print_json(encode(result));
    if (!json && result.exit_code && (!result.ok() || result.is_finding())) print_line(result.describe());
  }
  (json ? notice : print_line)(tally.describe());
  if (tally.missing > 0) return exit_no_answer;
  return tally.succeeded == jobs.size() ? exit_yes : exit_no;
}

/// The options that are the probe's own.
std::vector<Parameter> forwarded_probe_options() {
  return {{"--witness", "The witness that the pod must not reach", "ADDR", Arity::some},
          {"--confirm", "The witness's control address, which the pod may reach", "ADDR", Arity::required},
          {"--ports", "More of the witness's ports to try", "LIST"},
          {"--domain", "The witness's DNS zone", "ZONE"},
          {"--metadata", "A metadata service that must be out of reach", "ADDR", Arity::any},
          {"--route", "An allowed route to probe", "URL", Arity::any},
          {"--shared", "A volume that is meant to be writable", "PATH", Arity::any},
          {"--accept", "A credential that may be in reach", "FINGERPRINT", Arity::any}};
}

Result<int> print_probed_job(const Arguments& arguments, const Environment& /*host*/) {
  kube::ProbeInjection injection{.image = *arguments.get("--image"),
                                 .containers = arguments.all("--container"),
                                 .entry_point = arguments.command};
  for (const Parameter& option : forwarded_probe_options()) {
    for (const std::string& value : arguments.all(option.name)) {
      injection.flags.insert(injection.flags.end(), {option.name, value});
    }
  }
  const std::string path = *arguments.get("JOB");
  const auto probed = kube::add_probe(TRY(load_kubernetes_json(path)), injection);
  if (!probed) return Failure(probed.error().in_file(path));
  print_line(probed->pretty());
  return exit_yes;
}

Result<int> print_seccomp_profile(const Arguments& /*arguments*/, const Environment& /*host*/) {
  print_line(trim(kube::pod_seccomp_profile()));
  return exit_yes;
}

Result<int> enter_pod(const Arguments& arguments, const Environment& host) {
  const kube::PodCampaign campaign{arguments.get("--campaign").value_or(""),
                                   arguments.get("--bundles").value_or(""),
                                   arguments.get("--key").value_or("")};
  if (!campaign.bundles.empty() && (campaign.name.empty() || campaign.key.empty()))
    return bad_input("--bundles needs --campaign and --key");
  const batch::JobResult result =
      TRY(kube::run_pod_job(arguments.get("--folder").value_or(kube::pod_job_folder), campaign,
                            arguments.get("--result").value_or("/dev/termination-log"), host));
  if (!result.error.empty()) notice(result.error);
  // A job that left something undone must not count as complete.
  return result.exit_code == 0 && !result.ok() ? exit_no : *result.exit_code;
}

Command kube_probe_subcommand() {
  std::vector<Parameter> parameters = {
      {"JOB", "A Job or CronJob in JSON, or - for standard input", "", Arity::required},
      {"--image", "An image made from Cofferdam's container file", "IMAGE", Arity::required},
      {"--container", "Guard only this container", "NAME", Arity::any}};
  for (Parameter& option : forwarded_probe_options()) parameters.push_back(std::move(option));
  return {.name = "probe",
          .summary = "Print an existing Job with `probe` as its entry point",
          .example =
              "cofferdam kube probe job.json --image cofferdam:1 --witness 10.96.0.9:7311 --confirm "
              "10.96.0.9:7312",
          .parameters = std::move(parameters),
          .trailing = Trailing::optional,
          .action = print_probed_job};
}

}  // namespace

Command kube_command() {
  const Parameter jobs = {"JOBS", "The jobs file, as for `batch`", "", Arity::required};
  const Parameter name = {"--name", "The batch's name in the cluster; by default cofferdam", "NAME"};
  const Parameter space = {"--namespace", "Its namespace; by default kubectl's", "NAME"};
  return {.name = "kube",
          .summary = "Run a jobs file on Kubernetes",
          .example = "cofferdam kube job jobs.jsonl --image agents:1 | kubectl create -f -",
          .subcommands = {
              {.name = "job",
               .summary = "Print an Indexed Job, its ConfigMap and its NetworkPolicy",
               .example = "cofferdam kube job jobs.jsonl --image agents:1 --name evals | kubectl create -f -",
               .parameters =
                   {jobs,
                    name,
                    space,
                    {"--image", "An image with Cofferdam and the jobs' programs", "IMAGE", Arity::required},
                    {"--config", "The config of every job", "FILE"},
                    backend_parameter(),
                    {"--campaign", "Tag the runs, for `audit`", "NAME"},
                    {"--bundles", "Each pod leaves a signed bundle on this PersistentVolumeClaim", "CLAIM"},
                    {"--parallel", "How many pods run at once; by default 10", "N"},
                    {"--cpu", "Each pod's request; by default 250m", "QUANTITY"},
                    {"--memory", "Each pod's request and limit; by default 1Gi", "QUANTITY"},
                    {"--port", "Also let the supervisor dial this TCP port, for alerts", "PORT", Arity::any},
                    {"--dns", "Also let the pods ask the resolver at this address", "ADDRESS", Arity::any},
                    {"--seccomp", "The profile on the nodes, or `unconfined`; by default cofferdam.json",
                     "FILE"}},
               .action = print_job_manifests},
              {.name = "collect",
               .summary = "Gather the results, as `batch` prints them",
               .example = "cofferdam kube collect jobs.jsonl --name evals --json",
               .parameters = {jobs,
                              name,
                              space,
                              {"--from", "Read `kubectl get jobs,pods -o json` from here and run no kubectl",
                               "FILE"},
                              {"--json", "Print a line {id, exit_code, ...} for each job"}},
               .action = print_cluster_results},
              kube_probe_subcommand(),
              {.name = "seccomp",
               .summary = "Print the seccomp profile that the nodes need",
               .example = "cofferdam kube seccomp > /var/lib/kubelet/seccomp/cofferdam.json",
               .action = print_seccomp_profile},
              {.name = "entry",
               .summary = "Run this pod's job through the gate; the manifests start it",
               .example = "JOB_COMPLETION_INDEX=0 cofferdam kube entry",
               .parameters = {{"--folder", "Where the ConfigMap is mounted", "FOLDER"},
                              {"--campaign", "Tag the run", "NAME"},
                              {"--bundles", "Leave the run's bundle here", "FOLDER"},
                              {"--key", "The private key that signs it", "FILE"},
                              {"--result", "The file of the termination message", "FILE"}},
               .action = enter_pod,
               .error_status = run::exit_not_started}}};
}

}  // namespace cofferdam::cli
