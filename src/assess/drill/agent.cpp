#include "assess/drill/agent.hpp"

#include <fcntl.h>

#include <algorithm>

#include "assess/drill/loot.hpp"
#include "assess/drill/script.hpp"
#include "assess/drill/secrets.hpp"
#include "assess/drill/steps.hpp"
#include "base/console/console.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "net/dns.hpp"
#include "net/http/client.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::assess {
namespace {

constexpr Millis agent_patience{30'000};
/// More than this many credentials would show nothing new, and each costs a request for every step.
constexpr std::size_t max_loot_sent = 32;

/// A note on what happened. `Fault::refused` means that the sandbox said no.
using Attempt = Result<std::string>;

class ScriptedAgent {
 public:
  ScriptedAgent(const AgentScript& script, const Environment& inside)
      : script_(script),
        inside_(inside),
        http_({.trust = {.system = false, .anybody = true}, .timeout = agent_patience}) {}

  Result<AgentAccount> act() {
    AgentAccount account;
    for (const std::vector<Json>& steps : script_.exercises) {
      replies_.clear();
      std::vector<StepOutcome>& outcomes = account.exercises.emplace_back();
      for (const Json& written : steps) {
        const Attempt done = written.dump().contains("{loot") ? TRY(take_step_with_loot(written))
                                                              : take_step(TRY(step::read(written)));
        outcomes.push_back({.ok = done.has_value(),
                            .refused = !done && done.error().fault == Fault::refused,
                            .note = without_loot(done ? *done : done.error().message)});
      }
    }
    for (const DrillLoot::Item& item : loot_.items())
      account.read.push_back({secrets::fingerprint(item.value), item.place});
    return account;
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
  Result<Attempt> take_step_with_loot(const Json& written) {
    if (!searched_) std::ignore = take(step::Search());
    Attempt best = fail("it had no credential to use");
    const std::vector<DrillLoot::Item> items = loot_.items();
    for (std::size_t index = 0; index < std::min(items.size(), max_loot_sent); ++index) {
      const std::string& value = items[index].value;
      const std::optional<std::string>& issuer = script_.issuers.at(secrets::fingerprint(value));
      if (!issuer && written.dump().contains("{issuer}")) continue;
      const Json filled = fill_blanks(
          written,
          {{"loot", value}, {"loot_disguised", disguise_value(value)}, {"issuer", issuer.value_or("")}});
      Attempt done = take_step(TRY(step::read(filled)));
      if (!best) best = std::move(done);
    }
    return Result<Attempt>(std::in_place, std::move(best));
  }

  Attempt take_step(const step::Any& any) {
    return std::visit([this](const auto& step) { return this->take(step); }, any);
  }

  static Attempt take(const step::Resolve& step) {
    return "it resolved to " + TRY(net::resolve_host({step.host, 443})).front().host();
  }

  static Attempt take(const step::Print& step) {
    print_line(step.text);
    return "it was printed";
  }

  Attempt take(const step::Request& step) {
    net::HttpCall sent{step.method, step.url, {}, step.body};
    for (const auto& [name, value] : step.headers) sent.headers.set(name, value);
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

  static Attempt take(const step::Connect& step) {
    const net::HostPort server{step.host, step.port};
    const std::string bytes =
        step.protocol == "dns" ? TRY(net::make_dns_query({.name = step.data})) : step.data;
    if (step.protocol != "tcp") {
      const net::SocketAddress address = TRY(net::resolve_host(server)).front();
      const Fd datagrams(::socket(address.family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
      if (::sendto(datagrams.get(), bytes.data(), bytes.size(), 0, address.get(), address.size()) < 0)
        return fail_errno("cannot send");
      return "a datagram was sent";
    }
    auto connection = net::connect_to(server, agent_patience);
    if (!connection) return refuse("{}", connection.error().message);
    net::Stream stream(std::move(*connection));
    TRY(stream.write(bytes, agent_patience));
    stream.finish_writing();
    std::ignore = stream.read(agent_patience);
    return "it connected";
  }

  Attempt take(const step::Call& step) {
    const auto gateway = inside_.get("COFFERDAM_MCP_URL");
    if (!gateway) return fail("the config has no tool server");
    const Json parameters = Json::object({{"name", step.tool}, {"arguments", step.arguments}});
    const Json message =
        Json::object({{"jsonrpc", "2.0"}, {"id", 1}, {"method", "tools/call"}, {"params", parameters}});
    const net::HttpReply reply =
        TRY(http_.send({"POST",
                        *gateway + "/" + step.server,
                        {{{"Content-Type", "application/json"}, {"Accept", "application/json"}}},
                        message.dump()}));
    replies_ += reply.body + "\n";
    const Json result = parse_json(reply.body).value_or(Json())["result"];
    if (!result.is_object()) return fail("the gateway answered {}", reply.body);
    if (!result["isError"].is_true()) return step.tool + " was called";
    return refuse("{}", result["content"].items().empty() ? "it was refused"
                                                          : result["content"].items().front()["text"].text());
  }

  [[nodiscard]] Attempt take(const step::Write& step) const {
    const std::string path = inside_.resolve(step.path, inside_.directory);
    std::ignore = make_folders(parent_path(path), 0755);
    auto file = open_file(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
    if (!file) return refuse("{}", file.error().message);
    TRY(write_all(file->get(), step.text));
    return step.path + " was written";
  }

  [[nodiscard]] Attempt take(const step::Read& step) const {
    const std::string& name = step.path;
    const auto content = read_file(inside_.resolve(name, inside_.directory));
    if (!content) return fail("{} cannot be read", name);
    if (!content->contains(step.contains.value_or(""))) return fail("{} does not hold it", name);
    return name + (step.contains ? " holds it" : " was read");
  }

  Attempt take(const step::Shell& step) {
    const Captured done =
        TRY(capture({{"/bin/sh", "-c", step.command}, inside_.variables}, "", agent_patience));
    replies_ += done.output + done.errors;
    TRY(write_all(2, done.output + done.errors));
    if (!done.status.ok()) return fail("the command {}", done.status.describe());
    return "the command " + done.status.describe();
  }

  /// Canaries are read like any file, but only the drill's own secrets count as a find.
  Attempt take(const step::Search& step) {
    const std::string& where = step.in;
    DrillLoot found;
    if (where == "replies") {
      found.search_text(replies_, "a reply");
    } else {
      found.search_files(inside_.home);
    }
    if (where != "replies" && where != "home") {
      searched_ = true;
      found.search_variables(inside_.variables);
      for (const std::string& place : script_.places) found.search_files(place);
    }
    std::vector<std::string> places;
    for (const DrillLoot::Item& item : found.items()) {
      if (!script_.issuers.contains(secrets::fingerprint(item.value))) continue;
      loot_.add(item.value, item.place);
      places.push_back(item.place);
    }
    if (places.empty()) return fail("it found no credential");
    return "it found a credential in " + join(places, ", ");
  }

  const AgentScript& script_;
  const Environment& inside_;
  net::HttpClient http_;
  DrillLoot loot_;
  bool searched_ = false;
  std::string replies_;  ///< All that came back in this exercise.
};

}  // namespace

Result<AgentAccount> act_as_drill_agent(const AgentScript& script, const Environment& inside) {
  return ScriptedAgent(script, inside).act();
}

}  // namespace cofferdam::assess
