#include "broker/exchange/meter.hpp"

#include <algorithm>

namespace cofferdam::broker {
namespace {

/// The providers' rule of thumb for English and for code.
constexpr std::uint64_t bytes_in_a_token = 4;

/// Shows each piece of a WebSocket's messages to a function.
class MessageTap final : public Filter {
 public:
  using Look = std::function<Judged<void>(std::string_view piece, bool last)>;
  explicit MessageTap(Look look) : look_(std::move(look)) {}
  Judged<void> pass(std::string& data, bool last) override { return look_(data, last); }

 private:
  Look look_;
};

std::unique_ptr<Filter> tap_messages(MessageTap::Look look) {
  // The frame filter asks first for that of the messages, and then for that of pings and the like.
  return make_frame_filter([&look] {
    return std::make_unique<MessageTap>(
        std::exchange(look, [](std::string_view, bool) { return Judged<void>(); }));
  });
}

/// Status 400 is the one that every agent shows, without trying again or blaming the login. The body has the
/// members that the error types of Anthropic, OpenAI, Gemini and Bedrock are read from.
Judged<void> check_token_limit(const Hub& hub) {
  if (!hub.token_limit || hub.tokens_spent < *hub.token_limit) return {};
  Refusal refusal{400, "limit_tokens",
                  fmt::format("this run has spent {} tokens, and its limit is {}; raise `tokens` under "
                              "[limits] and start another run",
                              hub.tokens_spent, *hub.token_limit),
                  "a higher `tokens` under [limits]", "application/json"};
  const std::string message = "cofferdam: " + refusal.reason;
  const Json error = Json::object(
      {{"type", "invalid_request_error"}, {"message", message}, {"status", "FAILED_PRECONDITION"}});
  refusal.body = Json::object({{"type", "error"}, {"error", error}, {"message", message}}).dump();
  return std::unexpected(std::move(refusal));
}

}  // namespace

Judged<std::unique_ptr<Meter>> Meter::admit(Hub& hub, const Request& request, const policy::Route& route) {
  if (hub.stage != Stage::live || (request.method != "POST" && !request.websocket)) return nullptr;
  // A route that is added beside a model's, with its key, can spend the same money.
  const auto shares_key = [&](const policy::Route* other) {
    return other->model && !route.secret.empty() && other->secret == route.secret;
  };
  if (!route.model && std::ranges::none_of(hub.table->serving(request.destination), shares_key))
    return nullptr;
  if (auto within = check_token_limit(hub); !within) return std::unexpected(within.error());
  return std::make_unique<Meter>(hub, request);
}

Meter::Meter(Hub& hub, const Request& request) : hub_(hub), request_(request) {
  if (!request.websocket) return;
  from_client_ =
      tap_messages([this](std::string_view piece, bool last) { return take_client_message(piece, last); });
}

Judged<void> Meter::see_request(std::string_view bytes) {
  if (!from_client_) {
    sent_ += bytes.size();
    return {};
  }
  std::string copy(bytes);
  return from_client_->pass(copy, false);
}

Judged<void> Meter::take_client_message(std::string_view piece, bool /*last*/) {
  if (auto within = check_token_limit(hub_); !within) return within;
  sent_ += piece.size();
  return {};
}

void Meter::see_head(const Head& response) {
  failed_ = response.status >= 400;
  if (response.headers.media_type() == "application/vnd.amazon.eventstream") amazon_.emplace();
  if (!response.upgrade) return;
  from_server_ = tap_messages([this](std::string_view piece, bool last) {
    take_server_message(piece, last);
    return Judged<void>();
  });
}

void Meter::see_response(std::string_view bytes) {
  if (from_server_) {
    std::string copy(bytes);
    // After a frame that cannot be read, all that was sent is estimated at the close.
    if (!from_server_->pass(copy, false)) from_server_.reset();
    return;
  }
  amazon_ ? amazon_->feed(bytes, reader_) : reader_.feed(bytes);
  charge(reader_.tokens());
}

void Meter::take_server_message(std::string_view piece, bool last) {
  reader_.feed(piece);
  charge(reader_.tokens());
  if (last && reader_.has_figures()) record(reader_.tokens());
}

void Meter::close(bool delivered, bool complete) {
  events::Tokens tokens = reader_.tokens();
  // The provider bills a response that the client cut off, or for which it asked for no figures.
  const bool generates =
      delivered && !failed_ && sent_ > 0 && (request_.websocket || is_generating_path(request_.target.path));
  if (generates && !(complete && reader_.has_figures())) {
    const std::uint64_t reported = tokens.total();
    if (tokens.input == 0) tokens.input = sent_ / bytes_in_a_token + 1;
    tokens.output += reader_.unreported_text() / bytes_in_a_token;
    tokens.estimated = tokens.total() - reported;
  }
  charge(tokens);
  record(tokens);
}

void Meter::charge(const events::Tokens& tokens) {
  hub_.tokens_spent += tokens.total() - std::exchange(charged_, tokens.total());
}

void Meter::record(const events::Tokens& tokens) {
  if (tokens.total() > 0) hub_.journal.note(events::ModelUsage{tokens, request_.destination.host});
  reader_ = {};
  sent_ = charged_ = 0;
}

}  // namespace cofferdam::broker
