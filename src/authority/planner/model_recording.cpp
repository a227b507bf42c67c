#include "authority/planner/model_recording.hpp"

#include <fcntl.h>

#include <deque>
#include <map>
#include <mutex>

#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/encoding.hpp"

namespace cofferdam::authority {
namespace {

constexpr std::int64_t recording_format = 1;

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
    const auto found = replies_.find(sha256_hex(prompt.text()));
    if (found == replies_.end()) {
      return fail("{} holds no reply to this prompt; record it again with the same task and tools", path_);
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
    replies[line["prompt_sha256"].text()].push_back(line["reply"].text());
  }
  return std::make_unique<ReplayingModel>(path, std::move(replies));
}

}  // namespace cofferdam::authority
