#include "config/suggest/amend.hpp"

#include <sys/stat.h>
#include <unistd.h>
#include <algorithm>
#include "base/json/document.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/toml_text.hpp"
#include "config/trust/trust.hpp"

namespace cofferdam::config {
namespace {

constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

Result<Json> parse_config_text(std::string_view text) {
  if (text.contains('\0')) return bad_input("it is not in UTF-8; save it so, and try again");
  return parse_document(text.substr(text.starts_with(utf8_mark) ? utf8_mark.size() : 0));
}

/// TOML has many ways to write one thing, so each edit is tried in every place where it could belong, and the
/// parser says which is right.
class TomlEditor {
 public:
  TomlEditor(std::string_view text, Json document)
      : text_(text), document_(std::move(document)), newline_(text.contains("\r\n") ? "\r\n" : "\n") {}

  [[nodiscard]] const std::string& text() const { return text_; }

  bool add_route(const Json& route, Json wanted) {
    wanted_ = std::move(wanted);
    return append(toml_table("[[route]]", route)) || add_to_list(document_["route"], toml_value(route));
  }

  bool add_port(std::uint16_t port, Json wanted) {
    wanted_ = std::move(wanted);
    const Json& network = document_["network"];
    if (network["publish"].is_array()) return add_to_list(network["publish"], std::to_string(port));
    const std::string setting = fmt::format("publish = [{}]", port);
    if (append("[network]\n" + setting + "\n")) return true;
    const std::size_t line = start_of(network.line());
    const std::size_t inside = text_.find('{', line) + 1;
    return insert(std::min(text_.find_first_of("\r\n", line), text_.size()), "\n" + setting) ||
           insert(line, "network." + setting + "\n") || insert(inside, " " + setting + ",") ||
           insert(inside, setting);
  }

 private:
  [[nodiscard]] std::size_t start_of(std::uint32_t line) const {
    std::size_t at = text_.starts_with(utf8_mark) ? utf8_mark.size() : 0;
    for (; line > 1; --line) at = text_.find('\n', at) + 1;
    return at;
  }

  bool insert(std::size_t at, const std::string& piece) {
    std::string edited = text_;
    edited.insert(at, replace_all(piece, "\n", newline_));
    Result<Json> read = parse_config_text(edited);
    if (!read || *read != wanted_) return false;
    text_ = std::move(edited);
    document_ = *std::move(read);
    return true;
  }

  bool append(const std::string& table) {
    return insert(text_.size(), (text_.empty() ? "" : text_.ends_with('\n') ? "\n" : "\n\n") + table);
  }

  bool add_to_list(const Json& list, const std::string& item) {
    constexpr int most_brackets = 256;
    std::size_t at = start_of(list.items().empty() ? list.line() : list.items().back().line());
    for (int tried = 0; tried < most_brackets && (at = text_.find(']', at)) != std::string::npos;
         ++tried, ++at) {
      const bool starts_line = at > 0 && text_[at - 1] == '\n';
      if ((starts_line && insert(at, "  " + item + ",\n")) || insert(at, ", " + item) || insert(at, item))
        return true;
    }
    return false;
  }

  std::string text_;
  Json document_;
  Json wanted_;
  std::string newline_;
};

/// Adds `item` to the list `key` of `table`. False if it is there already.
bool add_if_missing(Json& table, std::string_view key, const Json& item) {
  Json list = table[key];
  if (std::ranges::find(list.items(), item) != list.items().end()) return false;
  table.set(key, list.push(item));
  return true;
}

}  // namespace

Result<std::string> amended_text(std::string_view text, const Amendment& amendment) {
  Json wanted = TRY(parse_config_text(text));
  const auto is_list = [](const Json& value) { return value.is_null() || value.is_array(); };
  if (!wanted.is_object() || !is_list(wanted["route"]) || !is_list(wanted["network"]["publish"]) ||
      (!wanted["network"].is_null() && !wanted["network"].is_object()))
    return bad_input("`route` and `publish` must be lists, and [network] a table");
  const std::string_view mark = text.substr(0, text.starts_with(utf8_mark) ? utf8_mark.size() : 0);
  const bool is_json = trim(text.substr(mark.size())).starts_with('{');
  TomlEditor editor(text, wanted);
  bool changed = false;
  const auto by_hand = [] { return fail("no place was found for it; add it by hand"); };
  for (const Json& route : amendment.routes.items()) {
    if (!add_if_missing(wanted, "route", route)) continue;
    changed = true;
    if (!is_json && !editor.add_route(route, wanted)) return by_hand();
  }
  for (const std::uint16_t port : amendment.ports) {
    Json network = wanted["network"];
    if (!add_if_missing(network, "publish", port)) continue;
    changed = true;
    wanted.set("network", network);
    if (!is_json && !editor.add_port(port, wanted)) return by_hand();
  }
  return is_json && changed ? fmt::format("{}{}\n", mark, wanted.pretty()) : editor.text();
}

Status ConfigFile::amend(const Amendment& amendment, Step step) {
  const auto in_file = [&]<class T>(Result<T> result) -> Result<T> {
    return result ? std::move(result) : Failure(result.error().in_file(printable(path_)));
  };
  const auto read = [&](std::string_view text) -> Result<Config> {
    Config config = TRY(read_config(TRY(parse_config_text(text)), parent_path(path_), host_));
    config.path = path_;
    return config;
  };
  const Fd turn = TRY(lock_file(TRY(host_.state_folder("")) + "/amend.lock"));
  const std::string file = TRY(real_path(path_));
  struct stat status{};
  if (stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode))
    return bad_input("{} is no file", printable(path_));
  if (access(file.c_str(), W_OK) != 0) return fail_errno("cannot change {}", printable(path_));
  const std::string text = TRY(read_file(file, max_document_size));
  const Config present = TRY(in_file(read(text)));
  const bool is_trusted = TRY(review_trust(present, host_)).usable();
  if (!is_trusted && present.written != written_) {
    return refuse("{} has changed since the run started; review it with `cofferdam trust`, and try again",
                  printable(path_));
  }
  const std::string amended = TRY(in_file(amended_text(text, amendment)));
  const Config next = TRY(in_file(read(amended)));
  if (step == Step::check || amended == text) return {};
  if (read_file(file, max_document_size) != text)
    return refuse("{} is being edited; try again", printable(path_));
  TRY(write_file(file, amended, status.st_mode & 0777));
  chmod(file.c_str(), status.st_mode & 0777);  // The umask may have taken some.
  written_ = next.written;
  const Status renewed = is_trusted ? grant_trust(next, host_) : Status();
  if (renewed) return {};
  return fail("{} has it now, but needs `cofferdam trust` again: {}", printable(path_),
              renewed.error().message);
}

}  // namespace cofferdam::config
