#include "authority/approvals/approvals.hpp"

#include <algorithm>
#include <array>

#include "authority/approvals/user_command.hpp"
#include "authority/journal/excerpt.hpp"
#include "base/text/encoding.hpp"
#include "base/text/text.hpp"
#include "ledger/events/authority.hpp"

namespace cofferdam::authority {
namespace {

constexpr const char* nobody_deny_all = "deny-all";
constexpr const char* nobody_timeout = "timeout";
constexpr const char* nobody_closed = "end-of-run";
constexpr const char* nobody_crowded = "too-many-questions";
constexpr const char* nobody_failed = "failure";

/// What the approver's command reads.
struct PutQuestion {
  Question question;
  std::string text;

  void fields(Shape& shape) {
    question.fields(shape);
    shape.field("text", text);
  }
};

events::ApprovalAsked event_of(Question question) {
  bool abridged = false;
  if (question.type == Topic::call) {
    question.reason = mask_credentials(question.reason);
    abridged = abridge_arguments(question.arguments);
  }
  events::ApprovalAsked event{question.id, std::string(events::name_of(question.type)), encode(question)};
  if (abridged) event.question.set("abridged", true);
  return event;
}

}  // namespace

std::string_view name_of(Approver approver) {
  constexpr std::array<std::string_view, 4> names = {"deny", "allow", "person", "command"};
  return names.at(static_cast<std::size_t>(approver));
}

Result<Approver> parse_approver(std::string_view name) {
  for (const Approver approver : {Approver::deny, Approver::allow, Approver::person, Approver::command}) {
    if (name == name_of(approver)) return approver;
  }
  return bad_input("`{}` is no approver: use deny, allow, person or command", printable(name));
}

bool Answer::is_deliberate() const {
  return by != nobody_deny_all && by != nobody_timeout && by != nobody_closed && by != nobody_crowded &&
         by != nobody_failed;
}

std::string Answer::describe() const {
  if (by == nobody_deny_all) return "nobody can be asked in this run (see `approver` under [approvals])";
  if (by == nobody_timeout) return "no answer came in time";
  if (by == nobody_closed) return "the run ended";
  if (by == nobody_crowded) return "too many questions are waiting";
  if (by == nobody_failed) return "the approver could not be asked";
  return "the approver said no";
}

Approvals::Approvals(ApprovalOptions options, Variables variables, Journal& journal)
    : options_(std::move(options)), variables_(std::move(variables)), journal_(journal) {}

Answer Approvals::ask(Question question, const std::optional<Answer>& given) {
  question.id = random_hex(8);
  if (!journal_.record(event_of(question))) return {false, nobody_failed};

  Answer answer = given ? *given : consult(question);
  events::ApprovalAnswered event{question.id, answer.approved, answer.by};
  if (question.type == Topic::request && answer.approved) event.question.set("scope", encode(answer.scope));
  const Status recorded = journal_.record(event);
  if (!recorded) return {false, nobody_failed};
  return answer;
}

Answer Approvals::consult(const Question& question) {
  switch (approver()) {
    case Approver::allow:
      return {true, "approve-all"};
    case Approver::person:
      return ask_person(question);
    case Approver::command:
      return ask_command(question);
    case Approver::deny:
      break;
  }
  return {false, nobody_deny_all};
}

Answer Approvals::ask_person(const Question& question) {
  std::unique_lock lock(mutex_);
  if (waiting_.size() >= max_waiting) return {false, nobody_crowded};
  const auto entry = waiting_.insert(waiting_.end(), {question, std::nullopt});
  entry->question.expires = format_time(now() + options_.timeout);
  lock.unlock();
  journal_.tell(fmt::format("{} needs your answer within {}: in another terminal, run `cofferdam approve {}`",
                            headline(question), format_duration(options_.timeout), question.id));
  const std::shared_ptr<void> announcement = listener_ ? listener_(question) : nullptr;
  lock.lock();
  answered_.wait_for(lock, options_.timeout, [&] { return entry->answer || closing_.triggered(); });
  Answer answer =
      entry->answer.value_or(Answer{false, closing_.triggered() ? nobody_closed : nobody_timeout});
  waiting_.erase(entry);
  lock.unlock();  // Ending the announcement may wait for one who is about to answer.
  return answer;
}

Answer Approvals::ask_command(const Question& question) {
  const Json input = encode(PutQuestion{question, join(describe_question(question), "\n")});
  const Result<Captured> ran =
      run_user_command({options_.command, variables_, options_.timeout}, input.dump() + "\n", closing_);
  if (closing_.triggered()) return {false, nobody_closed};
  if (ran) return {ran->status.ok(), "command"};
  journal_.tell("the approver failed, which is a no: " + ran.error().message);
  return {false, ran.error().code == ETIMEDOUT ? nobody_timeout : nobody_failed};
}

std::vector<Question> Approvals::waiting() const {
  const std::lock_guard lock(mutex_);
  std::vector<Question> questions;
  for (const Waiting& entry : waiting_) {
    if (!entry.answer) questions.push_back(entry.question);
  }
  return questions;
}

Status Approvals::answer(std::string_view id, Answer answer) {
  const std::lock_guard lock(mutex_);
  const auto entry = std::find_if(waiting_.begin(), waiting_.end(), [&](const Waiting& candidate) {
    return !candidate.answer && candidate.question.id == id;
  });
  if (entry == waiting_.end()) {
    return bad_input("no question `{}` is waiting: it was answered, or its time ran out", printable(id, 64));
  }
  if (answer.approved && answer.scope != Scope::once &&
      std::ranges::count(entry->question.scopes, answer.scope) == 0) {
    return refuse("`{}` is no answer to this question", events::name_of(answer.scope));
  }
  entry->answer = std::move(answer);
  answered_.notify_all();
  return {};
}

void Approvals::close() {
  closing_.trigger();
  const std::lock_guard lock(mutex_);
  answered_.notify_all();
}

}  // namespace cofferdam::authority
