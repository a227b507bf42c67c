// Files are read and written by the guest, inside the sandbox. The service never opens a path that the agent
// could have turned into a link, and a caller reaches exactly what the agent does.

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "fleet/execution_fields.hpp"
#include "service/api/operations.hpp"

namespace cofferdam::service {
namespace {

using sandbox::protocol::Direction;

constexpr Millis file_transfer_limit = std::chrono::minutes(10);

Status run_command(Exchange& exchange) {
  const SandboxKey key = TRY(exchange.sandbox());
  const Json body = TRY(exchange.body());
  Fields fields(body, "the request");
  fleet::Execution execution = fleet::read_execution(fields);
  execution.directory = fields.text("directory").value_or("");
  TRY(fields.finish());

  const Fleet::Lease holder = TRY(exchange.backend.fleet.lease(key));
  const auto pass_on = [&](std::string_view stream, std::string_view bytes) {
    const bool text = is_utf8(bytes);
    return exchange.stream_line(Json::object(
        {{"stream", stream}, {text ? "text" : "base64", text ? std::string(bytes) : to_base64(bytes)}}));
  };
  const fleet::Completion completion = TRY(holder->execute(execution, pass_on, exchange.connection()));
  Json last = Json::object({{"exit_code", completion.exit_code}, {"run", holder->run()}});
  if (!completion.stopped.empty()) last.set("stopped", completion.stopped);
  return exchange.stream_line(last);
}

/// What is read becomes the response.
Status transfer_file(Exchange& exchange, Direction direction) {
  const SandboxKey key = TRY(exchange.sandbox());
  const std::string path = exchange.request.query("path").value_or("");
  if (path.empty() || path.contains('\0')) return bad_input("give the file's path as ?path=");
  const bool reading = direction == Direction::read;
  const fleet::Execution execution{.words = {reading ? "read-file" : "write-file", path},
                                   .input = reading ? "" : exchange.request.body,
                                   .timeout = file_transfer_limit,
                                   .transfer = {{direction, path}}};
  const auto pass_on = [&](std::string_view /*stream*/, std::string_view bytes) {
    return exchange.stream("application/octet-stream", bytes);
  };
  const Fleet::Lease holder = TRY(exchange.backend.fleet.lease(key));
  const fleet::Completion completion = TRY(holder->execute(execution, pass_on, exchange.connection()));
  if (completion.exit_code == 0) return {};
  if (reading && completion.no_such_file) return no_such("file");
  return refuse("the sandbox could not do that: {}",
                completion.stopped.empty() ? "the transfer was killed from inside" : completion.stopped);
}

Status read_sandbox_file(Exchange& exchange) {
  TRY(transfer_file(exchange, Direction::read));
  return exchange.stream("application/octet-stream", "");
}

Status write_sandbox_file(Exchange& exchange) {
  TRY(transfer_file(exchange, Direction::write));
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

}  // namespace cofferdam::service
