#include "broker/process/confinement.hpp"

#include "base/library/library.hpp"
#include "base/worker/confinement.hpp"
#include "base/worker/landlock.hpp"
#include "broker/io/tls.hpp"

namespace cofferdam::broker {
namespace {

Status confine_to(Calls calls, std::vector<std::string> readable) {
  for (std::string& path : system_trust_paths()) readable.push_back(std::move(path));
  std::vector<Grant> grants;
  grants.reserve(readable.size());
  for (std::string& path : readable) grants.push_back({std::move(path), Access::read});
  const Fd ruleset = TRY(make_landlock_ruleset(grants, landlock_abi()));
  return confine(calls, ruleset.get());
}

}  // namespace

Status confine_broker() {
  TRY(load_libraries({Library::ssl, Library::nghttp2, Library::zlib, Library::zstd, Library::brotli}));
  return confine_to(Calls::brokering, {});
}

Status confine_idle_broker() {
  return confine_to(Calls::waiting, library_paths());
}

}  // namespace cofferdam::broker
