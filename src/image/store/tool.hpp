// Runs skopeo and buildah, which know registries, formats and Dockerfiles.
#pragma once

#include <functional>
#include <string>
#include <vector>
#include "base/os/process.hpp"
#include "image/store/store.hpp"

namespace cofferdam::image {

/// Its path. If it is missing, the error names its package, which has its name.
Result<std::string> find_tool(const Environment& host, std::string_view name, std::string_view needed_for);

struct ToolRun {
  ProcessOptions process;  ///< Its standard streams are filled in.
  Progress progress;
  int watched = -1;  ///< While it runs, `on_watched` is called whenever this is readable.
  std::function<Status()> on_watched;
};

struct ToolEnd {
  bool ok = false;
  std::string complaint;  ///< The last thing that it said, without its decoration. Not yet printable.
};

Result<ToolEnd> run_tool(ToolRun run);

/// A failure of skopeo's is bad input. `scratch` is a folder for its temporary files.
Status run_skopeo(const Environment& host, const std::string& scratch, std::vector<std::string> words,
                  const Progress& progress);

}  // namespace cofferdam::image
