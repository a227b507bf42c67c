#include "fleet/files.hpp"

#include "base/ipc/messages.hpp"

namespace cofferdam::fleet {
namespace {

using sandbox::protocol::Transfer;

constexpr Millis transfer_time_limit = std::chrono::hours(1);

/// The words are what the ledger shows of it.
Execution execution_of(const Transfer& order) {
  static constexpr std::string_view names[] = {"read-file", "write-file", "describe-file", "read-archive",
                                               "write-archive"};
  return {.words = {std::string(names[static_cast<std::size_t>(order.direction)]), order.path},
          .timeout = transfer_time_limit,
          .transfer = order};
}

Status outcome_of(const Completion& end) {
  if (end.exit_code == 0) return {};
  if (end.bad_archive) return bad_input("{}", end.stopped);
  const std::string cause = end.stopped.empty() ? "the transfer was killed from inside" : end.stopped;
  return Failure(
      Error{"the sandbox could not do that: " + cause, Fault::refused, end.no_such_file ? ENOENT : 0});
}

Status drop_output(std::string_view /*stream*/, std::string_view /*bytes*/) {
  return {};
}

}  // namespace

Status upload(Holder& holder, const Transfer& order, const ByteSource& source) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  const auto command = TRY(holder.spawn(execution_of(order), theirs.fd()));
  theirs = Channel();
  // If a write fails, the other side has given up, and says why below.
  Result<std::string> bytes;
  while ((bytes = source()) && !bytes->empty() && sandbox::protocol::post_pieces(ours, *bytes)) {
  }
  if (bytes && bytes->empty()) (void)post(ours, sandbox::protocol::End());
  ours = Channel();
  // Also after a failure, so that the guest has removed its draft.
  const auto end = command->follow(drop_output);
  TRY(bytes);
  return outcome_of(TRY(end));
}

Status download(Holder& holder, const Transfer& order, const ByteSink& sink, int caller) {
  const auto pass_on = [&](std::string_view /*stream*/, std::string_view bytes) { return sink(bytes); };
  return outcome_of(TRY(holder.execute(execution_of(order), pass_on, caller)));
}

Result<sandbox::protocol::Member> describe_file(Holder& holder, const std::string& path,
                                                const std::string& user) {
  auto [ours, theirs] = TRY(Channel::make_pair());
  ours.limit_messages(sandbox::protocol::max_content_item);
  const auto command = TRY(holder.spawn(
      execution_of({.direction = sandbox::protocol::Direction::describe, .path = path, .user = user}),
      theirs.fd()));
  theirs = Channel();
  TRY(outcome_of(TRY(command->follow(drop_output))));
  return TRY(take<sandbox::protocol::Member>(ours, Millis(1000))).body;
}

}  // namespace cofferdam::fleet
