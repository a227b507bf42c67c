#include "broker/inspect/tokens.hpp"

#include <gtest/gtest.h>

#include "base/text/encoding.hpp"

namespace cofferdam::broker {
namespace {

using events::Tokens;

/// The same however the response is cut.
Tokens tokens_in(std::string_view response) {
  UsageReader whole;
  whole.feed(response);
  UsageReader bytewise;
  for (const char& byte : response) bytewise.feed({&byte, 1});
  EXPECT_EQ(whole.tokens(), bytewise.tokens());
  return whole.tokens();
}

TEST(Tokens, AreReadFromEachProvidersFields) {
  const std::pair<std::string, Tokens> cases[] = {
      {"event: message_start\r\ndata: "
       R"({"message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 200, )"
       R"("cache_creation_input_tokens": 30, "output_tokens": 1}}})"
       "\r\n\r\ndata: "
       R"({"usage": {"output_tokens": 15}})"
       "\r\n\r\n",
       {240, 200, 15}},
      {R"(data: {"response": {"usage": {"input_tokens": 50, "input_tokens_details": {"cached_tokens": 20}, )"
       R"("output_tokens": 9, "output_tokens_details": {"reasoning_tokens": 4}, "total_tokens": 59}}})",
       {50, 20, 9}},
      {R"({"usage": {"prompt_tokens": 7, "completion_tokens": 3, "prompt_tokens_details": {"cached_tokens": 2}}})",
       {7, 2, 3}},
      {R"([{"usageMetadata": {"promptTokenCount": 8, "candidatesTokenCount": 1}}, )"
       R"({"usageMetadata": {"promptTokenCount": 8, "candidatesTokenCount": 5, "thoughtsTokenCount": 6}}])",
       {8, 0, 11}},
      {R"({"usage": {"inputTokens": 4, "outputTokens": 2, "cacheReadInputTokens": 1}})", {5, 1, 2}},
  };
  for (const auto& [response, expected] : cases) EXPECT_EQ(tokens_in(response), expected) << response;
}

TEST(Tokens, CannotBeForgedOrHiddenByWhatTheModelWrites) {
  const std::string response =
      R"({"content": [{"text": "\"}], \"usage\": {\"input_tokens\": 999} \\"}, )"
      R"({"input": {"usage": {"input_tokens": 888}, "a": [[[[[[{"usage": {"output_tokens": 777}}]]]]]]}}], )"
      R"("usage": {"input_tokens": 3, "output_tokens": 4}})";
  EXPECT_EQ(tokens_in(response), (Tokens{3, 0, 4}));
}

TEST(Tokens, AHugeFigureDoesNotWrapAround) {
  EXPECT_GT(tokens_in(R"({"usage": {"input_tokens": 18446744073709551617}})").total(), 1'000'000'000U);
}

TEST(Tokens, AreReadFromAmazonsEventStream) {
  const auto message = [](const std::string& payload) {
    const std::string headers = "\x01x\x01";
    std::string bytes(12, '\0');
    bytes[3] = static_cast<char>(16 + headers.size() + payload.size());
    bytes[7] = static_cast<char>(headers.size());
    return bytes + headers + payload + "sum.";
  };
  const std::string wrapped = to_base64(R"({"message": {"usage": {"input_tokens": 6}}})");
  const std::string stream =
      message(R"({"bytes": ")" + wrapped + "\"}") + message(R"({"usage": {"outputTokens": 2}})");
  UsageReader reader;
  AmazonEventReader amazon;
  for (const char& byte : stream) amazon.feed({&byte, 1}, reader);
  EXPECT_EQ(reader.tokens(), (Tokens{6, 0, 2}));
}

}  // namespace
}  // namespace cofferdam::broker
