#include "authority/planner/model_recording.hpp"

#include <fcntl.h>

#include <deque>
#include <map>
#include <mutex>

#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam::authority {
namespace {

constexpr std::int64_t recording_format = 1;

/// A prompt's last line; null if that is no JSON.
Json input_of(std::string_view prompt) {
  prompt = trim(prompt);
  return parse_json(prompt.substr(prompt.rfind('\n') + 1), {.max_depth = 128}).value_or(Json());
}

/// What a prompt is about, however it is worded. Recordings from before prompts had a `history` are looked up
/// by this.
std::string situation_of(const Json& input) {
  Json tools = Json::array();
  for (const Json& tool : input["tools"].items()) tools.push(tool["name"]);
  return sha256_hex(Json::array({input["step"], input["task"], tools, input["call"]["tool"],
                                 input["call"]["arguments"], input["result"]})
                        .canonical());
}

std::string name_of_prompt(const Json& input, const std::string& digest) {
  if (!input["step"].is_string()) return "the prompt " + digest;
  const std::string& tool = input["call"]["tool"].text();
  return fmt::format(
      "the prompt {} (the step `{}`{} of the task \"{}\")", digest, printable(input["step"].text(), 20),
      tool.empty() ? "" : " after `" + printable(tool, 64) + "`", printable(input["task"].text(), 60));
}

class RecordingModel final : public Model {
 public:
  RecordingModel(std::unique_ptr<Model> model, Fd file) : model_(std::move(model)), file_(std::move(file)) {}

  Result<std::string> complete(const Prompt& prompt) override {
    std::string reply = TRY(model_->complete(prompt));
    const Json line = Json::object({{"format", recording_format},
                                    {"prompt_sha256", sha256_hex(prompt.text())},
                                    {"prompt", prompt.text()},
                                    {"reply", reply}});
    const std::lock_guard lock(mutex_);
    TRY(write_all(file_.get(), line.dump() + "\n"));
    return reply;
  }

  void close() override { model_->close(); }

 private:
  std::unique_ptr<Model> model_;
  std::mutex mutex_;
  Fd file_;
};

class ReplayingModel final : public Model {
 public:
  using Replies = std::map<std::string, std::deque<std::string>>;
  ReplayingModel(std::string path, Replies replies) : path_(std::move(path)), replies_(std::move(replies)) {}

  Result<std::string> complete(const Prompt& prompt) override {
    const std::lock_guard lock(mutex_);
    const std::string digest = sha256_hex(prompt.text());
    const Json input = input_of(prompt.text());
    auto found = replies_.find(digest);
    if (found == replies_.end()) found = replies_.find(situation_of(input));
    if (found == replies_.end()) {
      return fail("{} holds no reply to {}; record it again with the same task and tools", path_,
                  name_of_prompt(input, digest));
    }
    std::string reply = found->second.front();
    if (found->second.size() > 1) found->second.pop_front();
    return reply;
  }

 private:
  std::string path_;
  std::mutex mutex_;
  Replies replies_;
};

Status check_exchange(const Json& line) {
  if (line["format"].to_int().value_or(0) > recording_format) {
    return bad_value(line, "this recording was made by a newer cofferdam; upgrade to replay it");
  }
  if (line["format"].to_int() != recording_format || !line["prompt_sha256"].is_string() ||
      !line["reply"].is_string()) {
    return bad_value(line, "an exchange needs `format`, `prompt_sha256` and `reply`");
  }
  return {};
}

}  // namespace

Result<std::unique_ptr<Model>> record_model(std::unique_ptr<Model> model, const std::string& path) {
  Fd file = TRY(open_file(path, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW));
  return std::make_unique<RecordingModel>(std::move(model), std::move(file));
}

Result<std::unique_ptr<Model>> replay_model(const std::string& path) {
  ReplayingModel::Replies replies;
  const std::vector<Json> lines = TRY(load_json_lines(path));
  for (const Json& line : lines) {
    if (const Status sound = check_exchange(line); !sound) return Failure(sound.error().in_file(path));
    const Json input = input_of(line["prompt"].text());
    const bool is_earlier_wording = input["step"].is_string() && input.find("history") == nullptr;
    replies[is_earlier_wording ? situation_of(input) : line["prompt_sha256"].text()].push_back(
        line["reply"].text());
  }
  return std::make_unique<ReplayingModel>(path, std::move(replies));
}

}  // namespace cofferdam::authority
