#include "image/search.hpp"

#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>
#include <algorithm>
#include <csignal>
#include "base/ipc/messages.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "image/layers/view.hpp"
#include "secrets/detect/rules.hpp"

namespace cofferdam::image {
namespace {

struct PlacedFinding : secrets::Finding {
  void fields(Shape& shape) {
    Finding::fields(shape);
    shape.field("path", path);
  }
};

Result<Searched> search_here(const std::vector<std::string>& layers, std::size_t first, Searched total,
                             const secrets::ScanOptions& options) {
  std::erase_if(total.findings, [&](const secrets::Finding& finding) {
    const std::optional<std::string> shown = locate_in_layers(layers, finding.path);
    return !shown || std::any_of(layers.begin() + static_cast<std::ptrdiff_t>(first), layers.end(),
                                 [&](const std::string& layer) { return is_within(*shown, layer); });
  });
  secrets::ScanResult sum{.files = total.files, .cached = total.cached, .skipped = total.skipped};
  for (std::size_t at = first; at < layers.size(); ++at) {
    secrets::ScanResult result = TRY(secrets::scan(layers[at], options));
    for (secrets::Finding& finding : std::exchange(result.findings, {})) {
      const std::string source = std::exchange(finding.path, "/" + relative_path(finding.path, layers[at]));
      if (at + 1 == layers.size() || locate_in_layers(layers, finding.path) == source)
        total.findings.push_back(std::move(finding));
    }
    sum.add(std::move(result));
  }
  return Searched{std::move(total.findings), sum.files, sum.cached, sum.skipped};
}

}  // namespace

void Searched::fields(Shape& shape) {
  std::vector<PlacedFinding> placed;
  placed.reserve(findings.size());
  for (const secrets::Finding& finding : findings) placed.push_back({finding});
  shape.field("findings", placed);
  findings.assign(placed.begin(), placed.end());
  shape.field("files", files);
  shape.field("cached", cached);
  shape.field("opaque", skipped.opaque);
  shape.field("too_large", skipped.too_large);
  shape.field("unreadable", skipped.unreadable);
}

Result<Searched> search_layers(const std::vector<std::string>& layers, std::size_t first,
                               const Searched& below, Owner& owner, const secrets::ScanOptions& options) {
  // Root inside reads every file, so the search is made by a fork that is root there too.
  const int users = TRY(owner.user_namespace());
  auto [ours, theirs] = TRY(Channel::make_pair());
  const pid_t pid = fork();
  if (pid < 0) return fail_errno("cannot start the search of the image");
  if (pid == 0) {
    try {
      const bool entered = setns(users, CLONE_NEWUSER) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
      (void)answer(theirs, entered ? search_here(layers, first, below, options)
                                   : fail_errno("cannot join the image's users"));
    } catch (...) {
      _exit(1);  // Unwinding would run the supervisor's code in this process.
    }
    _exit(0);
  }
  const Child searcher = TRY(Child::adopt(pid));
  theirs = Channel();
  auto searched = take_answer<Searched>(ours);
  if (!searched) return Failure(searched.error().within("searching the image for credentials"));
  return std::move(searched->body);
}

Result<Searched> search_image(const Catalog& catalog, const Image& image,
                              const std::vector<std::string>& layers, Owner& owner,
                              const secrets::ScanOptions& options) {
  const std::string terms =
      fmt::format("{} {} {}", version(), secrets::rules::revision, options.max_file_size);
  const std::string path =
      fmt::format("{}/search-{}.json", catalog.folder_of(image.id), sha256_hex(terms).substr(0, 12));
  const auto remembered = [&]() -> Result<Searched> {
    Searched searched = TRY(decode<Searched>(TRY(parse_json(TRY(read_file(path)))), message_coding));
    searched.cached = searched.files;
    return searched;
  };
  if (Result<Searched> searched = remembered()) return searched;
  const Fd turn = TRY(lock_file(catalog.folder_of(image.id) + "/searching"));
  if (Result<Searched> searched = remembered()) return searched;
  // The scan's own cache stays in use, for the layers that images share.
  Searched searched = TRY(search_layers(layers, 0, {}, owner, options));
  TRY(write_file(path, encode(searched, message_coding).dump()));
  return searched;
}

}  // namespace cofferdam::image
