// Says when Claude Code gets managed settings from its organisation, which it prefers to the file with our
// hook.
#include <atomic>
#include "config/sections/tools_section.hpp"
#include "ledger/events/network.hpp"
#include "ledger/store/ledger.hpp"
#include "run/parts/parts.hpp"

namespace cofferdam::run {
namespace {

constexpr const char* displaced_hook_warning =
    "your organisation sent Claude Code managed settings. They take the place of Cofferdam's hook, unless "
    "they are "
    "empty or set managedSourcesBehavior to \"merge\": the policy then does not judge its built-in tools. "
    "The "
    "sandbox and its routes still hold";

class ManagedSettingsWatch final : public Part {
 public:
  explicit ManagedSettingsWatch(Context& context) : context_(context) {}

  void observe(const ledger::Event& event) override {
    if (!context_.config().tools->claude_code_hook) return;
    const auto request = event.as<events::Request>();
    // With no settings the answer is 204 or 404, and with those that Claude Code has cached, 304.
    if (!request || !request->path.ends_with("/api/claude_code/settings") ||
        (request->status != 200 && request->status != 304))
      return;
    if (!seen_.exchange(true)) context_.tell(displaced_hook_warning);
  }

  Status finish(Ending& ending) override {
    if (seen_)
      ending.summary.emplace_back(
          "your organisation's managed settings may have displaced the hook in this run");
    return {};
  }

 private:
  Context& context_;
  std::atomic<bool> seen_ = false;
};

}  // namespace

std::unique_ptr<Part> make_managed_settings_part(Context& context) {
  return std::make_unique<ManagedSettingsWatch>(context);
}

}  // namespace cofferdam::run
