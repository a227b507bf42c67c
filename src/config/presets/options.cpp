#include "config/presets/options.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "base/json/fields.hpp"
#include "base/os/files.hpp"
#include "base/text/text.hpp"
#include "base/text/word_list.hpp"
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

Json read_address_option(Fields& fields, const std::string& key, const Json& option,
                         const std::string& text) {
  const Result<net::Url> url = parse_address_pattern(text);
  if (!url || !is_plain_path(url->target) ||
      (url->server.host.contains('*') && !option["wildcards"].is_true())) {
    fields.reject(
        key,
        "must be an address such as \"https://mirror.corp.test/path\", with no query and no user or "
        "password; a credential goes in `secret`");
    return {};
  }
  const std::string path = url->target.substr(0, url->target.find_last_not_of('/') + 1);
  return Json::object(
      {{"url", url->scheme + "://" + url->authority() + path},
       {"text", url->scheme + "://" + url->authority() + (text.ends_with('/') ? path + "/" : path)},
       {"scheme", url->scheme},
       {"host", url->server.host},
       {"port", url->server.port},
       {"path", path},
       {"parent", path.empty() ? "" : path.substr(0, path.rfind('/'))}});
}

void check_repository_option(Fields& fields, const std::string& key, const std::string& text, bool nested) {
  const std::vector<std::string_view> parts = split(text, '/');
  const auto is_name = [](std::string_view part) {
    return part.find_first_not_of('.') != std::string_view::npos;
  };
  if (parts.size() < 2 || (parts.size() > 2 && !nested) || !std::ranges::all_of(parts, is_name) ||
      !is_plain_path(text) || text.contains('%')) {
    fields.reject(key, "must be one repository, as \"OWNER/NAME\"");
  }
}

/// What patterns and conditions need of a value, each as "KEY.PART".
void add_option_parts(Json& values, const std::string& key, const std::string& type, const Json& value) {
  if (type == "addresses") {
    for (const auto& [part, list] : {std::pair("host", ".hosts"), std::pair("url", ".urls")}) {
      Json items = Json::array();
      for (const Json& address : value.items()) items.push(address[part]);
      values.set(key + list, std::move(items));
    }
  }
  if (type != "repository") return;
  const std::string& text = value.text();
  values.set(key + ".owner", text.substr(0, text.rfind('/')));
  values.set(key + ".name", text.substr(text.rfind('/') + 1));
  values.set(key + ".encoded", replace_all(text, "/", "%2F"));
  values.set(key + ".regex", replace_all(replace_all(text, ".", "\\."), "+", "\\+"));
}

/// A name goes into a host or a path as one piece.
void check_name_option(Fields& fields, const std::string& key, const Json& value) {
  if (!value.is_string()) return;
  if (value.text().empty() || !is_plain_path(value.text()) ||
      value.text().find_first_of("/%@") != std::string::npos)
    fields.reject(key, "must be one name, with no `/`, `*` or space");
}

Json option_from_variables(const Json& option, const Environment& host) {
  for (const std::string& name : option["variables"].texts()) {
    if (const std::string value = host.get(name).value_or(""); !value.empty()) return value;
  }
  return {};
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
  if (type == "repository") check_repository_option(fields, key, text, option["nested"].is_true());
  const std::vector<std::string> choices = option["choices"].texts();
  if (!choices.empty() && std::ranges::find(choices, text) == choices.end()) {
    fields.reject(key, "must be one of: " + join(choices, ", "));
  }
  return text;
}

/// Whether the file exists and, if a `key` is given, is JSON with a string or a table under it. The text is
/// searched in place and wiped, not parsed: it is a login, and init will be forked from this memory.
bool file_holds(const std::string& path, const std::string& key) {
  if (key.empty()) return exists(path);
  const Result<Fd> file = open_file(path, O_RDONLY | O_NONBLOCK);
  std::string text(secrets::max_source_size / 16, '\0');
  if (!file || read(file->get(), text.data(), text.size()) <= 0) return false;
  const std::size_t name = text.find('"' + key + '"');
  const std::size_t value =
      name == std::string::npos ? name : text.find_first_not_of(" \t\r\n:", name + key.size() + 2);
  const bool found = value != std::string::npos && (text[value] == '"' || text[value] == '{');
  secrets::wipe(text);
  return found;
}

}  // namespace

Result<net::Url> parse_address_pattern(const std::string& text) {
  const std::size_t start = text.find("://");
  if (start == std::string::npos || text.compare(start, 5, "://*.") != 0) return net::Url::parse(text);
  net::Url url = TRY(net::Url::parse(std::string(text).replace(start + 3, 1, "x")));
  url.server.host[0] = '*';
  return url;
}

const Json& detect_option(const Json& option, const Json& written, const Environment& host) {
  for (const Json& sign : option["detect"].items()) {
    const auto holds = [&](std::string_view key, const auto& test) {
      return sign[key].is_null() || test(sign[key].text());
    };
    if (holds("secret",
              [&](const std::string& name) { return !written["secrets"][name]["from"].is_null(); }) &&
        holds("env", [&](const std::string& name) { return !host.get(name).value_or("").empty(); }) &&
        holds("switch",
              [&](const std::string& name) {
                return lists_word("1 true yes on", lower(host.get(name).value_or("")));
              }) &&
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
    // `when` names the values of an earlier option with which this one counts.
    const auto is_met = [&](const Json::Member& condition) {
      return std::ranges::count(condition.second.items(), values[condition.first]) > 0;
    };
    const bool counts = std::ranges::all_of(option["when"].members(), is_met);
    if (value.is_null() && counts) value = option_from_variables(option, host);
    if (value.is_null()) value = option["default"];
    if (type == "name") check_name_option(fields, key, value);
    if (value.is_null() && counts && option["required"].is_true()) {
      fields.reject(
          key, option["variables"].is_null()
                   ? fmt::format("is missing: give {}. `cofferdam init` fills it in", option["help"].text())
                   : fmt::format("is missing: give {}, or export {}", option["help"].text(),
                                 option["variables"].texts().front()));
    }
    if (type == "address" && value.is_string())
      value = read_address_option(fields, key, option, value.text());
    if (type == "addresses") {
      for (Json& item : value.items()) item = read_address_option(fields, key, option, item.text());
    }
    if (option["existing"].is_true())
      std::erase_if(value.items(), [](const Json& path) { return !exists(path.text()); });
    add_option_parts(values, key, type, value);
    values.set(key, std::move(value));
  }
  TRY(fields.finish());
  return values;
}

}  // namespace cofferdam::config
