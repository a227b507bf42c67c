// Files are read and written by a command inside the sandbox. The service never opens a path that the agent
// could have turned into a link, and a caller reaches exactly what the agent does.

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "server/execution_fields.hpp"
#include "server/operations.hpp"

namespace cofferdam::server {
namespace {

constexpr int exit_no_such_file = 44;
constexpr Millis file_transfer_limit = std::chrono::minutes(10);

Status run_command(Exchange& exchange) {
  const SandboxKey key = TRY(exchange.sandbox());
  const Json body = TRY(exchange.body());
  Fields fields(body, "the request");
  Execution execution = read_execution(fields);
  execution.directory = fields.text("directory").value_or("");
  TRY(fields.finish());

  const Fleet::Lease holder = TRY(exchange.backend.fleet.lease(key));
  const auto pass_on = [&](std::string_view stream, std::string_view bytes) {
    const bool text = is_utf8(bytes);
    return exchange.stream_line(Json::object(
        {{"stream", stream}, {text ? "text" : "base64", text ? std::string(bytes) : to_base64(bytes)}}));
  };
  const Completion completion = TRY(holder->execute(execution, pass_on, exchange.connection()));
  Json last = Json::object({{"exit_code", completion.exit_code}, {"run", holder->run()}});
  if (!completion.stopped.empty()) last.set("stopped", completion.stopped);
  return exchange.stream_line(last);
}

/// Runs `script` with the request's path as $1. Its standard output becomes the response.
Status transfer_file(Exchange& exchange, const std::string& script, const std::string& input) {
  const SandboxKey key = TRY(exchange.sandbox());
  const std::string path = exchange.request.query("path").value_or("");
  if (path.empty() || path.contains('\0')) return bad_input("give the file's path as ?path=");
  const Execution execution{
      .words = {"/bin/sh", "-c", script, "sh", path.starts_with('/') ? path : "./" + path},
      .variables = {{"PATH", "/usr/bin:/bin"}},
      .input = input,
      .timeout = file_transfer_limit};
  std::string complaint;
  const auto pass_on = [&](std::string_view stream, std::string_view bytes) {
    if (stream == "stdout") return exchange.stream("application/octet-stream", bytes);
    if (complaint.size() < 1000) complaint += bytes;
    return Status();
  };
  const Fleet::Lease holder = TRY(exchange.backend.fleet.lease(key));
  const Completion completion = TRY(holder->execute(execution, pass_on, exchange.connection()));
  if (completion.exit_code == exit_no_such_file) return no_such("file");
  if (completion.exit_code == 0) return {};
  return refuse("the sandbox could not do that: {}{}", printable(trim(complaint), 1000), completion.stopped);
}

Status read_sandbox_file(Exchange& exchange) {
  TRY(transfer_file(exchange, fmt::format(R"(test -f "$1" || exit {}; exec cat "$1")", exit_no_such_file),
                    ""));
  return exchange.stream("application/octet-stream", "");
}

Status write_sandbox_file(Exchange& exchange) {
  // Opening a FIFO would wait for a reader.
  TRY(transfer_file(exchange,
                    R"(if test -e "$1" && ! test -f "$1"; then echo "$1 is no regular file" >&2; exit 1; fi
                       mkdir -p "${1%/*}/" && exec cat >"$1")",
                    exchange.request.body));
  return exchange.send({.status = 204});
}

}  // namespace

std::vector<Operation> command_operations() {
  return {{"runCommand", "POST", "/v1/sandboxes/{label}/commands", {Role::user}, run_command},
          {"readFile", "GET", "/v1/sandboxes/{label}/files", {Role::user}, read_sandbox_file},
          {"writeFile",
           "PUT",
           "/v1/sandboxes/{label}/files",
           {Role::user},
           write_sandbox_file,
           false,
           max_file_body}};
}

}  // namespace cofferdam::server
