#include "kube/manifests.hpp"
#include "kube/probe.hpp"
#include "kube/results.hpp"
#include "support/testing.hpp"

namespace cofferdam::kube {
namespace {

std::vector<batch::Job> numbered_jobs(std::size_t count, const std::string& word = "true") {
  std::vector<Json> lines;
  lines.reserve(count);
  for (std::size_t id = 0; id < count; ++id)
    lines.push_back(Json::object({{"id", id}, {"command", Json::array({word})}}));
  return must(batch::read_jobs(lines));
}

Result<Manifests> manifests_for(const std::vector<batch::Job>& jobs, std::string_view document = "{}") {
  const Scratch scratch;
  const config::Config config =
      TRY(config::read_config(json(document), scratch.host.directory, scratch.host));
  return make_manifests(jobs, config, {.name = "evals", .image = "agents:1"}, scratch.host);
}

Json cluster_object(std::string_view kind, const std::vector<batch::Job>& jobs, int index,
                    std::string_view status) {
  const Json annotations =
      Json::object({{first_job_annotation, "1"},
                    {jobs_digest_annotation, digest_of_jobs(jobs)},
                    {"batch.kubernetes.io/job-completion-index", std::to_string(index)}});
  return Json::object(
      {{"kind", kind}, {"metadata", Json::object({{"annotations", annotations}})}, {"status", json(status)}});
}

TEST(KubeManifests, WithNoRouteOnlyDnsIsAllowed) {
  const Json policy = must(manifests_for(numbered_jobs(1))).list["items"].items().at(0)["spec"];
  ASSERT_EQ(policy["egress"].items().size(), 1U);
  EXPECT_EQ(policy["egress"].items()[0]["ports"].items().at(0)["port"], Json(53));
}

TEST(KubeManifests, ALongFileIsSplitAtEachLimit) {
  const Json list = must(manifests_for(numbered_jobs(max_jobs_in_part + 1))).list;
  const Json& last = list["items"].items().at(4);
  EXPECT_EQ(last["spec"]["completions"], Json(1));
  EXPECT_EQ(last["metadata"]["annotations"][first_job_annotation].text(), std::to_string(max_jobs_in_part));
  EXPECT_EQ(
      must(manifests_for(numbered_jobs(2, std::string(max_part_size / 2, 'x')))).list["items"].items().size(),
      5U);
  EXPECT_TRUE(
      contains(error_of(manifests_for(numbered_jobs(1, std::string(max_part_size, 'x')))), "longer than"));
}

TEST(KubeManifests, WhatCannotWorkInAPodIsRefused) {
  EXPECT_TRUE(contains(error_of(manifests_for(numbered_jobs(1), R"({"files": {"read": ["data"]}})")),
                       "in the image"));
  const std::vector<batch::Job> restored =
      must(batch::read_jobs({json(R"({"id": 1, "command": ["true"], "from": "abc"})")}));
  EXPECT_TRUE(contains(error_of(manifests_for(restored)), "snapshot"));
  EXPECT_FALSE(check_cluster_name("Evals", 45));
  EXPECT_FALSE(check_cluster_name(std::string(46, 'a'), 45));
}

TEST(KubeResults, ComeFromPodsAndForRemovedPodsFromTheJob) {
  const std::vector<batch::Job> jobs = numbered_jobs(6);
  const char* killed =
      R"("containerStatuses": [{"name": "job", "state": {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}}])";
  const Json objects = Json::object(
      {{"items",
        Json::array(
            {cluster_object("Job", jobs, 0, R"({"completedIndexes": "0,3-99"})"),
             cluster_object("Pod", jobs, 1, fmt::format("{{{}}}", killed)),
             cluster_object(
                 "Pod", jobs, 2,
                 fmt::format(R"({{"conditions": [{{"type": "DisruptionTarget", "status": "True"}}], {}}})",
                             killed))})}});
  const std::vector<batch::JobResult> results = must(collect_results(jobs, objects));
  Json codes;
  for (const batch::JobResult& result : results) codes.push(encode(result)["exit_code"]);
  EXPECT_EQ(codes, json("[null, 0, 137, null, 0, 0]"));
  EXPECT_TRUE(contains(results[2].error, "OOMKilled"));
  EXPECT_TRUE(contains(error_of(collect_results(numbered_jobs(6, "false"), objects)), "another jobs file"));
  EXPECT_TRUE(contains(error_of(collect_results(jobs, json(R"({"items": []})"))), "no Job or pod"));
}

TEST(KubeProbe, NoContainerIsLeftUnguardedSilently) {
  const Json cron = json(R"({"kind": "CronJob", "spec": {"jobTemplate": {"spec": {"template": {"spec": {
      "containers": [{"name": "agent", "args": ["go"]}]}}}}}})");
  EXPECT_TRUE(contains(error_of(add_probe(cron, {})), "give it after --"));
  EXPECT_TRUE(contains(error_of(add_probe(cron, {.containers = {"agnet"}})), "did you mean `agent`"));
  EXPECT_TRUE(contains(error_of(add_probe(json(R"({"kind": "Job"})"), {})), "no Job"));

  const Json probed = must(add_probe(cron, {.flags = {"--witness", "a:1"}, .entry_point = {"start"}}));
  const Json& container =
      probed["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"].items().at(0);
  EXPECT_EQ(container["command"],
            json(R"(["/cofferdam/cofferdam-probe", "--witness", "a:1", "--", "start"])"));
  EXPECT_EQ(container["args"], json(R"(["go"])"));
  EXPECT_TRUE(contains(error_of(add_probe(probed, {})), "already"));
}

}  // namespace
}  // namespace cofferdam::kube
