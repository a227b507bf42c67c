#include "config/init/lock_files.hpp"

#include <sys/stat.h>
#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "net/sockets.hpp"

namespace cofferdam::config {
namespace {

constexpr std::size_t max_lock_file = std::size_t{256} << 20;
constexpr std::size_t max_lock_origins = 100;

/// Lock files also hold links to home pages and sponsors.
bool leads_to_package(std::string_view address) {
  for (const char* ending :
       {".tgz", ".whl", ".tar.gz", ".zip", ".conda", ".tar.bz2", "/simple", "/simple/"}) {
    if (address.ends_with(ending)) return true;
  }
  return false;
}

}  // namespace

std::set<std::string> origins_in_lock_files(const std::vector<std::string>& names,
                                            const std::string& folder) {
  std::set<std::string> origins;
  for (const std::string& name : names) {
    const std::string path = join_path(folder, name);
    if (const auto status = status_of(path); !status || !S_ISREG(status->st_mode)) continue;
    const std::string text = read_text(path, max_lock_file).value_or("");
    for (std::size_t at = text.find("http"); at != std::string::npos && origins.size() < max_lock_origins;) {
      const std::size_t end = text.find_first_of("\"'#?, \t\r\n}", at);
      const std::string_view address = std::string_view(text).substr(at, end - at);
      if (leads_to_package(address)) {
        if (const auto url = net::Url::parse(address)) origins.insert(url->scheme + "://" + url->authority());
      }
      at = text.find("http", end);
    }
  }
  return origins;
}

}  // namespace cofferdam::config
