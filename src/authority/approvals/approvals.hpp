// Getting a yes or a no from outside the sandbox. docs/reference/approvals.md describes the approvers.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "authority/approvals/question.hpp"
#include "authority/journal/journal.hpp"
#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/os/environment.hpp"
#include "base/os/interrupt.hpp"

namespace cofferdam::authority {

enum class Approver : std::uint8_t {
  deny,     ///< Every answer is no.
  allow,    ///< Every answer is yes.
  person,   ///< The question waits for `Approvals::answer`.
  command,  ///< A program reads the question on standard input; exit status 0 is a yes.
};
/// From "deny", "allow", "person" or "command".
Result<Approver> parse_approver(std::string_view name);
std::string_view name_of(Approver approver);

struct ApprovalOptions {
  std::optional<Approver> approver;  ///< If absent: a person where there is one, and otherwise `deny`.
  std::vector<std::string> tools;    ///< Globs. What concerns only these tools is approved unasked.
  std::vector<std::string> command;
  Millis timeout = std::chrono::minutes(5);
};

struct Answer {
  bool approved = false;
  std::string by;             ///< Who said so, or why nobody did: "timeout", "deny-all".
  Scope scope = Scope::once;  ///< Of a yes to a request.

  /// Whether an approver gave it, as opposed to nobody's having answered.
  [[nodiscard]] bool is_deliberate() const;
  /// For a no: "no answer came in time".
  [[nodiscard]] std::string describe() const;
};

/// Thread-safe.
class Approvals {
 public:
  /// Further questions are refused at once.
  static constexpr std::size_t max_waiting = 32;

  /// `variables` are the environment of the approver's command.
  Approvals(ApprovalOptions options, Variables variables, Journal& journal);

  [[nodiscard]] const ApprovalOptions& options() const { return options_; }
  [[nodiscard]] Approver approver() const { return options_.approver.value_or(Approver::deny); }

  /// Records the question, waits for the approver and records the answer. `given` is an answer that is known
  /// already. No answer in time is a no, and so is a yes that could not be recorded.
  Answer ask(Question question, const std::optional<Answer>& given = {});
  /// The questions that wait for a person, oldest first, each with its `id` and `expires`.
  [[nodiscard]] std::vector<Question> waiting() const;
  /// An unknown id is bad input.
  Status answer(std::string_view id, Answer answer);
  /// `listener` is called, with no lock held, as each question starts to wait for a person. What it returns
  /// is kept until the question is over. Set it before anything is asked.
  void on_waiting(std::function<std::shared_ptr<void>(const Question&)> listener) {
    listener_ = std::move(listener);
  }
  /// Says no to all that waits, now and later.
  void close();

 private:
  struct Waiting {
    Question question;
    std::optional<Answer> answer;
  };

  Answer consult(const Question& question);
  Answer ask_person(const Question& question);
  Answer ask_command(const Question& question);

  const ApprovalOptions options_;
  const Variables variables_;
  Journal& journal_;
  std::function<std::shared_ptr<void>(const Question&)> listener_;
  mutable std::mutex mutex_;
  std::condition_variable answered_;
  std::list<Waiting> waiting_;
  Interrupt closing_;
};

}  // namespace cofferdam::authority
