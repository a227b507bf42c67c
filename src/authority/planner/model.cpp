#include "authority/planner/model.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <atomic>

#include "authority/approvals/user_command.hpp"
#include "authority/planner/model_recording.hpp"
#include "base/json/json.hpp"
#include "base/os/interrupt.hpp"
#include "base/text/text.hpp"
#include "net/http/client.hpp"

namespace cofferdam::authority {
namespace {

constexpr Millis first_retry_pause{250};
constexpr Millis longest_retry_pause{20'000};
constexpr int max_reply_tokens = 8192;

// An attempt that fails with `Fault::no_answer` is worth another; any other fault would only repeat.
class RetryingModel : public Model {
 public:
  explicit RetryingModel(ModelOptions options) : options_(std::move(options)) {}

  Result<std::string> complete(const Prompt& prompt) final {
    Millis backoff = first_retry_pause;
    for (int retry = 0;; ++retry) {
      if (closing_.triggered()) return fail("the run has ended");
      Millis pause = backoff;
      Result<std::string> reply = attempt(prompt, pause);
      if (reply || reply.error().fault != Fault::no_answer || retry >= options_.retries) return reply;
      closing_.sleep(std::min(pause, longest_retry_pause));
      backoff *= 2;
    }
  }

  void close() final { closing_.trigger(); }

 protected:
  /// May lengthen `pause`, the time before the next attempt.
  virtual Result<std::string> attempt(const Prompt& prompt, Millis& pause) = 0;

  const ModelOptions options_;
  Interrupt closing_;
};

class CommandModel final : public RetryingModel {
 public:
  CommandModel(const ModelOptions& options, Variables variables)
      : RetryingModel(options), command_{options.command, std::move(variables), options.timeout, max_reply} {}

 private:
  Result<std::string> attempt(const Prompt& prompt, Millis& /*pause*/) override {
    Captured ran = TRY(run_user_command(command_, prompt.text(), closing_));
    if (!ran.status.ok()) return fail("`{}` {}", command_.words.front(), ran.status.describe());
    return std::move(ran.output);
  }

  const UserCommand command_;
};

/// Goes before the input, so that it is part of the prefix that a provider caches.
std::string tools_message(const Prompt& prompt) {
  return fmt::format(R"({{"tools":{}}})", prompt.tools);
}

Json cached_text(const std::string& text) {
  const Json cache = Json::object({{"type", "ephemeral"}});
  return Json::array({Json::object({{"type", "text"}, {"text", text}, {"cache_control", cache}})});
}

/// `schema` is null if the reply is to be plain text.
net::HttpCall anthropic_call(const std::string& model, const Prompt& prompt, const Json& schema,
                             const std::string& key) {
  net::HttpCall call{.url = "/v1/messages"};
  call.headers.set("anthropic-version", "2023-06-01");
  if (!key.empty()) call.headers.set("x-api-key", key);
  Json messages = Json::array();
  if (!prompt.tools.empty())
    messages.push(Json::object({{"role", "user"}, {"content", cached_text(tools_message(prompt))}}));
  messages.push(Json::object({{"role", "user"}, {"content", prompt.input}}));
  Json body = Json::object({{"model", model},
                            {"max_tokens", max_reply_tokens},
                            {"system", cached_text(prompt.instructions)},
                            {"messages", std::move(messages)}});
  if (!schema.is_null()) {
    body.set("output_config",
             Json::object({{"format", Json::object({{"type", "json_schema"}, {"schema", schema}})}}));
  }
  call.body = body.dump();
  return call;
}

Result<std::string> anthropic_text(const Json& reply) {
  if (reply["stop_reason"].text() == "max_tokens") return bad_input("the model's reply was cut short");
  if (reply["stop_reason"].text() == "refusal") return bad_input("the model declined to answer");
  std::string text;
  for (const Json& block : reply["content"].items()) {
    if (block["type"].text() == "text") text += block["text"].text();
  }
  return text;
}

/// This API caches the longest prefix that it has seen, unasked.
net::HttpCall openai_call(const std::string& model, const Prompt& prompt, const Json& schema,
                          const std::string& key) {
  net::HttpCall call{.url = "/chat/completions"};
  if (!key.empty()) call.headers.set("Authorization", "Bearer " + key);
  // Some servers of this kind refuse two messages in a row from the user.
  const std::string content =
      prompt.tools.empty() ? prompt.input : tools_message(prompt) + "\n" + prompt.input;
  const Json messages = Json::array({Json::object({{"role", "system"}, {"content", prompt.instructions}}),
                                     Json::object({{"role", "user"}, {"content", content}})});
  Json body = Json::object({{"model", model}, {"messages", messages}});
  if (!schema.is_null()) {
    const Json named = Json::object({{"name", "reply"}, {"strict", true}, {"schema", schema}});
    body.set("response_format", Json::object({{"type", "json_schema"}, {"json_schema", named}}));
  }
  call.body = body.dump();
  return call;
}

Result<std::string> openai_text(const Json& reply) {
  if (reply["choices"].items().empty()) return bad_input("the model's reply has no `choices`");
  const Json& choice = reply["choices"].items().front();
  if (choice["finish_reason"].text() == "length") return bad_input("the model's reply was cut short");
  if (choice["message"]["refusal"].is_string()) return bad_input("the model declined to answer");
  return choice["message"]["content"].text();
}

struct ModelApi {
  const char* url;
  const char* key_variable;
  net::HttpCall (*make_call)(const std::string& model, const Prompt& prompt, const Json& schema,
                             const std::string& key);
  Result<std::string> (*read_text)(const Json& reply);
};

constexpr ModelApi anthropic_api{"https://api.anthropic.com", "ANTHROPIC_API_KEY", anthropic_call,
                                 anthropic_text};
constexpr ModelApi openai_api{"https://api.openai.com/v1", "OPENAI_API_KEY", openai_call, openai_text};

class ApiModel final : public RetryingModel {
 public:
  ApiModel(const ModelOptions& options, const ModelApi& api, std::string key, const Variables& variables)
      : RetryingModel(options),
        api_(api),
        key_(std::move(key)),
        client_({.variables = variables, .timeout = options.timeout, .max_body = max_reply}) {}

 private:
  Result<std::string> attempt(const Prompt& prompt, Millis& pause) override {
    const bool structured = !prompt.reply_schema.empty() && !lacks_structure_;
    const Json schema = structured ? TRY(parse_json(prompt.reply_schema)) : Json();
    net::HttpCall call = api_.make_call(options_.model, prompt, schema, key_);
    std::string base = options_.url.empty() ? api_.url : options_.url;
    if (base.ends_with('/')) base.pop_back();
    call.method = "POST";
    call.url = base + call.url;
    call.headers.set("Content-Type", "application/json");

    std::optional<Interrupt::Watch> watch;
    const net::HttpReply reply =
        TRY(client_.send(call, {.socket = [&](int socket) {
                           watch.reset();
                           if (socket < 0) return;
                           watch.emplace(closing_, [socket] { shutdown(socket, SHUT_RDWR); });
                         }}));
    if (reply.status == 408 || reply.status == 429 || reply.status >= 500) {
      const std::int64_t seconds = parse_int(reply.headers.get("Retry-After").value_or("")).value_or(0);
      pause = std::max(pause, Millis(std::clamp<std::int64_t>(seconds, 0, 3600) * 1000));
      return fail("the model's API answered {}", reply.status);
    }
    // Older models and other vendors' servers have no structured output, and say so only in this way.
    if (structured && (reply.status == 400 || reply.status == 422)) {
      lacks_structure_ = true;
      watch.reset();
      return attempt(prompt, pause);
    }
    // The body stays out of the message: some APIs echo a rejected key.
    if (!reply.ok()) {
      return refuse("the model's API answered {}; check `model`, `url` and the key under [planner]",
                    reply.status);
    }
    return api_.read_text(TRY(parse_json(reply.body)));
  }

  const ModelApi& api_;
  const std::string key_;
  const net::HttpClient client_;
  std::atomic<bool> lacks_structure_ = false;
};

Result<std::unique_ptr<Model>> make_backend(const ModelOptions& options, const Environment& host) {
  if (options.backend == Backend::command) return std::make_unique<CommandModel>(options, host.variables);
  const ModelApi& api = options.backend == Backend::anthropic ? anthropic_api : openai_api;
  // The vendor's key goes to another address only if the config names its variable.
  std::string variable = options.key_variable;
  if (variable.empty() && options.url.empty()) variable = api.key_variable;
  const std::string key = variable.empty() ? "" : host.get(variable).value_or("");
  if (!variable.empty() && key.empty()) {
    return bad_input("the planner needs a key in {}; set it, or name another variable with `key_env`",
                     variable);
  }
  if (!options.url.empty()) {
    const net::Url url = TRY(net::Url::parse(options.url));
    if (!key.empty() && !url.secure() && !net::is_loopback_host(url.server.host)) {
      return bad_input("the planner's key is not sent over plain HTTP; give an https `url`");
    }
  }
  return std::make_unique<ApiModel>(options, api, key, host.variables);
}

}  // namespace

std::string Prompt::text() const {
  if (tools.empty()) return fmt::format("{}\n{}\n", instructions, input);
  return fmt::format("{}\n{{\"tools\":{},{}\n", instructions, tools, std::string_view(input).substr(1));
}

Result<std::unique_ptr<Model>> make_model(const ModelOptions& options, const Environment& host) {
  if (!options.replay.empty()) return replay_model(options.replay);
  std::unique_ptr<Model> model = TRY(make_backend(options, host));
  if (options.record.empty()) return model;
  return record_model(std::move(model), options.record);
}

}  // namespace cofferdam::authority
