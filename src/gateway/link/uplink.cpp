#include "gateway/link/uplink.hpp"

#include <unistd.h>

namespace cofferdam::gateway {
namespace {

/// What `parse_json` takes from a text of any size.
constexpr std::size_t max_values_in_request = 1'000'000;

std::size_t count_values(const Json& value) {
  std::size_t count = 1;
  for (const Json& item : value.items()) count += count_values(item);
  for (const Json::Member& member : value.members()) count += count_values(member.second);
  return count;
}

class SupervisedServer final : public ServerProcess {
 public:
  SupervisedServer(Uplink& uplink, std::uint64_t start) : uplink_(uplink), start_(start) {}
  ~SupervisedServer() override { (void)uplink_.ask(protocol::EndServer{{start_}}); }

  std::string describe_end() override {
    return uplink_.ask(protocol::DescribeEnd{{start_}}).value_or("closed its output");
  }

 private:
  Uplink& uplink_;
  const std::uint64_t start_;
};

}  // namespace

void abandon_gateway() {
  _exit(1);
}

std::shared_ptr<const Uplink::Standing> Uplink::standing() {
  const std::lock_guard lock(standing_mutex_);
  // Read before asking, so that a change during the answer leads to another question.
  const std::uint64_t changes = changes_->value();
  if (std::exchange(changes_seen_, changes) == changes && standing_) return standing_;

  Standing now{or_abandon(ask(protocol::GetStanding{standing_ ? standing_->version : 0}))};
  if (const auto documents = std::exchange(now.policies, std::nullopt)) {
    for (const Json& document : *documents) now.judges.push_back(or_abandon(policy::Policy::parse(document)));
  } else if (standing_) {
    now.judges = standing_->judges;
  }
  return standing_ = std::make_shared<const Standing>(std::move(now));
}

ServerStarter Uplink::starter(std::size_t server) {
  return [this, server](int input, int output) -> Result<std::unique_ptr<ServerProcess>> {
    return std::make_unique<SupervisedServer>(*this,
                                              TRY(ask(protocol::StartServer{{server}}, {input, output})));
  };
}

Result<Message> Uplink::exchange(const Json& request, const std::vector<int>& descriptors) {
  if (count_values(request) > max_values_in_request)
    return bad_input("it holds more than {} JSON values", max_values_in_request);
  Channel line = take_line();
  const Status sent = line.send(request, descriptors);
  Result<Message> reply = sent ? line.receive_reply() : Failure(sent.error());
  return_line(std::move(line));
  return reply;
}

void Uplink::queue_text(const std::string& note_text) {
  std::unique_lock lock(queueing_);
  while (!queue_->push(note_text)) {
    if (note_text.size() + sizeof(std::size_t) > NoteQueue::capacity) abandon_gateway();
    // The supervisor empties the queue before it answers anything.
    lock.unlock();
    or_abandon(ask(protocol::HasPins{{0}}));
    lock.lock();
  }
  if (queue_->finds_reader_asleep()) note(protocol::Queued());
}

Channel Uplink::take_line() {
  std::unique_lock lock(lines_mutex_);
  line_returned_.wait(lock, [this] { return !idle_lines_.empty() || lines_ < protocol::max_lines; });
  if (!idle_lines_.empty()) {
    Channel line = std::move(idle_lines_.back());
    idle_lines_.pop_back();
    return line;
  }
  ++lines_;
  lock.unlock();
  std::pair<Channel, Channel> ends = or_abandon(Channel::make_pair());
  note(protocol::NewLine(), {ends.second.fd()});
  return std::move(ends.first);
}

void Uplink::return_line(Channel line) {
  const std::lock_guard lock(lines_mutex_);
  idle_lines_.push_back(std::move(line));
  line_returned_.notify_one();
}

}  // namespace cofferdam::gateway
