// The input is the answer of a model's API. A draft that is taken from it means the same when it is written
// again.

#include "authority/planner/model.hpp"
#include "authority/planner/reply.hpp"
#include "policy/rules/policy.hpp"
#include "support/fuzzing.hpp"
#include "support/replier.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static Replier api;
  api.set(as_text(data, size));
  for (const auto backend : {authority::Backend::anthropic, authority::Backend::openai}) {
    const auto model =
        must(authority::make_model({.backend = backend, .model = "m", .url = api.url(), .retries = 0}, {}));
    const Result<std::string> text = model->complete({.instructions = "Plan.", .input = "{}"});
    const auto reply = text ? authority::PlannerReply::parse(*text) : Failure(text.error());
    if (!reply) continue;
    require(encode(must(authority::PlannerReply::parse(encode(*reply).dump()))) == encode(*reply),
            "a reply has one meaning");
    if (const auto draft = policy::Policy::from_rules(reply->rules.value_or(reply->add)))
      must(policy::Policy::parse(draft->to_json()));
  }
  return 0;
}

}  // namespace cofferdam::fuzz
