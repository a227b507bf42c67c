// Puts a held request on the user's desktop, as a notification with a button for each answer.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include "authority/approvals/question.hpp"
#include "base/os/environment.hpp"
#include "base/os/process.hpp"
#include "sandbox/plan/spec.hpp"

namespace cofferdam::run {

/// The path of `notify-send`, if there is a desktop. One that the run could write does not count.
std::optional<std::string> find_notifier(const Environment& host, const sandbox::Spec& spec);

/// Destroying it takes the notification down.
class DesktopQuestion {
 public:
  /// Nothing is a no. It is called on a thread of this object.
  using Answered = std::function<void(std::optional<authority::Scope>)>;

  /// Null if it cannot be shown.
  static std::shared_ptr<DesktopQuestion> show(const std::string& notifier,
                                               const authority::Question& question, const Environment& host,
                                               Answered answered);
  DesktopQuestion(Child child, Fd output, Answered answered);
  DesktopQuestion(const DesktopQuestion&) = delete;
  ~DesktopQuestion();

 private:
  Child child_;
  std::thread reader_;
};

}  // namespace cofferdam::run
