// Files into and out of containers.
#include <algorithm>
#include "base/text/path.hpp"
#include "engine/api/call.hpp"
#include "fleet/files.hpp"

namespace cofferdam::engine {
namespace {

using sandbox::protocol::Direction;
using sandbox::protocol::Member;
using sandbox::protocol::MemberKind;

/// Files are copied as root, whoever the container's user is.
constexpr const char* copying_user = "0:0";

/// It starts at the root. A slash or a dot at its end means something, and stays.
Result<std::string> path_asked(const Call& call) {
  const std::string path = call.query("path");
  if (path.empty() || path.contains('\0')) return bad_input("bad parameter: path cannot be empty");
  return normalise_path("/" + path) + (path == "." || path.ends_with("/.") ? "/."
                                       : path.ends_with('/')               ? "/"
                                                                           : "");
}

std::string name_in_archive(const std::string& path) {
  return path.ends_with("/.") || normalise_path(path) == "/" ? "." : file_name(normalise_path(path));
}

/// As Go's `FileMode`.
std::uint32_t go_mode(const Member& member) {
  std::uint32_t mode = member.mode & 0777;
  const auto add_bit = [&](bool is_set, int bit) { mode |= is_set ? 1U << bit : 0; };
  add_bit(member.kind == MemberKind::folder, 31);
  add_bit(member.kind == MemberKind::symlink, 27);
  add_bit(member.kind == MemberKind::fifo, 25);
  add_bit((member.mode & 04000) != 0, 23);
  add_bit((member.mode & 02000) != 0, 22);
  add_bit((member.mode & 01000) != 0, 20);
  add_bit(member.kind == MemberKind::other, 19);
  return mode;
}

Result<Member> find_in_container(const Call& call, fleet::Holder& holder, const std::string& path) {
  auto member = fleet::describe_file(holder, path, copying_user);
  if (member || member.error().code != ENOENT) return member;
  return Failure(Error{
      fmt::format("Could not find the file {} in container {}", printable(call.query("path")), call.name),
      Fault::bad_input, ENOENT});
}

Result<net::HttpHeaders> describe_in_header(const Call& call, fleet::Holder& holder,
                                            const std::string& path) {
  const Member member = TRY(find_in_container(call, holder, path));
  const Json status = Json::object(
      {{"name", name_in_archive(path)},
       {"size", member.size},
       {"mode", go_mode(member)},
       {"mtime",
        format_time(from_millis(std::clamp<std::int64_t>(member.modified, 0, std::int64_t{1} << 36) * 1000))},
       {"linkTarget",
        member.target.empty() ? "" : normalise_path(join_path(parent_path(path), member.target))}});
  return net::HttpHeaders{
      {{"X-Docker-Container-Path-Stat", to_base64(status.dump())}, {"Content-Type", "application/x-tar"}}};
}

Status describe_path(Call& call) {
  const std::string path = TRY(path_asked(call));
  net::HttpHeaders headers;
  TRY(TRY(call.container())->use_files([&](fleet::Holder& holder) -> Status {
    headers = TRY(describe_in_header(call, holder, path));
    return {};
  }));
  return call.responder.send({200, headers});
}

Status copy_out(Call& call) {
  const std::string path = TRY(path_asked(call));
  return TRY(call.container())->use_files([&](fleet::Holder& holder) -> Status {
    TRY(call.responder.begin(200, TRY(describe_in_header(call, holder, path))));
    return fleet::download(
        holder,
        {.direction = Direction::pack, .path = path, .name = name_in_archive(path), .user = copying_user},
        [&](std::string_view bytes) { return call.responder.write(bytes); }, call.responder.fd());
  });
}

Status copy_in(Call& call) {
  const std::string path = TRY(path_asked(call));
  TRY(TRY(call.container())->use_files([&](fleet::Holder& holder) -> Status {
    TRY(find_in_container(call, holder, path));
    return fleet::upload(holder,
                         {.direction = Direction::unpack,
                          .path = path,
                          .owners = call.flag("copyUIDGID"),
                          .user = copying_user},
                         [&] { return call.responder.read_body(); });
  }));
  return call.send_status(200);
}

}  // namespace

std::span<const Operation> archive_operations() {
  static constexpr Operation table[] = {
      {"HEAD", "/containers/*/archive", describe_path},
      {"GET", "/containers/*/archive", copy_out},
      {"PUT", "/containers/*/archive", copy_in, false, true},
  };
  return table;
}

}  // namespace cofferdam::engine
