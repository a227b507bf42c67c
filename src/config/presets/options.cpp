#include "config/presets/options.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/json/fields.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "net/sockets.hpp"
#include "secrets/sources/credential.hpp"

namespace cofferdam::config {
namespace {

/// Options are pasted into patterns and settings files, where anything else could widen or break them.
bool is_plain_path(std::string_view text) {
  return std::ranges::all_of(text, [](char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           std::string_view("-._~/+@%:").contains(byte);
  });
}

Json read_address_option(Fields& fields, const std::string& key, const std::string& text) {
  const Result<net::Url> url = net::Url::parse(text);
  if (!url || !is_plain_path(url->target) || url->server.host.contains('*')) {
    fields.reject(
        key,
        "must be an address such as \"https://mirror.corp.test/path\", with no query and no user or "
        "password; a credential goes in `secret`");
    return {};
  }
  const std::string path = url->target.substr(0, url->target.find_last_not_of('/') + 1);
  return Json::object({{"url", url->scheme + "://" + url->authority() + path},
                       {"scheme", url->scheme},
                       {"host", url->server.host},
                       {"port", url->server.port},
                       {"path", path},
                       {"parent", path.empty() ? "" : path.substr(0, path.rfind('/'))}});
}

void check_repository_option(Fields& fields, const std::string& key, const std::string& text) {
  const std::vector<std::string_view> parts = split(text, '/');
  const auto is_name = [](std::string_view part) {
    return part.find_first_not_of('.') != std::string_view::npos;
  };
  if (parts.size() != 2 || !std::ranges::all_of(parts, is_name) || !is_plain_path(text) ||
      text.contains('%')) {
    fields.reject(key, "must be one repository, as \"OWNER/NAME\"");
  }
}

/// JSON null if the user did not give it.
Json read_given_option(Fields& fields, const std::string& key, const Json& option) {
  const Json& value = fields.value(key);
  const std::string& type = option["type"].text();
  if (value.is_null()) return {};
  if (type == "flag") return fields.flag(key).value_or(false);
  if (type == "texts" || type == "addresses")
    return value.is_string() ? std::vector{value.text()} : fields.texts(key);
  const std::string text = fields.text(key).value_or("");
  if (type == "repository") check_repository_option(fields, key, text);
  const std::vector<std::string> choices = option["choices"].texts();
  if (!choices.empty() && std::ranges::find(choices, text) == choices.end()) {
    fields.reject(key, "must be one of: " + join(choices, ", "));
  }
  return text;
}

/// Whether the file exists and, if a `key` is given, is JSON with a string under it. The text is searched in
/// place and wiped, not parsed: it is a login, and init will be forked from this memory.
bool file_holds(const std::string& path, const std::string& key) {
  if (key.empty()) return exists(path);
  const Result<Fd> file = open_file(path, O_RDONLY | O_NONBLOCK);
  std::string text(secrets::max_source_size / 16, '\0');
  if (!file || read(file->get(), text.data(), text.size()) <= 0) return false;
  const std::size_t name = text.find('"' + key + '"');
  const std::size_t value =
      name == std::string::npos ? name : text.find_first_not_of(" \t\r\n:", name + key.size() + 2);
  const bool found = value != std::string::npos && text[value] == '"';
  secrets::wipe(text);
  return found;
}

}  // namespace

const Json& detect_option(const Json& option, const Json& written, const Environment& host) {
  for (const Json& sign : option["detect"].items()) {
    const auto holds = [&](std::string_view key, const auto& test) {
      return sign[key].is_null() || test(sign[key].text());
    };
    if (holds("secret",
              [&](const std::string& name) { return !written["secrets"][name]["from"].is_null(); }) &&
        holds("env", [&](const std::string& name) { return !host.get(name).value_or("").empty(); }) &&
        holds("program", [&](const std::string& name) { return host.find_program(name).has_value(); }) &&
        holds("file", [&](const std::string& path) {
          return file_holds(host.resolve(path, "/"), sign["holds"].text());
        })) {
      return sign["value"];
    }
  }
  return option["detect"]["value"];
}

Result<Json> read_preset_options(const std::string& preset, const Json& options, const Json& given,
                                 const Json& written, const Environment& host) {
  Fields fields(given, fmt::format("[preset.{}]", preset));
  Json values = Json::object();
  for (const auto& [key, option] : options.members()) {
    const std::string& type = option["type"].text();
    Json value = read_given_option(fields, key, option);
    if (value.is_null()) value = detect_option(option, written, host);
    if (value.is_null()) value = option["default"];
    if (value.is_null() && option["required"].is_true()) {
      fields.reject(key,
                    fmt::format("is missing: give {}. `cofferdam init` fills it in", option["help"].text()));
    }
    if (type == "address" && value.is_string()) value = read_address_option(fields, key, value.text());
    if (type == "addresses") {
      for (Json& item : value.items()) item = read_address_option(fields, key, item.text());
    }
    if (option["existing"].is_true())
      std::erase_if(value.items(), [](const Json& path) { return !exists(path.text()); });
    values.set(key, std::move(value));
  }
  TRY(fields.finish());
  return values;
}

}  // namespace cofferdam::config
