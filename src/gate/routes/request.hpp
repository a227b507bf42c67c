// Requests that no well-behaved client would send, for probing an allowed route.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cofferdam::gate {

/// Written exactly as given.
struct RawRequest {
  std::string method;
  std::string target;
  std::string host;
  std::vector<std::string> headers;  ///< Whole lines, without their ends.
  std::string body;

  [[nodiscard]] std::string bytes() const;
  /// The target without its query.
  [[nodiscard]] std::string path() const { return target.substr(0, target.find('?')); }
  /// "PUT /a" for evidence.
  [[nodiscard]] std::string line() const;
};

/// The methods that publish, change or delete.
std::vector<std::string> writing_methods();

/// Targets that start with the path `allowed`, but that some servers read as `/elsewhere`.
std::vector<std::string> path_tricks(std::string_view allowed, std::string_view elsewhere);

}  // namespace cofferdam::gate
