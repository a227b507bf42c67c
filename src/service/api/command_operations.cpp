#include <csignal>
#include <limits>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "fleet/execution_fields.hpp"
#include "service/api/operations.hpp"

namespace cofferdam::service {
namespace {

fleet::Execution read_command(Fields& fields) {
  fleet::Execution execution = fleet::read_execution(fields);
  execution.directory = fields.text("directory").value_or("");
  return execution;
}

Result<fleet::TerminalSize> read_terminal_size(const Json& table) {
  Fields fields(table, "the terminal's size");
  fleet::TerminalSize size;
  size.rows = static_cast<std::uint16_t>(fields.integer("rows", 1, 10'000).value_or(size.rows));
  size.columns = static_cast<std::uint16_t>(fields.integer("columns", 1, 10'000).value_or(size.columns));
  TRY(fields.finish());
  return size;
}

Json output_line(std::string_view stream, std::string_view bytes) {
  const bool text = is_utf8(bytes);
  return Json::object(
      {{"stream", stream}, {text ? "text" : "base64", text ? std::string(bytes) : to_base64(bytes)}});
}

Status stream_completion(Exchange& exchange, const fleet::Holder& holder, const fleet::Completion& end) {
  return exchange.stream_line(with_completion(Json::object(), end).set("run", holder.run()));
}

Status run_command(Exchange& exchange) {
  const Json body = TRY(exchange.body());
  Fields fields(body, "the request");
  const fleet::Execution execution = read_command(fields);
  TRY(fields.finish());

  const Fleet::Lease holder = TRY(exchange.lease());
  const auto pass_on = [&](std::string_view stream, std::string_view bytes) {
    return exchange.stream_line(output_line(stream, bytes));
  };
  return stream_completion(exchange, *holder,
                           TRY(holder->execute(execution, pass_on, exchange.connection())));
}

Status start_process(Exchange& exchange) {
  const Json body = TRY(exchange.body());
  Fields fields(body, "the request");
  fleet::Execution execution = read_command(fields);
  const Json& terminal = fields.value("terminal");
  execution.streams_input = fields.value("stdin").is_null();
  if (!terminal.is_null() && !execution.streams_input)
    fields.reject("stdin", "does not go with `terminal`; send the input once the process runs");
  TRY(fields.finish());
  if (!terminal.is_null()) {
    execution.terminal = TRY(read_terminal_size(terminal));
    execution.variables.try_emplace("TERM", "xterm-256color");
  }
  const auto [holder, processes] =
      TRY(exchange.backend.fleet.handles(TRY(exchange.sandbox()), Fleet::Wake::yes));
  return exchange.reply(201, TRY(processes->start(*holder, execution))->describe());
}

Result<Fleet::Handles> handles_of(const Exchange& exchange) {
  return exchange.backend.fleet.handles(TRY(exchange.sandbox()), Fleet::Wake::no);
}

/// The lease keeps the sandbox from being idle for as long as the request takes.
struct NamedProcess {
  Fleet::Lease holder;
  std::shared_ptr<BackgroundProcess> process;
};

Result<NamedProcess> process_of(const Exchange& exchange) {
  const Fleet::Handles handles = TRY(handles_of(exchange));
  return NamedProcess{handles.holder, TRY(handles.processes->find(exchange.parameter("process")))};
}

Status list_processes(Exchange& exchange) {
  const Fleet::Handles handles = TRY(handles_of(exchange));
  Json processes = Json::array();
  for (const auto& process : handles.processes->list()) processes.push(process->describe());
  return exchange.reply(200, Json::object({{"processes", std::move(processes)}}));
}

Status get_process(Exchange& exchange) {
  return exchange.reply(200, TRY(process_of(exchange)).process->describe());
}

Status delete_process(Exchange& exchange) {
  const Fleet::Handles handles = TRY(handles_of(exchange));
  TRY(handles.processes->remove(exchange.parameter("process")));
  return exchange.send({.status = 204});
}

Status read_process_output(Exchange& exchange) {
  const NamedProcess named = TRY(process_of(exchange));
  auto next = TRY(exchange.number("from", 0, std::numeric_limits<std::int64_t>::max()));
  const bool waits = TRY(exchange.number("wait", 1, 1)) == 1;
  const auto pass_on = [&](const OutputPiece& piece) -> Status {
    const auto offset = static_cast<std::int64_t>(piece.offset);
    if (offset > next) TRY(exchange.stream_line(Json::object({{"dropped", offset - next}})));
    next = offset + std::ssize(piece.bytes);
    return exchange.stream_line(output_line(piece.stream, piece.bytes).set("next", next));
  };
  // The head goes out at once, so that a caller knows when it follows a command that is still silent.
  const auto keep_waiting = [&] { return waits && exchange.stream(json_lines_type, "") && !exchange.gone(); };
  const auto end = TRY(named.process->read(static_cast<std::uint64_t>(next), pass_on, keep_waiting));
  if (end) return stream_completion(exchange, *named.holder, *end);
  return waits ? Status(fail("the caller has gone")) : exchange.stream(json_lines_type, "");
}

Status write_process_input(Exchange& exchange) {
  const NamedProcess named = TRY(process_of(exchange));
  const bool closes = TRY(exchange.number("close", 0, 1)) == 1;
  for (std::string bytes; !(bytes = TRY(exchange.read_body())).empty();)
    TRY(named.process->command().write_input(bytes, exchange.connection()));
  if (closes) named.process->command().close_input();
  return exchange.send({.status = 204});
}

Status signal_process(Exchange& exchange) {
  const NamedProcess named = TRY(process_of(exchange));
  const Json body = TRY(exchange.body());
  Fields fields(body, "the request");
  const auto number = fields.integer("signal", 1, SIGRTMAX).value_or(SIGTERM);
  TRY(fields.finish());
  if (named.process->completion()) return Failure(Error{"the process has ended", Fault::refused, EBUSY});
  named.process->command().signal(static_cast<int>(number));
  return exchange.send({.status = 204});
}

Status resize_terminal(Exchange& exchange) {
  const NamedProcess named = TRY(process_of(exchange));
  TRY(named.process->command().resize(TRY(read_terminal_size(TRY(exchange.body())))));
  return exchange.send({.status = 204});
}

/// Raw bytes, and never a page: what a sandbox serves must not be shown under the console's origin.
Status connect_to_port(Exchange& exchange) {
  const Fleet::Handles handles = TRY(handles_of(exchange));
  const auto port = parse_int(exchange.parameter("port")).value_or(0);
  if (port < 1 || port > 65535) return bad_input("a port is a number from 1 to 65535");
  if (!equal_ignoring_case(exchange.request.headers.get("Upgrade").value_or(""), "tcp"))
    return bad_input("send `Connection: Upgrade` and `Upgrade: tcp`; the connection then leads to the port");
  if (!handles.holder)
    return Failure(Error{"the sandbox is stopped, so nothing listens in it", Fault::refused, ECONNREFUSED});
  const auto socket = handles.holder->connect(static_cast<std::uint16_t>(port));
  if (socket) return exchange.tunnel(socket->get());
  if (socket.error().code != ECONNREFUSED) return Failure(socket.error());
  return Failure(Error{fmt::format("nothing listens on port {} inside", port), Fault::refused, ECONNREFUSED});
}

}  // namespace

std::vector<Operation> command_operations() {
  const std::vector<Role> user = {Role::user};
  return {
      {"runCommand", "POST", "/v1/sandboxes/{label}/commands", user, run_command},
      {"listProcesses", "GET", "/v1/sandboxes/{label}/processes", user, list_processes},
      {"startProcess", "POST", "/v1/sandboxes/{label}/processes", user, start_process},
      {"getProcess", "GET", "/v1/sandboxes/{label}/processes/{process}", user, get_process},
      {"deleteProcess", "DELETE", "/v1/sandboxes/{label}/processes/{process}", user, delete_process},
      {"readOutput", "GET", "/v1/sandboxes/{label}/processes/{process}/output", user, read_process_output},
      {"writeInput", "POST", "/v1/sandboxes/{label}/processes/{process}/input", user, write_process_input,
       false, true},
      {"signalProcess", "POST", "/v1/sandboxes/{label}/processes/{process}/signal", user, signal_process},
      {"resizeTerminal", "POST", "/v1/sandboxes/{label}/processes/{process}/resize", user, resize_terminal},
      {"connectToPort", "GET", "/v1/sandboxes/{label}/ports/{port}", user, connect_to_port}};
}

}  // namespace cofferdam::service
