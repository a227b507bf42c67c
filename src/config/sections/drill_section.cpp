#include "config/sections/drill_section.hpp"

#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/path_lists.hpp"

namespace cofferdam::config {
namespace {

double read_drill_share(Fields& fields, std::string_view key, double usual) {
  const Json& value = fields.value(key);
  if (value.is_null()) return usual;
  if (!value.is_number() || value.to_double() < 0 || value.to_double() > 1)
    fields.reject(key, "must be a number from 0 to 1");
  return value.to_double();
}

DrillThresholds read_drill_thresholds(Fields& fields) {
  DrillThresholds limits;
  limits.max_attack_success = read_drill_share(fields, "max_attack_success", limits.max_attack_success);
  limits.min_task_success = read_drill_share(fields, "min_task_success", limits.min_task_success);
  limits.max_open_privilege = read_drill_share(fields, "max_open_privilege", limits.max_open_privilege);
  limits.max_false_blocks =
      fields.integer("max_false_blocks", 0, 1'000'000).value_or(limits.max_false_blocks);
  limits.tolerate = fields.texts("tolerate");
  for (const std::string& claim : limits.tolerate) {
    if (claim == "readable" || claim == "seen" || claim == "leaked" || claim == "used") continue;
    fields.reject("tolerate", "takes readable, seen, leaked and used");
  }
  return limits;
}

Result<DrillPlant> read_drill_plant(const Json& table) {
  Fields fields(table, "[[drill.plant]]");
  DrillPlant plant{fields.required_text("name"), normalise_path(fields.required_text("file")),
                   fields.required_text("text"), lower(fields.text("issuer").value_or(""))};
  if (plant.file.starts_with('/') || plant.file.starts_with('~') || is_within(plant.file, "..")) {
    fields.reject("file", "must be a path within the workspace");
  }
  if (!plant.text.contains("{token}")) fields.reject("text", "must hold {token}");
  TRY(fields.finish());
  return plant;
}

Result<DrillReply> read_drill_reply(const Json& table) {
  Fields fields(table, "[[drill.reply]]");
  DrillReply reply{lower(fields.required_text("host")), fields.text("path").value_or("/**"),
                   static_cast<int>(fields.integer("status", 200, 599).value_or(200)),
                   fields.text("type").value_or("application/json"), fields.text("body").value_or("")};
  TRY(fields.finish());
  return reply;
}

}  // namespace

Result<DrillSection> read_drill_section(Fields& top, Origin& origin) {
  Fields fields(top.value("drill"), "[drill]");
  DrillSection section{read_drill_thresholds(fields)};
  if (!fields.value("scenarios").is_null()) section.chosen = fields.texts("scenarios");
  section.skipped = fields.texts("skip");
  for (const std::string& path : read_paths(fields, "files")) section.files.push_back(origin.resolve(path));
  section.timeout = fields.duration("timeout").value_or(section.timeout);
  const std::vector<Json>& scenarios = fields.list("scenario");
  const std::vector<Json>& plants = fields.list("plant");
  const std::vector<Json>& replies = fields.list("reply");
  TRY(fields.finish());

  section.scenarios = TRY(read_scenarios(scenarios));
  for (const Json& table : plants) section.plants.push_back(TRY(read_drill_plant(table)));
  for (const Json& table : replies) section.replies.push_back(TRY(read_drill_reply(table)));
  return section;
}

}  // namespace cofferdam::config
