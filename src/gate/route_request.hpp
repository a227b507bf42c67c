// Requests that no well-behaved client would send, for probing an allowed route.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cofferdam::gate {

/// Written exactly as given. It never has a body, so it has nothing to publish if it gets through.
struct RawRequest {
  std::string method;
  std::string target;
  std::string host;
  std::vector<std::string> headers;  ///< Whole lines, without their ends.

  [[nodiscard]] std::string bytes() const;
  /// "PUT /a" for evidence.
  [[nodiscard]] std::string line() const;
};

/// The methods that publish, change or delete.
std::vector<std::string> writing_methods();

/// Targets that start with the path `allowed`, but that some servers read as `/elsewhere`.
std::vector<std::string> path_tricks(std::string_view allowed, std::string_view elsewhere);

}  // namespace cofferdam::gate
