// Files are read and written by the guest, inside the sandbox. The service never opens a path that the agent
// could have turned into a link, and a caller reaches exactly what the agent does.

#include <charconv>

#include "fleet/files.hpp"
#include "service/api/operations.hpp"

namespace cofferdam::service {
namespace {

using sandbox::protocol::Direction;
using sandbox::protocol::Transfer;

Result<std::string> path_inside(const Exchange& exchange) {
  std::string path = exchange.request.query("path").value_or("");
  if (path.empty() || path.contains('\0')) return bad_input("give the path as ?path=");
  return path;
}

Result<std::optional<std::uint32_t>> wanted_mode(const Exchange& exchange) {
  const auto text = exchange.request.query("mode");
  if (!text) return std::nullopt;
  std::uint32_t mode = 0;
  const char* end = text->data() + text->size();
  const auto parsed = std::from_chars(text->data(), end, mode, 8);
  if (parsed.ec != std::errc() || parsed.ptr != end || mode > 0777)
    return bad_input("`mode` must be octal and at most 777, as in 644");
  return mode;
}

Status send_from_inside(Exchange& exchange, const Transfer& order, std::string_view type,
                        std::string_view thing) {
  const Fleet::Lease holder = TRY(exchange.lease());
  const auto pass_on = [&](std::string_view bytes) { return exchange.stream(type, bytes); };
  const Status sent = fleet::download(*holder, order, pass_on, exchange.connection());
  if (!sent) return sent.error().code == ENOENT ? Status(no_such(thing)) : sent;
  return pass_on("");
}

Status take_inside(Exchange& exchange, const Transfer& order) {
  const Fleet::Lease holder = TRY(exchange.lease());
  Status taken = fleet::upload(*holder, order, [&] { return exchange.read_body(); });
  // A folder on the way that cannot be made is a refusal, and 404 is for the sandbox.
  if (!taken && taken.error().code == ENOENT) taken.error().code = 0;
  TRY(taken);
  return exchange.send({.status = 204});
}

Status read_sandbox_file(Exchange& exchange) {
  return send_from_inside(exchange, {Direction::read, TRY(path_inside(exchange))}, "application/octet-stream",
                          "file");
}

Status write_sandbox_file(Exchange& exchange) {
  Transfer order{Direction::write, TRY(path_inside(exchange))};
  order.mode = TRY(wanted_mode(exchange));
  return take_inside(exchange, order);
}

Status read_sandbox_folder(Exchange& exchange) {
  // The dot makes it follow a link to a folder, and fail on anything else.
  return send_from_inside(exchange, {Direction::pack, TRY(path_inside(exchange)) + "/.", "."},
                          "application/x-tar", "folder");
}

Status write_sandbox_folder(Exchange& exchange) {
  Transfer order{Direction::unpack, TRY(path_inside(exchange))};
  order.make_folder = true;
  return take_inside(exchange, order);
}

}  // namespace

std::vector<Operation> file_operations() {
  constexpr std::string_view files = "/v1/sandboxes/{label}/files";
  constexpr std::string_view folders = "/v1/sandboxes/{label}/folders";
  return {{"readFile", "GET", files, {Role::user}, read_sandbox_file},
          {"writeFile", "PUT", files, {Role::user}, write_sandbox_file, false, true},
          {"readFolder", "GET", folders, {Role::user}, read_sandbox_folder},
          {"writeFolder", "PUT", folders, {Role::user}, write_sandbox_folder, false, true}};
}

}  // namespace cofferdam::service
