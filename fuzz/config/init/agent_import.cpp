// The input is Codex's config, a list of MCP servers, an agent's settings or a lock file. What is imported
// survives being written as TOML.

#include "base/json/document.hpp"
#include "config/init/import_codex.hpp"
#include "config/init/import_servers.hpp"
#include "config/init/lock_files.hpp"
#include "config/init/own_settings.hpp"
#include "config/toml_text.hpp"
#include "config/without_secrets.hpp"
#include "net/sockets.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {
namespace {

void require_writable(const config::Imported& imported) {
  require(must(parse_toml(config::toml_document(imported.document))) == imported.document,
          "the file says what was imported");
  for (const std::string& line : imported.left_out)
    require(printable(line) == line, "what was left out is printable");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const TempFolder scratch = scratch_folder();
  const std::string_view text = as_text(data, size);
  const std::string name = text.starts_with('{') ? "settings.json" : "settings.toml";
  must(write_file(scratch.path() + "/" + name, text));
  for (const std::string& origin : config::origins_in_lock_files({name}, scratch.path()))
    require(must(net::Url::parse(origin)).target == "/" && printable(origin) == origin,
            "an origin is a server and no more");
  std::ignore = config::read_own_settings(scratch.path() + "/" + name);

  const Result<Json> settings = parse_document(text);
  if (!settings) return 0;
  std::ignore = config::without_secrets(*settings);
  const Environment host{.home = scratch.path() + "/home", .directory = scratch.path() + "/project"};
  if (const auto imported = config::import_codex(*settings, host)) require_writable(*imported);
  if (config::Imported imported; config::import_servers(*settings, "mcpServers", host, imported))
    require_writable(imported);
  return 0;
}

}  // namespace cofferdam::fuzz
