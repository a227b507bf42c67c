#include "fleet/execution_fields.hpp"

#include "base/text/text.hpp"

namespace cofferdam::fleet {

Execution read_execution(Fields& fields) {
  Execution execution;
  if (fields.value("command").is_string()) {
    fields.reject("command", R"(must be a list of words; for a shell line, write ["sh", "-c", "..."])");
  }
  execution.words = fields.texts("command");
  if (execution.words.empty() || execution.words.front().empty()) {
    fields.reject("command", R"(must name a program, as in ["echo", "hello"])");
  }
  for (const std::string& word : execution.words) {
    if (word.contains('\0')) fields.reject("command", "cannot hold a NUL character");
  }
  for (const auto& [name, value] : fields.entries("env")) {
    const bool sound_name = !name.empty() && !name.contains('=') && !name.contains('\0');
    if (!sound_name || !value.is_string() || value.text().contains('\0')) {
      fields.reject("env", fmt::format("must map names to strings, but `{}` does not", printable(name, 60)));
    }
    execution.variables[name] = value.text();
  }
  execution.input = fields.text("stdin").value_or("");
  execution.timeout = fields.duration("timeout");
  return execution;
}

}  // namespace cofferdam::fleet
