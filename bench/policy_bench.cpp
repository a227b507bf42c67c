// Prints the nanoseconds that a decision takes, reason included, and each call's answer. bench/policy.py runs
// it.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>

#include "base/console/console.hpp"
#include "base/json/document.hpp"
#include "policy/rules/policy.hpp"

namespace cofferdam::policy {
namespace {

Result<Json> time_decisions(const std::string& policy_path, const std::string& calls_path) {
  const Policy policy = TRY(Policy::parse(TRY(load_document(policy_path))));
  std::vector<Call> calls;
  Json answers;
  for (const Json& line : TRY(load_json_lines(calls_path))) {
    answers.push(name_of(decide(policy, calls.emplace_back(TRY(Call::from_json(line)))).effect));
  }
  std::vector<double> rounds(501);
  for (double& nanoseconds : rounds) {
    const auto start = std::chrono::steady_clock::now();
    for (const Call& call : calls) benchmark::DoNotOptimize(decide(policy, call).effect);
    const std::chrono::duration<double, std::nano> taken = std::chrono::steady_clock::now() - start;
    nanoseconds = taken.count() / static_cast<double>(calls.size());
  }
  std::sort(rounds.begin(), rounds.end());
  return Json::object({{"nanoseconds", rounds[rounds.size() / 2]}, {"answers", answers}});
}

}  // namespace
}  // namespace cofferdam::policy

int main(int count, char** words) {
  using namespace cofferdam;
  const Result<Json> result =
      count == 3 ? policy::time_decisions(words[1], words[2]) : bad_input("usage: policy_bench POLICY CALLS");
  if (result) {
    print_json(*result);
  } else {
    notice(result.error().message);
  }
  return result ? 0 : 2;
}
