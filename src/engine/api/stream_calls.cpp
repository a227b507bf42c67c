// Logs, attaching, and further commands.
#include <algorithm>
#include <deque>
#include "engine/api/conversation.hpp"
#include "engine/terms/wire.hpp"

namespace cofferdam::engine {
namespace {

Result<fleet::TerminalSize> size_asked(const Call& call) {
  const std::int64_t rows = TRY(call.integer("h")).value_or(0);
  const std::int64_t columns = TRY(call.integer("w")).value_or(0);
  if (rows < 0 || rows > 0xffff || columns < 0 || columns > 0xffff)
    return bad_input("that is no size of a terminal");
  return fleet::TerminalSize{static_cast<std::uint16_t>(rows), static_cast<std::uint16_t>(columns)};
}

bool is_wanted(const Call& call, Outlet outlet) {
  return call.flag(outlet == Outlet::errors ? "stderr" : "stdout");
}

/// Cuts a log into lines where the request needs them, and keeps what it asks for.
class LogSieve {
 public:
  static Result<LogSieve> of(const Call& call, bool is_terminal) {
    LogSieve sieve(call, is_terminal);
    if (!call.query("since").empty()) sieve.since_ = TRY(parse_moment(call.query("since")));
    if (call.flag("until")) sieve.until_ = TRY(parse_moment(call.query("until")));
    if (const auto count = parse_int(call.query("tail")); count && *count >= 0)
      sieve.tail_ = static_cast<std::size_t>(*count);
    return sieve;
  }

  /// Sends what the reader has now. A tail is taken of the first reading.
  Status pass(Log::Reader& reader) {
    std::size_t surplus = 0;
    if (const auto tail = std::exchange(tail_, std::nullopt)) {
      LogSieve counter = *this;
      Log::Reader ahead(reader.log());
      std::size_t lines = 0;
      while (const auto piece = ahead.next())
        counter.cut(*piece,
                    [&](std::string_view /*part*/, bool is_new_line) { lines += is_new_line ? 1 : 0; });
      surplus = lines - std::min(lines, *tail);
    }
    bool is_skipping = false;
    while (const auto piece = reader.next()) {
      std::string output;
      cut(*piece, [&](std::string_view part, bool is_new_line) {
        if (is_new_line) is_skipping = surplus > 0;
        if (is_new_line && is_skipping) --surplus;
        if (is_skipping) return;
        // Docker's have nine digits after the point.
        const std::string stamp =
            has_stamps_ && is_new_line ? replace_all(format_time(piece->time), "Z", "000000Z ") : "";
        output += framed(piece->outlet, stamp + std::string(part), is_terminal_);
      });
      TRY(call_->responder.write(output));
    }
    return {};
  }

  [[nodiscard]] Millis time_left() const { return until_ - now(); }

 private:
  LogSieve(const Call& call, bool is_terminal)
      : call_(&call),
        is_terminal_(is_terminal),
        has_stamps_(call.flag("timestamps")),
        wanted_{is_wanted(call, Outlet::output), is_wanted(call, Outlet::errors)} {}

  void cut(const Printed& piece,
           const std::function<void(std::string_view part, bool is_new_line)>& take_part) {
    const std::size_t index = piece.outlet == Outlet::errors ? 1 : 0;
    if (!wanted_[index] || piece.time < since_ || piece.time > until_) return;
    for (std::string_view rest = piece.bytes; !rest.empty();) {
      const std::string_view part = rest.substr(0, std::min(rest.find('\n'), rest.size() - 1) + 1);
      take_part(part, !std::exchange(is_within_line_[index], !part.ends_with('\n')));
      rest.remove_prefix(part.size());
    }
  }

  const Call* call_;
  bool is_terminal_;
  bool has_stamps_;
  std::array<bool, 2> wanted_;
  std::array<bool, 2> is_within_line_{};
  Time since_;
  Time until_ = Time::max();
  std::optional<std::size_t> tail_;
};

Status read_logs(Call& call) {
  const auto container = TRY(call.container());
  if (!call.flag("stdout") && !call.flag("stderr"))
    return bad_input("Bad parameters: you must choose at least one stream");
  if (container->peek([](const Particulars& now) { return now.recipe.log_size == 0; }))
    return bad_input("configured logging driver does not support reading");
  const bool is_terminal = container->peek([](const Particulars& now) { return now.recipe.terminal; });
  LogSieve sieve = TRY(LogSieve::of(call, is_terminal));
  Bell::Listener news(container->bell);
  Log::Reader reader(container->log);
  TRY(call.begin(stream_type(is_terminal)));
  for (;;) {
    const bool goes_on =
        call.flag("follow") && container->peek([](const Particulars& now) { return now.is_active(); });
    TRY(sieve.pass(reader));
    if (!goes_on || !news.wait(call.responder.fd(), POLLRDHUP, sieve.time_left())) return {};
  }
}

Status attach_to_container(Call& call) {
  const auto container = TRY(call.container());
  const Recipe recipe = container->particulars().recipe;
  Taps::Tap tap(container->taps);
  Conversation conversation = TRY(Conversation::begin(call, recipe.terminal));
  const auto say = [&](Outlet outlet, std::string_view bytes) {
    return is_wanted(call, outlet) ? conversation.say(outlet, bytes) : Status();
  };
  if (call.flag("logs")) {
    Log::Reader reader(container->log);
    while (const auto piece = reader.next()) TRY(say(piece->outlet, piece->bytes));
    if (container->peek([](const Particulars& now) { return now.phase == Phase::exited; })) return {};
  }
  if (!call.flag("stream")) return {};
  std::shared_ptr<fleet::Command> command;
  std::atomic<bool> is_over = false;
  const auto hear = [&](std::string_view bytes) -> Status {
    // A client attaches before it starts the container.
    for (Bell::Listener news(container->bell); !command && !(command = container->command());) {
      if (is_over || !news.wait(conversation.fd(), POLLHUP)) return fail("the container did not start");
    }
    if (!bytes.empty()) return command->write_input(bytes);
    if (recipe.input_once && !recipe.terminal) command->close_input();
    return {};
  };
  conversation.hold(
      [&] {
        tap.follow(say, conversation.fd());
        is_over = true;
        container->bell.ring();
      },
      call.flag("stdin") && recipe.open_input ? std::function(hear) : nullptr);
  return {};
}

Status resize_container(Call& call) {
  const auto command = TRY(call.container())->command();
  if (!command) return conflict("container {} is not running", call.name);
  TRY(command->resize(TRY(size_asked(call))));
  return call.send_status(200);
}

Status check_can_exec(const Container& container) {
  const Phase phase = container.peek([](const Particulars& now) { return now.phase; });
  if (phase == Phase::paused)
    return conflict("Container {} is paused, unpause the container before exec", container.id());
  return phase == Phase::running ? Status() : conflict("container {} is not running", container.id());
}

Status create_exec(Call& call) {
  const auto container = TRY(call.container());
  ExecRequest request = TRY(read_exec_request(TRY(call.body())));
  TRY(check_can_exec(*container));
  return call.send(Json::object({{"Id", call.engine.execs.add(container, std::move(request))->id}}), 201);
}

Status start_exec(Call& call) {
  const auto exec = TRY(call.engine.execs.find(call.name));
  const auto container = TRY(call.engine.find(exec->container_id));
  TRY(check_can_exec(*container));
  const Json body = TRY(call.body());
  // Clients repeat the fields of the first request here.
  Reading unheeded;
  Wire wire(body, unheeded);
  const auto size = wire.list("ConsoleSize").empty() ? std::nullopt : std::optional(read_terminal_size(wire));
  const auto command = TRY(exec->start(size));
  const auto follow = [exec, container](const fleet::OutputSink& sink, int caller) {
    container->announce("exec_start: " + exec->shown["entrypoint"].text(), {{"execID", exec->id}});
    exec->follow(sink, caller);
    container->announce("exec_die", {{"execID", exec->id},
                                     {"exitCode", std::to_string(exec->state().exit_code.value_or(0))}});
  };
  const auto drop = [](std::string_view /*stream*/, std::string_view /*bytes*/) { return Status(); };
  if (wire.flag("Detach")) {
    if (!exec->has_terminal) command->close_input();
    TRY(call.engine.crew.go([follow, drop] { follow(drop, -1); }));
    return call.send_status(200);
  }
  auto conversation = Conversation::begin(call, wire.flag("Tty"));
  if (!conversation) {
    follow(drop, call.responder.fd());
    return {};
  }
  const auto say = [&](std::string_view stream, std::string_view bytes) {
    const Outlet outlet = exec->has_terminal ? Outlet::output : outlet_named(stream);
    return (outlet == Outlet::errors ? exec->has_errors : exec->has_output) ? conversation->say(outlet, bytes)
                                                                            : Status();
  };
  const auto hear = [&](std::string_view bytes) {
    if (!bytes.empty()) return command->write_input(bytes);
    if (!exec->has_terminal) command->close_input();
    return Status();
  };
  conversation->hold([&] { follow(say, conversation->fd()); },
                     exec->has_input ? std::function(hear) : nullptr);
  return {};
}

Status resize_exec(Call& call) {
  const fleet::TerminalSize size = TRY(size_asked(call));
  TRY(TRY(call.engine.execs.find(call.name))->resize(size));
  return call.send_status(200);
}

Status inspect_exec(Call& call) {
  const auto exec = TRY(call.engine.execs.find(call.name));
  const Exec::State state = exec->state();
  return call.send(Json::object({{"ID", exec->id},
                                 {"ContainerID", exec->container_id},
                                 {"Running", state.is_running},
                                 {"ExitCode", encode(state.exit_code)},
                                 {"ProcessConfig", exec->shown},
                                 {"OpenStdin", exec->has_input},
                                 {"OpenStdout", exec->has_output},
                                 {"OpenStderr", exec->has_errors},
                                 {"Pid", 0}}));
}

}  // namespace

std::span<const Operation> stream_operations() {
  static constexpr Operation table[] = {
      {"GET", "/containers/*/logs", read_logs},
      {"POST", "/containers/*/attach", attach_to_container},
      {"POST", "/containers/*/resize", resize_container},
      {"POST", "/containers/*/exec", create_exec},
      {"POST", "/exec/*/start", start_exec},
      {"POST", "/exec/*/resize", resize_exec},
      {"GET", "/exec/*/json", inspect_exec},
  };
  return table;
}

}  // namespace cofferdam::engine
