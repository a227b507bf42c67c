// The scrubber and the searcher on the broker's bulk path, beside glibc's memmem looking for the plain value
// alone. The argument is how many values are watched.
#include <benchmark/benchmark.h>

#include <cstring>
#include <random>

#include "base/text/encoding.hpp"
#include "secrets/match/matcher.hpp"

namespace cofferdam::secrets {
namespace {

constexpr std::size_t stream_size = std::size_t{1} << 20;
constexpr std::size_t chunk_size = std::size_t{16} << 10;

std::string binary() {
  return random_bytes(stream_size);
}

std::string base64() {
  return to_base64(binary()).substr(0, stream_size);
}

/// Source code within JSON, as in a request to a model.
std::string prompt() {
  std::mt19937 random(1);
  std::string text;
  while (text.size() < stream_size) {
    text +=
        fmt::format(R"(    total_{} = compute(\"item\", {}) + the_other_value;\n)", random() % 100, random());
  }
  return text.substr(0, stream_size);
}

std::shared_ptr<const Matcher> matcher_of(std::int64_t count) {
  std::vector<Watched> values;
  while (std::ssize(values) < count)
    values.push_back({"token", Secret("tok_" + to_base64url(random_bytes(27)))});
  return std::make_shared<const Matcher>(values);
}

template <class Feed>
void stream_through(benchmark::State& state, std::string_view text, Feed feed) {
  while (state.KeepRunning()) {
    for (std::size_t at = 0; at < text.size(); at += chunk_size)
      benchmark::DoNotOptimize(feed(text.substr(at, chunk_size)));
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(text));
}

void scrub(benchmark::State& state, std::string (*make)()) {
  Scrubber scrubber(matcher_of(state.range(0)));
  stream_through(state, make(), [&](std::string_view chunk) { return scrubber.feed(chunk); });
}

void search(benchmark::State& state, std::string (*make)()) {
  Searcher searcher(matcher_of(state.range(0)));
  stream_through(state, make(), [&](std::string_view chunk) { return searcher.feed(chunk).has_value(); });
}

void plain_memmem(benchmark::State& state, std::string (*make)()) {
  const std::string value = "tok_" + to_base64url(random_bytes(27));
  stream_through(state, make(), [&](std::string_view chunk) {
    return memmem(chunk.data(), chunk.size(), value.data(), value.size());
  });
}

void build(benchmark::State& state) {
  while (state.KeepRunning()) benchmark::DoNotOptimize(matcher_of(state.range(0)));
}

BENCHMARK_CAPTURE(plain_memmem, binary, binary);
BENCHMARK_CAPTURE(plain_memmem, prompt, prompt);
BENCHMARK_CAPTURE(scrub, binary, binary)->Arg(1)->Arg(100);
BENCHMARK_CAPTURE(scrub, base64, base64)->Arg(1)->Arg(100);
BENCHMARK_CAPTURE(scrub, prompt, prompt)->Arg(1)->Arg(100);
BENCHMARK_CAPTURE(search, binary, binary)->Arg(1);
BENCHMARK_CAPTURE(search, prompt, prompt)->Arg(1);
BENCHMARK(build)->Arg(1)->Arg(100);

}  // namespace
}  // namespace cofferdam::secrets

BENCHMARK_MAIN();
