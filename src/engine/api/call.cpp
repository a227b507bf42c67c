#include "engine/api/call.hpp"

#include <sys/utsname.h>

namespace cofferdam::engine {

std::vector<std::string> Call::queries(std::string_view key) const {
  std::vector<std::string> values;
  const std::string_view target = request.target;
  for (const std::string_view pair :
       split(target.substr(std::min(request.path().size() + 1, target.size())), '&')) {
    if (auto value = net::HttpRequest{.target = fmt::format("?{}", pair)}.query(key);
        value && !value->empty())
      values.push_back(*std::move(value));
  }
  return values;
}

bool Call::flag(std::string_view key) const {
  const std::string value = lower(query(key));
  return !value.empty() && value != "0" && value != "no" && value != "false" && value != "none";
}

Result<std::optional<std::int64_t>> Call::integer(std::string_view key) const {
  const std::string value = query(key);
  const std::optional<std::int64_t> number = parse_int(value);
  if (!value.empty() && !number)
    return bad_input("`{}` must be an integer, not {}", key, printable(value, 40));
  return number;
}

Result<Json> Call::body() const {
  if (trim(request.body).empty()) return Json();
  Result<Json> parsed = parse_json(request.body);
  return parsed ? std::move(parsed) : Failure(parsed.error().within("invalid JSON"));
}

bool Call::may_see(const Variables& labels) const {
  if (!is_reapers) return true;
  const auto project = labels.find("com.docker.compose.project");
  if (project != labels.end() && project->second.starts_with("testcontainers")) return true;
  const auto first = labels.lower_bound("org.testcontainers");
  return first != labels.end() && first->first.starts_with("org.testcontainers");
}

Result<std::shared_ptr<Container>> Call::container() const {
  std::shared_ptr<Container> found = TRY(engine.find(name));
  const auto is_seen = [&](const Particulars& now) {
    return may_see(now.recipe.labels) && !(is_reapers && now.recipe.is_reaper);
  };
  if (!found->peek(is_seen)) return no_such("container", name);
  return found;
}

Status Call::check_platform() const {
  const std::string wanted =
      replace_all(replace_all(lower(query("platform")), "x86_64", "amd64"), "aarch64", "arm64");
  const std::string own = "linux/" + machine_architecture();
  if (wanted.empty() || wanted == "linux" || wanted == machine_architecture() || wanted == own ||
      wanted.starts_with(own + "/"))
    return {};
  return refuse("Cofferdam refuses the platform {}: it runs only {}", printable(wanted, 60), own);
}

Status Call::send(const Json& value, int status) const {
  return responder.send(net::HttpResponse::json(status, value));
}

Status Call::send_status(int status) const {
  return responder.send({.status = status});
}

Status Call::begin(std::string type) const {
  return responder.begin(200, {{{"Content-Type", std::move(type)}}});
}

std::string machine_architecture() {
  utsname machine{};
  uname(&machine);
  return replace_all(replace_all(machine.machine, "x86_64", "amd64"), "aarch64", "arm64");
}

std::int64_t to_seconds(Time time) {
  return to_millis(time) / 1000;
}

}  // namespace cofferdam::engine
