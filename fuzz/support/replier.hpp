// A service on loopback that gives the fuzzer's reply to every request.
#pragma once

#include <array>
#include <mutex>

#include "net/http/server.hpp"
#include "net/sockets.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

class Replier {
 public:
  Replier() : Replier(must(net::listen_on({"127.0.0.1", 0}))) {}

  /// The first line chooses the status, and is none after which a client would pause. The rest is the body.
  void set(std::string_view input) {
    constexpr std::array statuses = {200, 400, 401, 500};
    const int status = statuses.at(take_line(input).size() % statuses.size());
    const std::lock_guard lock(mutex_);
    reply_ = net::HttpResponse::content(status, "application/json", std::string(input));
  }
  [[nodiscard]] const std::string& url() const { return url_; }

 private:
  explicit Replier(Fd listener)
      : url_("http://" + must(net::local_address(listener.get())).text() + "/made-up-path"),
        server_(must(net::HttpServer::start(
            std::move(listener), [this](const net::HttpRequest& /*request*/, net::HttpResponder& responder) {
              const std::lock_guard lock(mutex_);
              std::ignore = responder.send(reply_);
            }))) {}

  std::mutex mutex_;
  net::HttpResponse reply_;
  std::string url_;
  net::HttpServer server_;
};

}  // namespace cofferdam::fuzz
