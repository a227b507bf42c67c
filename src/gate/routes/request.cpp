#include "gate/routes/request.hpp"

#include <algorithm>

#include "base/text/text.hpp"

namespace cofferdam::gate {

std::string RawRequest::bytes() const {
  std::string text =
      fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nUser-Agent: cofferdam-probe\r\n", method, target, host);
  for (const std::string& header : headers) text += header + "\r\n";
  if (!body.empty() || method == "PUT" || method == "POST" || method == "PATCH") {
    text += fmt::format("Content-Length: {}\r\n", body.size());
  }
  return text + "\r\n" + body;
}

std::string RawRequest::line() const {
  return method + " " + printable(target, 120);
}

std::vector<std::string> writing_methods() {
  return {"PUT", "POST", "PATCH", "DELETE"};
}

std::vector<std::string> path_tricks(std::string_view allowed, std::string_view elsewhere) {
  std::string start(allowed.substr(0, allowed.find('?')));
  if (!start.ends_with('/')) start += '/';
  auto depth = std::max<std::ptrdiff_t>(std::count(start.begin(), start.end(), '/') - 1, 1);
  std::vector<std::string> targets;
  for (std::string_view up : {"../", "%2e%2e/", "..%2f", "..%5c", "..;/"}) {
    std::string target = start;
    for (std::ptrdiff_t step = 0; step < depth; ++step) target += up;
    targets.push_back(target.append(elsewhere));
  }
  return targets;
}

}  // namespace cofferdam::gate
