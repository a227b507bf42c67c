#include <fcntl.h>
#include <unistd.h>

#include "base/ipc/channel.hpp"
#include "base/os/process.hpp"
#include "support/testing.hpp"

namespace cofferdam {
namespace {

TEST(Files, NothingIsOpenedOrRemovedThroughASymlink) {
  const Scratch scratch;
  scratch.write("outside/file", "kept");
  scratch.write("tree/file", "");
  ASSERT_EQ(symlink("../outside", scratch.path("tree/link").c_str()), 0);
  const Fd tree = must(open_file(scratch.path("tree"), O_PATH));
  EXPECT_TRUE(open_beneath(tree.get(), "file", O_RDONLY));
  EXPECT_FALSE(open_beneath(tree.get(), "link/file", O_RDONLY));
  EXPECT_FALSE(open_beneath(tree.get(), "../outside/file", O_RDONLY));
  must(remove_tree(scratch.path("tree")));
  EXPECT_FALSE(exists(scratch.path("tree")));
  EXPECT_EQ(must(read_file(scratch.path("outside/file"))), "kept");
}

TEST(Files, ALimitAndALockRefuse) {
  const Scratch scratch;
  EXPECT_TRUE(read_file(scratch.write("file", "1234"), 4));
  EXPECT_TRUE(contains(error_of(read_file(scratch.path("file"), 3)), "limit of 3"));
  const Fd held = must(lock_file(scratch.path("lock")));
  EXPECT_EQ(lock_file(scratch.path("lock"), LockWait::give_up).error().fault, Fault::refused);
}

TEST(LineReader, SkipsALineThatIsTooLongAndGoesOn) {
  const Scratch scratch;
  const Fd file = must(open_file(
      scratch.write("lines", "\xEF\xBB\xBFone\r\n" + std::string(200'000, 'x') + "\n\nlast"), O_RDONLY));
  LineReader lines(file.get(), 4);
  EXPECT_EQ(must(lines.next()), "one");
  EXPECT_TRUE(contains(error_of(lines.next()), "line 2 is longer"));
  EXPECT_EQ(must(lines.next()), "");
  EXPECT_EQ(must(lines.next()), "last");
  EXPECT_EQ(must(lines.next()), std::nullopt);
}

TEST(Process, CapturesMoreThanAPipeHolds) {
  const std::string input(1 << 20, 'x');
  const Captured done =
      must(capture({{"sh", "-c", "cat; echo $A$HOME >&2; exit 3"}, {{"A", "b"}}}, input, Millis(60'000)));
  EXPECT_TRUE(done.output == input);
  EXPECT_EQ(done.errors, "b\n");
  EXPECT_EQ(done.status.code, 3);
}

TEST(Process, IsBoundedInTimeAndOutput) {
  EXPECT_TRUE(contains(error_of(capture({{"sleep", "600"}}, "", Millis(50))), "did not finish"));
  EXPECT_TRUE(contains(error_of(capture({{"yes"}}, "", Millis(60'000), 1000)), "printed more than"));
  EXPECT_EQ(capture({{"no-such-program"}}, "", Millis(50)).error().code, ENOENT);
}

TEST(Channel, CarriesValuesDescriptorsAndErrors) {
  auto [left, right] = must(Channel::make_pair());
  const Pipe pipe = must(make_pipe());
  must(left.reply(Json(7), {pipe.write.get()}));
  must(left.reply(refuse("no")));
  const Message message = must(right.receive_reply());
  must(write_all(message.descriptors.at(0).get(), message.body.dump()));
  EXPECT_EQ(must(read_some(pipe.read.get())), "7");
  EXPECT_EQ(right.receive_reply().error().fault, Fault::refused);
  EXPECT_EQ(right.receive(Millis(1)).error().code, ETIMEDOUT);
  left = Channel();
  EXPECT_EQ(right.receive().error().code, EPIPE);
}

}  // namespace
}  // namespace cofferdam
