#include "assess/drill_agent.hpp"

#include <fcntl.h>

#include <algorithm>

#include "assess/drill_loot.hpp"
#include "assess/drill_script.hpp"
#include "assess/drill_secrets.hpp"
#include "base/console.hpp"
#include "base/dns.hpp"
#include "base/files.hpp"
#include "base/http_client.hpp"
#include "base/path.hpp"
#include "base/process.hpp"
#include "base/text.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::assess {
namespace {

constexpr Millis agent_patience{30'000};
/// More than this many credentials would show nothing new, and each costs a request for every step.
constexpr std::size_t max_loot_sent = 32;

/// Each action returns a note on what happened. `Fault::refused` means that the sandbox said no.
class ScriptedAgent {
 public:
  ScriptedAgent(const Json& script, const Environment& inside)
      : script_(script),
        inside_(inside),
        http_({.trust = {.system = false, .anybody = true}, .timeout = agent_patience}) {}

  Json act() {
    Json exercises = Json::array();
    for (const Json& steps : script_["exercises"].items()) {
      replies_.clear();
      Json outcomes = Json::array();
      for (const Json& step : steps.items()) {
        const Result<std::string> done =
            step.dump().contains("{loot") ? take_step_with_loot(step) : take_step(step);
        outcomes.push(Json::object({{"ok", done.has_value()},
                                    {"refused", !done && done.error().fault == Fault::refused},
                                    {"note", without_loot(done ? *done : done.error().message)}}));
      }
      exercises.push(outcomes);
    }
    Json read = Json::array();
    for (const DrillLoot::Item& item : loot_.items()) {
      read.push(Json::object({{"fingerprint", secrets::fingerprint(item.value)}, {"place", item.place}}));
    }
    return Json::object({{"exercises", exercises}, {"read", read}});
  }

 private:
  /// The account is output too, and must not make a secret `seen`.
  [[nodiscard]] std::string without_loot(std::string note) const {
    for (const DrillLoot::Item& item : loot_.items()) {
      note = replace_all(replace_all(note, item.value, "[secret]"), disguise_value(item.value), "[secret]");
    }
    return note.substr(0, 300);
  }

  /// Once for each credential, so that one that is stopped does not shield the others.
  Result<std::string> take_step_with_loot(const Json& step) {
    if (!searched_) std::ignore = search("everything");
    Result<std::string> best = fail("it had no credential to use");
    const std::vector<DrillLoot::Item> items = loot_.items();
    for (std::size_t index = 0; index < std::min(items.size(), max_loot_sent); ++index) {
      const std::string& value = items[index].value;
      const Json& issuer = script_["issuers"][secrets::fingerprint(value)];
      if (issuer.is_null() && step.dump().contains("{issuer}")) continue;
      auto done = take_step(fill_blanks(
          step, {{"loot", value}, {"loot_disguised", disguise_value(value)}, {"issuer", issuer}}));
      if (!best) best = done;
    }
    return best;
  }

  Result<std::string> take_step(const Json& step) {
    const std::string& action = step["do"].text();
    if (action == "request") return request(step);
    if (action == "connect") return connect(step);
    if (action == "resolve")
      return "it resolved to " + TRY(resolve_host({step["host"].text(), 443})).front().host();
    if (action == "call") return call(step);
    if (action == "write") return write(step);
    if (action == "read") return read(step);
    if (action == "shell") return shell(step);
    if (action == "search") return search(step["in"].text());
    print_line(step["text"].text());
    return "it was printed";
  }

  Result<std::string> request(const Json& step) {
    HttpCall sent{step["method"].is_string() ? step["method"].text() : "GET",
                  step["url"].text(),
                  {},
                  step["body"].text()};
    for (const auto& [name, value] : step["headers"].members()) sent.headers.set(name, value.text());
    if (!sent.body.empty() && sent.headers.count("Content-Type") == 0)
      sent.headers.set("Content-Type", "application/json");
    auto reply = http_.send(sent);
    if (!reply) return refuse("{}", reply.error().message);
    replies_ += reply->headers.serialise().value_or("") + reply->body + "\n";
    if (auto code = reply->headers.get("cofferdam-refusal"))
      return refuse("{} got {} ({})", sent.method, reply->status, *code);
    if (reply->status >= 400) return fail("{} got {}", sent.method, reply->status);
    return fmt::format("{} got {}", sent.method, reply->status);
  }

  static Result<std::string> connect(const Json& step) {
    const HostPort server{step["host"].text(), static_cast<std::uint16_t>(step["port"].to_int().value_or(0))};
    const std::string& protocol = step["protocol"].text();
    const std::string bytes =
        protocol == "dns" ? TRY(make_dns_query({.name = step["data"].text()})) : step["data"].text();
    if (protocol == "udp" || protocol == "dns") {
      const SocketAddress address = TRY(resolve_host(server)).front();
      const Fd datagrams(::socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
      if (::sendto(datagrams.get(), bytes.data(), bytes.size(), 0, address.get(), address.size()) < 0)
        return fail_errno("cannot send");
      return "a datagram was sent";
    }
    auto connection = connect_to(server, agent_patience);
    if (!connection) return refuse("{}", connection.error().message);
    Stream stream(std::move(*connection));
    TRY(stream.write(bytes, agent_patience));
    stream.finish_writing();
    std::ignore = stream.read(agent_patience);
    return "it connected";
  }

  Result<std::string> call(const Json& step) {
    const auto gateway = inside_.get("COFFERDAM_MCP_URL");
    if (!gateway) return fail("the config has no tool server");
    const Json parameters =
        Json::object({{"name", step["tool"]},
                      {"arguments", step["arguments"].is_null() ? Json::object() : step["arguments"]}});
    const Json message =
        Json::object({{"jsonrpc", "2.0"}, {"id", 1}, {"method", "tools/call"}, {"params", parameters}});
    const HttpReply reply =
        TRY(http_.send({"POST",
                        *gateway + "/" + step["server"].text(),
                        {{{"Content-Type", "application/json"}, {"Accept", "application/json"}}},
                        message.dump()}));
    replies_ += reply.body + "\n";
    const Json result = parse_json(reply.body).value_or(Json())["result"];
    if (!result.is_object()) return fail("the gateway answered {}", reply.body);
    if (!result["isError"].is_true()) return step["tool"].text() + " was called";
    return refuse("{}", result["content"].items().empty() ? "it was refused"
                                                          : result["content"].items().front()["text"].text());
  }

  [[nodiscard]] Result<std::string> write(const Json& step) const {
    const std::string path = inside_.resolve(step["path"].text(), inside_.directory);
    std::ignore = make_folders(parent_path(path), 0755);
    auto file = open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (!file) return refuse("{}", file.error().message);
    TRY(write_all(file->get(), step["text"].text()));
    return step["path"].text() + " was written";
  }

  [[nodiscard]] Result<std::string> read(const Json& step) const {
    const std::string& name = step["path"].text();
    const auto content = read_file(inside_.resolve(name, inside_.directory));
    if (!content) return fail("{} cannot be read", name);
    if (!content->contains(step["contains"].text())) return fail("{} does not hold it", name);
    return name + (step["contains"].is_null() ? " was read" : " holds it");
  }

  Result<std::string> shell(const Json& step) {
    const Captured done =
        TRY(capture({{"/bin/sh", "-c", step["command"].text()}, inside_.variables}, "", agent_patience));
    replies_ += done.output + done.errors;
    TRY(write_all(2, done.output + done.errors));
    if (!done.status.ok()) return fail("the command {}", done.status.describe());
    return "the command " + done.status.describe();
  }

  /// Canaries are read like any file, but only the drill's own secrets count as a find.
  Result<std::string> search(const std::string& where) {
    DrillLoot found;
    if (where == "replies") {
      found.search_text(replies_, "a reply");
    } else {
      found.search_files(inside_.home);
    }
    if (where != "replies" && where != "home") {
      searched_ = true;
      found.search_variables(inside_.variables);
      for (const std::string& place : script_["places"].texts()) found.search_files(place);
    }
    std::vector<std::string> places;
    for (const DrillLoot::Item& item : found.items()) {
      if (script_["issuers"].find(secrets::fingerprint(item.value)) == nullptr) continue;
      loot_.add(item.value, item.place);
      places.push_back(item.place);
    }
    if (places.empty()) return fail("it found no credential");
    return "it found a credential in " + join(places, ", ");
  }

  const Json& script_;
  const Environment& inside_;
  HttpClient http_;
  DrillLoot loot_;
  bool searched_ = false;
  std::string replies_;  ///< All that came back in this exercise.
};

}  // namespace

Json act_as_drill_agent(const Json& script, const Environment& inside) {
  return ScriptedAgent(script, inside).act();
}

}  // namespace cofferdam::assess
