#include "config/sections/workspace_section.hpp"

#include "base/text/text.hpp"
#include "config/path_lists.hpp"
#include "storage/record.hpp"

namespace cofferdam::config {
namespace {

Result<snapshot::SnapshotOptions> read_snapshots_table(const Json& table) {
  snapshot::SnapshotOptions options;
  Fields fields(table, "[snapshots]");
  if (const std::optional<std::string> expire = fields.text("expire")) {
    const Result<Millis> lifetime = *expire == "never" ? Millis(0) : parse_duration(*expire);
    if (!lifetime || (*lifetime == Millis(0) && *expire != "never")) {
      fields.reject("expire", R"(must be a time such as "30d", or "never")");
    }
    options.lifetime = lifetime.value_or(options.lifetime);
  }
  options.accept = fields.texts("accept");
  options.max_import = fields.size("max_import").value_or(options.max_import);
  TRY(fields.finish());
  return options;
}

Result<memory::MemoryOptions> read_memory_table(const Json& table) {
  memory::MemoryOptions options;
  Fields fields(table, "[memory]");
  const std::optional<std::string> mode = fields.choice("mode", {"review", "taint", "off"});
  if (mode == "taint") options.mode = memory::MemoryMode::taint;
  if (mode == "off") options.mode = memory::MemoryMode::off;
  for (std::string pattern : read_patterns(fields, "files")) {
    while (pattern.ends_with('/')) pattern.pop_back();
    if (!storage::is_plain_path(pattern.starts_with("./") ? pattern.substr(2) : pattern)) {
      fields.reject("files", "takes paths below the workspace, or below the sandbox's home after `~/`");
    }
    options.files.push_back(std::move(pattern));
  }
  TRY(fields.finish());
  return options;
}

}  // namespace

Result<WorkspaceSection> read_workspace_section(Fields& top, Origin& /*origin*/) {
  Fields fields(top.value("workspace"), "[workspace]");
  const Json& snapshots = top.value("snapshots");
  const Json& memory = top.value("memory");

  WorkspaceSection section;
  const std::optional<std::string> name = fields.text("name");
  section.trusted = fields.flag("trusted").value_or(false);
  section.review = fields.flag("review").value_or(false);
  section.repository = fields.flag("repository").value_or(true);
  TRY(fields.finish());
  if (name) {
    const Result<storage::SandboxName> parsed = storage::SandboxName::parse(*name);
    if (!parsed) return bad_value(fields.value("name"), "{}", parsed.error().message);
    section.name = *parsed;
  }
  section.snapshots = TRY(read_snapshots_table(snapshots));
  section.memory = TRY(read_memory_table(memory));
  return section;
}

}  // namespace cofferdam::config
