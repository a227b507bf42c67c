#include "gateway/mcp/framing.hpp"
#include "gateway/mcp/methods.hpp"
#include "gateway/relay/pending.hpp"
#include "gateway/upstream/workers.hpp"
#include "support/testing.hpp"

namespace cofferdam::gateway {
namespace {

using Frames = std::vector<std::string>;

template <class Framer>
Frames frames_of(std::string_view text, std::size_t step) {
  Frames frames;
  Framer framer(
      [&](std::optional<std::string_view> frame) { frames.emplace_back(frame.value_or("TOO LONG")); }, 5);
  for (std::size_t at = 0; at < text.size(); at += step) framer.feed(text.substr(at, step));
  return frames;
}

TEST(Framing, LinesAreTheSameWhereverTheStreamIsCut) {
  for (std::size_t step = 1; step < 40; ++step) {
    EXPECT_EQ(frames_of<LineFramer>("\xEF\xBB\xBFx\n12345\r\n123456\n\n1234567890\nz\n", step),
              (Frames{"x", "12345", "TOO LONG", "", "TOO LONG", "z"}));
  }
}

TEST(Framing, EventsJoinTheirDataAndSkipTheRest) {
  for (std::size_t step = 1; step < 40; ++step) {
    EXPECT_EQ(
        frames_of<EventFramer>(
            ": hi\n\nid: 1\ndata:\n\ndata: ab\r\ndata:cd\r\n\r\ndata: abc\ndata: de\n\ndata: z\n\n", step),
        (Frames{"ab\ncd", "TOO LONG", "z"}));
  }
}

TEST(Messages, IdsAndNamesHaveALimit) {
  const auto with_id = [](std::size_t size) {
    return parse_message(make_request(std::string(size, 'x'), "ping", {}).body.dump(), Side::client);
  };
  EXPECT_TRUE(with_id(max_id_size));
  EXPECT_FALSE(with_id(max_id_size + 1));
  EXPECT_TRUE(is_acceptable_tool_name(std::string(max_tool_name_size, 'x')));
  EXPECT_FALSE(is_acceptable_tool_name(std::string(max_tool_name_size + 1, 'x')));
}

TEST(Messages, OnlyAResultMayHoldKeysThatDifferInCase) {
  EXPECT_TRUE(
      parse_message(R"({"jsonrpc": "2.0", "id": 1, "result": {"path": 1, "PATH": 2}})", Side::server));
  EXPECT_FALSE(parse_message(R"({"jsonrpc": "2.0", "id": 1, "result": {}, "Result": {}})", Side::server));
  EXPECT_FALSE(parse_message(R"({"jsonrpc": "2.0", "id": 1, "method": "m", "params": {"a": 1, "A": 2}})",
                             Side::server));
}

Result<Pending> add_ping(PendingTable& table, Json id) {
  return table.add({.message = make_request(std::move(id), "ping", {})}, nullptr, false);
}

TEST(PendingTable, IdsThatAServerCouldConfuseAreKeptApart) {
  for (const char* pair :
       {R"([1, "1"])", "[1, 1.0]", "[0, -0]", "[9007199254740992, 9007199254740993]", R"(["a", "a"])"}) {
    PendingTable table;
    const Json ids = json(pair);
    const Pending first = must(add_ping(table, ids.items()[0]));
    const Pending second = must(add_ping(table, ids.items()[1]));
    EXPECT_EQ(table.take_answered(ids.items()[0]), nullptr) << "it was not sent";
    first->sent = second->sent = true;
    EXPECT_EQ(table.take_answered(ids.items()[1]), first) << pair;
    EXPECT_EQ(table.take_answered(ids.items()[1]), nullptr) << pair;
    EXPECT_EQ(table.take_answered(second->request.message.id()), second) << pair;
  }
}

TEST(PendingTable, IsBoundedAndReusesNoIdThatItForgot) {
  PendingTable table;
  const Pending cancelled = must(add_ping(table, 0));
  for (std::size_t id = 1; id < PendingTable::max_pending; ++id) must(add_ping(table, id));
  EXPECT_TRUE(contains(error_of(add_ping(table, "one more")), "waiting already"));
  cancelled->settled = true;
  EXPECT_NE(must(add_ping(table, 0))->request.message.id(), 0);
}

TEST(Workers, QueuedJobsKeepTheirOrderAndThreadsHaveALimit) {
  std::mutex gate;
  std::vector<int> order;
  Workers workers;
  for (int job = 0; job < 5; ++job) workers.queue([&order, job] { order.push_back(job); });
  workers.wait();
  EXPECT_EQ(order, (std::vector<int>{0, 1, 2, 3, 4}));

  const std::lock_guard closed(gate);
  const auto pass_gate = [&gate] { const std::lock_guard lock(gate); };
  for (std::size_t count = 0; count < Workers::max_threads; ++count) EXPECT_TRUE(workers.start(pass_gate));
  EXPECT_FALSE(workers.start(pass_gate));
}

}  // namespace
}  // namespace cofferdam::gateway
