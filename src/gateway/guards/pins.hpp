// Tool definitions as they were first seen. A description is read by the model, so a server that changes one
// can give orders: the changed tool is held until a person approves it.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "authority/approvals/question.hpp"
#include "base/error.hpp"
#include "base/json/json.hpp"

namespace cofferdam::gateway {

/// A file for each server, in the state folder. Holds nothing open; safe from any thread and process.
class ToolPins {
 public:
  static constexpr int format_version = 1;
  /// For each server. Further tools are held.
  static constexpr std::size_t max_tools = 4096;

  explicit ToolPins(const std::string& state);

  /// `server` is any text that tells one server from the others, and is shown to the person.
  [[nodiscard]] bool knows(const std::string& server) const;
  /// Pins the tools that are new, and returns the names of those that differ from their pin.
  [[nodiscard]] Result<std::set<std::string>> check(const std::string& server,
                                                    const std::vector<Json>& tools) const;

  /// A question for each held tool. The id covers the new
  /// definition, so an approval cannot go to one that came later.
  [[nodiscard]] Result<std::vector<authority::Question>> held() const;
  /// A yes pins the new definition. A no drops the question until the server offers it again.
  Status answer(const authority::Question& question, bool approved) const;

 private:
  [[nodiscard]] std::string path_of(const std::string& server) const;

  std::string folder_;
};

}  // namespace cofferdam::gateway
