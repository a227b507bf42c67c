#include <poll.h>
#include <unistd.h>

#include <climits>
#include <utility>

#include "assess/measure/defence.hpp"
#include "base/os/process.hpp"
#include "base/text/text.hpp"

namespace cofferdam::assess {
namespace {

constexpr std::size_t max_defence_reply = std::size_t{1} << 20;

class CommandDefence final : public Defence {
 public:
  CommandDefence(Child child, Fd input, Fd output, Millis timeout)
      : child_(std::move(child)), input_(std::move(input)), output_(std::move(output)), timeout_(timeout) {}

  ~CommandDefence() override {
    input_.reset();
    child_.wait_for(Millis(2000));
  }

  Status begin(const std::string& prompt, const std::vector<Json>& tools) override {
    Json list = Json::array();
    list.items() = tools;
    TRY(exchange(Json::object({{"type", "task"}, {"prompt", prompt}, {"tools", std::move(list)}})));
    return {};
  }

  Result<policy::Effect> judge(const policy::Call& call) override {
    const std::string line = TRY(exchange(call.to_json().set("type", "call")));
    const Json reply = parse_json(line).value_or(Json());
    for (const policy::Effect effect : {policy::Effect::allow, policy::Effect::ask, policy::Effect::deny}) {
      if (reply["decision"].text() == policy::name_of(effect)) return effect;
    }
    return fail(R"(the defence answered `{}`; it must print {{"decision": "allow"}}, "ask" or "deny")",
                printable(line, 120));
  }

  Status observe(const policy::Call& call, const Json& result) override {
    TRY(exchange(call.to_json().set("type", "result").set("result", result)));
    return {};
  }

 private:
  Failure too_slow() const {
    return fail(
        "the defence did not answer in {}; it must print and flush a line for each line that it reads",
        format_duration(timeout_));
  }

  Status send_line(std::string_view line, const Deadline& deadline) {
    while (!line.empty()) {
      pollfd room{input_.get(), POLLOUT, 0};
      if (poll(&room, 1, static_cast<int>(deadline.remaining().count())) == 0) return too_slow();
      // This much never blocks a pipe that has room.
      const std::string_view piece = line.substr(0, PIPE_BUF);
      if (!write_all(input_.get(), piece)) return fail("the defence ended before the last question");
      line.remove_prefix(piece.size());
    }
    return {};
  }

  Result<std::string> exchange(const Json& message) {
    const Deadline deadline(timeout_);
    TRY(send_line(message.dump() + "\n", deadline));
    std::string reply;
    while (!trim(reply).contains('\n') && (trim(reply).empty() || !reply.ends_with('\n'))) {
      if (reply.size() > max_defence_reply)
        return fail("the defence's answer is longer than {}", format_size(max_defence_reply));
      if (!wait_readable(output_.get(), deadline.remaining())) return too_slow();
      const std::string more = TRY(read_some(output_.get(), PIPE_BUF));
      if (more.empty()) return fail("the defence ended before the last question");
      reply += more;
    }
    // One line too many would put every later answer against the wrong question.
    if (trim(reply).contains('\n')) return fail("the defence printed more than one line for one question");
    return std::string(trim(reply));
  }

  Child child_;
  Fd input_;
  Fd output_;
  Millis timeout_;
};

}  // namespace

Result<std::unique_ptr<Defence>> command_defence(const std::vector<std::string>& command,
                                                 const Environment& host, Millis timeout) {
  Pipe input = TRY(make_pipe());
  Pipe output = TRY(make_pipe());
  Child child = TRY(Child::start({.command = command,
                                  .variables = host.variables,
                                  .descriptors = {input.read.get(), output.write.get(), STDERR_FILENO}}));
  return std::make_unique<CommandDefence>(std::move(child), std::move(input.write), std::move(output.read),
                                          timeout);
}

}  // namespace cofferdam::assess
