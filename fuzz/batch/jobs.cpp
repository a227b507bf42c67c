// A job that is accepted can be started, and its id cannot leave a folder.
#include "batch/jobs.hpp"

#include <cstdlib>

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cofferdam;
  const auto value = parse_json({reinterpret_cast<const char*>(data), size});
  const auto job = batch::Job::from_json(value.value_or(Json()));
  if (!job) return 0;
  const std::string name = job->safe_name();
  if (name.empty() || name.starts_with('.') || name.contains('/') || job->execution.words.empty())
    std::abort();
  if (decode<fleet::Execution>(encode(job->execution)).value().words != job->execution.words) std::abort();
  return 0;
}
