#include <optional>

#include "run/machine/cache_layers.hpp"
#include "run/machine/system_copy.hpp"
#include "run/parts/parts.hpp"

namespace cofferdam::run {
namespace {

class MachinePart final : public Part {
 public:
  explicit MachinePart(Context& context) : context_(context) {}

  Status plan(sandbox::Spec& spec) override {
    system_.emplace(TRY(SystemCopy::current(context_.host())));
    if (!spec.image) spec.etc = system_->etc();
    spec.mounts.push_back(
        {sandbox::MountKind::read_only, sandbox::Purpose::system, "/sys/devices", system_->devices()});
    for (sandbox::Mount& mount : spec.mounts) {
      if (!sandbox::is_cache(mount)) continue;
      if (!layers_) layers_.emplace(TRY(CacheLayers::take(context_.host(), context_.request().project)));
      TRY(layers_->lay_over(mount));
    }
    return {};
  }

  Status finish(Ending& /*ending*/) override { return layers_ ? layers_->release() : Status(); }

 private:
  Context& context_;
  std::optional<SystemCopy> system_;
  std::optional<CacheLayers> layers_;
};

}  // namespace

std::unique_ptr<Part> make_machine_part(Context& context) {
  return std::make_unique<MachinePart>(context);
}

}  // namespace cofferdam::run
