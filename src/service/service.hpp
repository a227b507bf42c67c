// `cofferdam serve`: sandboxes for many users behind one HTTP API. docs/reference/service.md describes it.
#pragma once

#include <memory>
#include <string>

#include "service/operator/options.hpp"

namespace cofferdam::service {

/// Serves on threads of its own. Destroying it ends every connection and then every sandbox.
class Service {
 public:
  /// Refuses settings that would expose the API or let sandboxes meet.
  static Result<Service> start(ServiceOptions options, Environment host);
  Service(Service&&) noexcept;
  ~Service();

  /// "http://127.0.0.1:7310".
  [[nodiscard]] const std::string& url() const;
  /// An address that logs one browser in to the console, once, as an operator and approver.
  std::string login_link();

 private:
  struct State;
  explicit Service(std::unique_ptr<State> state);
  std::unique_ptr<State> state_;
};

}  // namespace cofferdam::service
