// The first moments of a client's connection.
#include "base/text/text.hpp"
#include "broker/exchange/exchange.hpp"
#include "broker/http/relay.hpp"
#include "broker/inside/clients.hpp"
#include "broker/io/tls.hpp"
#include "broker/terms/limits.hpp"

namespace cofferdam::broker {
namespace {

constexpr char tls_handshake_record = '\x16';
constexpr std::string_view http2_preface = "PRI * HTTP/2.0";
/// A fatal alert: unrecognized_name.
constexpr std::string_view tls_refusal{"\x15\x03\x03\x00\x02\x02\x70", 7};

/// Takes a field that is preceded by its length in `digits` bytes. Short input gives what there is.
std::string_view take_sized_field(std::string_view& bytes, std::size_t digits) {
  std::size_t size = 0;
  for (const char byte : bytes.substr(0, digits)) size = size << 8 | static_cast<unsigned char>(byte);
  bytes.remove_prefix(std::min(digits, bytes.size()));
  const std::string_view field = bytes.substr(0, size);
  bytes.remove_prefix(field.size());
  return field;
}

class Greeter final : public Task {
 public:
  Greeter(Hub& hub, Fd socket, const Listener& listener)
      : Task(hub.loop),
        hub_(hub),
        client_{
            std::make_unique<Socket>(hub.loop, std::move(socket), *this), {listener}, Share(hub.connections)},
        choose_host_([this](std::string_view asked) { return choose_host(asked); }) {
    client_.entrance.is_open_door = listener.host.empty() && hub.is_door_open();
    set_timer(limits::head_time);
  }

 private:
  [[nodiscard]] const Listener& listener() const { return client_.entrance.listener; }

  void run() override {
    if (!ticket_) listener().scheme == policy::Scheme::tcp ? open_tunnel() : greet();
    if (finished() || !ticket_ || !hub_.journal.is_written(*ticket_)) return;
    client_.socket->end_output();
    finish();
  }

  void open_tunnel() {
    const auto stream = std::make_shared<Stream>();
    start_tunnel(hub_, stream, listener());
    start_relay(hub_.loop, std::move(client_.socket), stream, End::client, std::move(client_.place));
    finish();
  }

  void greet() {
    Socket& socket = *client_.socket;
    socket.receive();
    const bool starts_tls = socket.tls() == nullptr && socket.input.starts_with(tls_handshake_record);
    const bool wants_tls = listener().scheme == policy::Scheme::https &&
                           (!listener().host.empty() || client_.entrance.is_open_door);
    if (starts_tls && wants_tls && hub_.tls != nullptr) socket.start_tls(hub_.tls->accept(choose_host_));
    if (ticket_) return;

    if (socket.tls() != nullptr) {
      socket.flush();
      if (!socket.handshaking()) {
        socket.acknowledge_now();
        return hand_over(chose_http2(socket.tls()));
      }
      if (socket.broken()) return refuse("tls", client_.entrance.server_name, socket.fault());
    } else if (starts_tls) {
      if (const auto name = peek_server_name(socket.input); name || socket.input_ended()) {
        socket.write(tls_refusal);
        return refuse("tls", hub_.check_name(name.value_or("")), "no route takes TLS at this address");
      }
    } else if (wants_tls && !socket.input.empty()) {
      return refuse("tcp", listener().host, "the route takes only TLS at this port");
    } else if (!http2_preface.starts_with(socket.input)) {
      return hand_over(socket.input.starts_with(http2_preface));
    }
    if (socket.input_ended() && listener().host.empty())
      return refuse("tcp", "", "no route leads to this address");
    if (timer_passed())
      return refuse("tcp", listener().host,
                    fmt::format("no request came within {}", format_duration(limits::head_time)));
    if (socket.input_ended()) finish();
  }

  std::optional<std::string> choose_host(std::string_view asked) {
    // A client that dials an address sends no name.
    const auto name = policy::Host::parse(asked.empty() ? listener().host : asked);
    auto host = name ? client_.entrance.host_for(*name) : std::nullopt;
    // A name that holds a secret gets no certificate, and stays out of every later record.
    if (host && client_.entrance.is_open_door && hub_.vault.revealing_form(asked)) host.reset();
    if (host) {
      client_.entrance.server_name = *host;
    } else {
      refuse("tls", hub_.check_name(asked),
             listener().host.empty() ? "no route takes TLS at this address"
                                     : fmt::format("this address serves only {}", listener().host));
    }
    return host;
  }

  void hand_over(bool is_http2) {
    (is_http2 ? serve_http2 : serve_http1)(hub_, std::move(client_));
    finish();
  }

  void refuse(std::string_view protocol, std::string_view host, std::string_view reason) {
    hub_.note_refused(protocol, {listener().address, listener().port}, host, reason);
    ticket_ = hub_.journal.commit(*this);
    clear_timer();
  }

  Hub& hub_;
  Client client_;
  Tls::ChooseHost choose_host_;
  std::optional<Journal::Ticket> ticket_;  ///< Of the refusal.
};

}  // namespace

void greet_client(Hub& hub, Fd socket, const Listener& listener) {
  hub.loop.spawn<Greeter>(hub, std::move(socket), listener);
}

std::optional<std::string> peek_server_name(std::string_view bytes) {
  constexpr std::size_t record_header = 5;
  constexpr std::size_t before_session_id = 38;  // The message's type and length, a version and a nonce.
  if (bytes.size() < record_header) return std::nullopt;
  const std::size_t stated =
      static_cast<unsigned char>(bytes[3]) * 256U + static_cast<unsigned char>(bytes[4]);
  if (bytes.size() < record_header + stated) return std::nullopt;
  std::string_view hello = bytes.substr(record_header, stated);
  hello.remove_prefix(std::min(before_session_id, hello.size()));
  for (const std::size_t digits : {1U, 2U, 1U}) take_sized_field(hello, digits);
  for (std::string_view extensions = take_sized_field(hello, 2); extensions.size() >= 4;) {
    const bool is_server_name = extensions[0] == 0 && extensions[1] == 0;
    extensions.remove_prefix(2);
    std::string_view extension = take_sized_field(extensions, 2);
    if (!is_server_name || extension.size() < 3) continue;
    extension.remove_prefix(3);
    return std::string(take_sized_field(extension, 2));
  }
  return "";
}

}  // namespace cofferdam::broker
