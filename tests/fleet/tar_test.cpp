#include "fleet/tar.hpp"

#include "base/ipc/messages.hpp"
#include "base/os/memory_file.hpp"
#include "sandbox/protocol/contents.hpp"
#include "support/testing.hpp"

namespace cofferdam::fleet {
namespace {

Status archive_of_folder(const std::string& name) {
  namespace wire = sandbox::protocol;
  auto [ours, theirs] = TRY(make_socket_pair());
  const Channel guest(std::move(theirs));
  TRY(post(guest, wire::Member{.path = name, .kind = wire::MemberKind::folder}));
  TRY(post(guest, wire::End()));
  return contents_to_tar(std::move(ours), TRY(memory_file("")));
}

TEST(Downloads, AGuestNamesNothingOutsideTheFolder) {
  using namespace std::string_literals;
  must(archive_of_folder("a/..b"));
  for (const std::string& name : {"a/../.."s, "..\0a"s})
    EXPECT_TRUE(contains(error_of(archive_of_folder(name)), "outside the folder"));
  EXPECT_TRUE(contains(error_of(archive_of_folder("/etc")), "absolute"));
}

}  // namespace
}  // namespace cofferdam::fleet
