// The input is a cluster's list of Jobs and pods, in which DIGEST stands for that of the jobs. Each job gets
// one result, under its own id.

#include "kube/manifests.hpp"
#include "kube/results.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const std::vector<batch::Job> jobs = must(batch::read_jobs(
      must(parse_json(R"([{"id": "a", "command": ["true"]}, {"id": 2, "command": ["true"]}])")).items()));
  const auto results = kube::collect_results(
      jobs,
      parse_json(replace_all(as_text(data, size), "DIGEST", kube::digest_of_jobs(jobs))).value_or(Json()));
  if (!results) return 0;
  require(results->size() == jobs.size(), "each job has a result");
  for (std::size_t at = 0; at < jobs.size(); ++at) {
    const std::string line = (*results)[at].describe();
    require((*results)[at].id == jobs[at].id && printable(line) == line,
            "a result is its job's, and printable");
  }
  return 0;
}

}  // namespace cofferdam::fuzz
