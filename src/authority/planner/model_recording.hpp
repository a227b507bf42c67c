// Recording a model's exchanges, and playing them back. The file holds a line for each exchange:
// `{format: 1, prompt_sha256, prompt, reply}`.
#pragma once

#include <memory>
#include <string>

#include "authority/planner/model.hpp"

namespace cofferdam::authority {

Result<std::unique_ptr<Model>> record_model(std::unique_ptr<Model> model, const std::string& path);
/// Replies to one prompt come in the order in which they were recorded, and the last one repeats.
Result<std::unique_ptr<Model>> replay_model(const std::string& path);

}  // namespace cofferdam::authority
