#include "base/files.hpp"
#include "config/workspace_section.hpp"
#include "run/parts.hpp"

namespace cofferdam::run {
namespace {

class WorkspacePart final : public Part {
 public:
  explicit WorkspacePart(Context& context) : context_(context) {}

  Status plan(sandbox::Spec& spec) override {
    using sandbox::MountKind;
    using sandbox::Purpose;
    const Request& request = context_.request();
    if (request.name.empty()) {
      spec.mounts.push_back({MountKind::empty, Purpose::home, spec.home});
    } else {
      const workspace::Account account{context_.host().state, request.owner};
      const std::string home = account.folder("sandboxes") + "/" +
                               TRY(workspace::SandboxName::parse(request.name)).text() + "/home";
      TRY(make_folders(home));
      spec.mounts.push_back({MountKind::writable, Purpose::home, spec.home, TRY(real_path(home))});
    }
    if (!request.directory.empty()) {
      spec.mounts.push_back({MountKind::writable, Purpose::workspace, request.directory, request.directory});
    }
    return {};
  }

  Status begin() override {
    if (context_.request().directory.empty() || context_.config().workspace->trusted) return {};
    return context_.record("taint", Json::object({{"source", "workspace"}}));
  }

 private:
  Context& context_;
};

}  // namespace

std::unique_ptr<Part> make_workspace_part(Context& context) {
  return std::make_unique<WorkspacePart>(context);
}

}  // namespace cofferdam::run
