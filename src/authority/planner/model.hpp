// The language model behind the planner: a text goes in and a text comes out.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::authority {

enum class Backend : std::uint8_t { anthropic, openai, command };

struct ModelOptions {
  Backend backend = Backend::command;
  std::string model;
  std::string url;                   ///< The API's base; empty for the vendor's own.
  std::string key_variable;          ///< The host's variable with the key; empty for the vendor's usual one.
  std::vector<std::string> command;  ///< Reads the prompt on standard input and prints the reply.
  Millis timeout{60'000};            ///< For each attempt.
  int retries = 2;
  std::string record;  ///< A JSON Lines file to which each exchange is added.
  std::string replay;  ///< Such a file. With it no back end is asked, and an unknown prompt is an error.
};

struct Prompt {
  std::string instructions;  ///< The same in every prompt of a run.
  std::string input;         ///< A JSON object, on one line.
  std::string tools;         ///< A JSON list that seldom changes, or empty. An API gets it first, to cache.
  std::string reply_schema;  ///< For an API's structured output, or empty.

  /// The instructions, and then the input with `tools` as one of its members.
  [[nodiscard]] std::string text() const;
};

/// Thread-safe.
class Model {
 public:
  /// A longer reply is an error.
  static constexpr std::size_t max_reply = std::size_t{1} << 20;

  virtual ~Model() = default;
  virtual Result<std::string> complete(const Prompt& prompt) = 0;
  /// Makes every exchange fail at once, those under way too.
  virtual void close() {}
};

Result<std::unique_ptr<Model>> make_model(const ModelOptions& options, const Environment& host);

}  // namespace cofferdam::authority
