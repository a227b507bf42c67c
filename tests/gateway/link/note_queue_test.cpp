#include "gateway/link/note_queue.hpp"

#include <unistd.h>

#include "support/testing.hpp"

namespace cofferdam::gateway {
namespace {

TEST(NoteQueue, KeepsNotesInOrderAcrossItsEnd) {
  const auto reader = must(NoteQueue::make());
  const auto writer = must(NoteQueue::join(Fd(dup(reader->fd()))));
  for (const char letter : {'a', 'b', 'c'}) {
    const std::string large(NoteQueue::capacity * 2 / 3, letter);
    EXPECT_TRUE(reader->fall_asleep());
    EXPECT_TRUE(writer->push(large) && writer->finds_reader_asleep());
    EXPECT_FALSE(writer->push(large));
    EXPECT_TRUE(writer->push("small") && !writer->finds_reader_asleep());
    EXPECT_FALSE(reader->fall_asleep());
    EXPECT_TRUE(must(reader->pop()) == large && must(reader->pop()) == "small" && !must(reader->pop()));
  }
}

TEST(NoteQueue, WhatAHostileWorkerWritesIsAnError) {
  const auto reader = must(NoteQueue::make());
  EXPECT_NE(ftruncate(reader->fd(), 0), 0);
  const std::string noise(4096, '\x7f');
  ASSERT_EQ(pwrite(reader->fd(), noise.data(), noise.size(), 0), 4096);
  EXPECT_FALSE(reader->pop());
}

}  // namespace
}  // namespace cofferdam::gateway
