// gRPC's framing: each message follows a flag byte and its length in four bytes.
#include <algorithm>

#include "broker/inspect/filter.hpp"

namespace cofferdam::broker {
namespace {

class GrpcFilter final : public Filter {
 public:
  explicit GrpcFilter(std::unique_ptr<Filter> inner) : inner_(std::move(inner)) {}

  Judged<void> pass(std::string& data, bool last) override {
    follow(data);
    return inner_->pass(data, last || prefix_read_ == 0);
  }

 private:
  static constexpr int prefix_size = 5;

  void follow(std::string_view bytes) {
    while (!bytes.empty()) {
      std::size_t taken = 1;
      if (prefix_read_ == prefix_size) {
        taken = std::min(left_, bytes.size());
        left_ -= taken;
      } else if (prefix_read_++ > 0) {
        left_ = (left_ << 8) | static_cast<unsigned char>(bytes.front());
      }
      bytes.remove_prefix(taken);
      if (prefix_read_ == prefix_size && left_ == 0) prefix_read_ = 0;
    }
  }

  std::unique_ptr<Filter> inner_;
  int prefix_read_ = 0;  ///< Zero between messages.
  std::size_t left_ = 0;
};

}  // namespace

std::unique_ptr<Filter> follow_grpc_messages(const net::HttpHeaders& headers, std::unique_ptr<Filter> inner) {
  const bool is_grpc = headers.get("content-type").value_or("").starts_with("application/grpc");
  if (!is_grpc || headers.count("content-encoding") > 0) return inner;
  return std::make_unique<GrpcFilter>(std::move(inner));
}

}  // namespace cofferdam::broker
