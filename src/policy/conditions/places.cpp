#include "policy/conditions/places.hpp"

#include <algorithm>
#include <cctype>

#include "base/json/fields.hpp"
#include "base/text/text.hpp"
#include "policy/conditions/operands.hpp"

namespace cofferdam::policy {
namespace {

/// Stands for a URL that is written with no scheme.
constexpr std::string_view no_scheme = "none";
constexpr std::string_view host_label = "[A-Za-z0-9_-]+";
/// Clients drop or rewrite controls, spaces and backslashes, each in its own way.
constexpr std::string_view url_unsafe = R"(\0-\x20\x7f\\)";
/// A name, or four decimal numbers. "127.1", "0x7f.1" and "2130706433" are neither.
constexpr std::string_view plain_host =
    R"((([A-Za-z0-9_-]+\.)*[A-Za-z][A-Za-z0-9_-]*|((0|[1-9][0-9]{0,2})\.){3}(0|[1-9][0-9]{0,2})))";
constexpr std::string_view any_scheme = "[A-Za-z][A-Za-z0-9+.-]*://";
constexpr std::string_view any_port = "(:[1-9][0-9]{0,4})?";
/// Before any query: a `.` or `..` segment, however a server may take its dots and separators.
constexpr std::string_view url_dot_segment =
    R"((?is)[^?#]*(/|%(25)?(2f|5c))(\.|%(25)?2e){1,2}(([/;?#]|%(25)?(2f|5c|3b|00)).*)?)";
/// The same in a file's path, for `..` alone.
constexpr std::string_view path_climb = R"((?is)(.*([/\\]|%2f|%5c))?(\.|%2e){2}(([/\\;?#]|%2f|%5c).*)?)";

std::string either_case(std::string_view text) {
  std::string regex;
  for (const char character : lower(text)) {
    const bool is_letter = character >= 'a' && character <= 'z';
    regex += is_letter ? std::string{'[', character, static_cast<char>(character - 'a' + 'A'), ']'}
                       : escape_regex({&character, 1});
  }
  return regex;
}

bool is_made_of(std::string_view text, std::string_view marks) {
  return !text.empty() && std::ranges::all_of(text, [&](char character) {
    return std::isalnum(static_cast<unsigned char>(character)) != 0 || marks.contains(character);
  });
}

/// One string or a list of them.
Result<std::vector<std::string>> url_texts(const Json& value, std::string_view key) {
  if (value.is_null()) return std::vector<std::string>();
  if (value.is_string()) return std::vector{value.text()};
  if (value.items().empty() || value.texts().size() != value.items().size() ||
      !std::ranges::all_of(value.items(), &Json::is_string)) {
    return bad_value(value, "`{}` must be a string, or a list of at least one", key);
  }
  return value.texts();
}

class UrlReader {
 public:
  UrlReader(const Json& written, PatternCompiler& patterns) : written_(written), patterns_(patterns) {}

  Status read() {
    TRY(expect_type(written_, Json::Type::object, "url", "a table with a `host`"));
    Fields fields(written_, "`url`");
    schemes_ = TRY(url_texts(fields.value("scheme"), "scheme"));
    hosts_ = TRY(url_texts(fields.value("host"), "host"));
    paths_ = TRY(url_texts(fields.value("path"), "path"));
    port_ = fields.integer("port", 1, 65535);
    takes_query_ = fields.flag("query").value_or(true);
    TRY(fields.finish());
    if (hosts_.empty()) return bad_value(written_, "`url` needs a `host`; write \"*\" for any");
    for (const std::string& scheme : schemes_) {
      if (!is_made_of(scheme, "+.-"))
        return bad_value(written_["scheme"], "`{}` is no scheme; write it like https", printable(scheme, 80));
    }
    for (const std::string& host : hosts_) TRY(check_host(host));
    for (const std::string& path : paths_) TRY(check_path(path));
    return {};
  }

  Result<ConditionPtr> strict() {
    std::vector<std::string> origins;
    for (const std::string& scheme : schemes_.empty() ? std::vector<std::string>{"https"} : schemes_)
      origins.push_back(scheme_regex(scheme) + host_regex() + port_regex(scheme));
    const std::string query = takes_query_ ? fmt::format("([?#][^{}]*)?", url_unsafe) : "";
    const std::string path = paths_.empty() ? fmt::format("(/[^?#{}]*)?", url_unsafe) : path_regex(false);
    ConditionPtr test = TRY(matching(fmt::format("({}){}{}", join(origins, "|"), path, query), phrase()));
    if (paths_.empty()) return test;
    return should::all(
        {test, should::fail(TRY(matching(std::string(url_dot_segment), "have a `.` or `..` segment")))});
  }

  /// A restriction holds for every scheme and port unless it names some.
  Result<ConditionPtr> doubtful() {
    std::vector<std::string> origins;
    origins.reserve(schemes_.size() + 1);
    for (const std::string& scheme : schemes_)
      origins.push_back(scheme_regex(scheme) + host_regex() +
                        (port_ ? port_regex(scheme) : std::string(any_port)));
    if (schemes_.empty()) {
      // Which port is left unsaid depends on the scheme.
      origins.push_back(fmt::format("{}{}{}", any_scheme, host_regex(),
                                    port_ ? fmt::format("(:{})?", *port_) : std::string(any_port)));
    }
    // An escape, a parameter or a dot segment may lead a server to any path.
    const std::string rest =
        paths_.empty() ? "([/?#].*)?"
                       : fmt::format(R"(({}/*|(/[^?#]*)?/\.\.?(/[^?#]*)?|/[^?#]*[%;][^?#]*)([?#].*)?)",
                                     path_regex(true));
    const std::string plain =
        fmt::format("{}{}{}([/?#][^{}]*)?", any_scheme, plain_host, any_port, url_unsafe);
    return should::any({TRY(matching(fmt::format("(?is)({}){}", join(origins, "|"), rest), phrase())),
                        should::fail(TRY(matching(plain, "be a plain URL")))});
  }

 private:
  [[nodiscard]] Status check_host(std::string_view host) const {
    const std::string_view name = host.starts_with("*.") ? host.substr(2) : host;
    const auto is_label = [](std::string_view label) { return is_made_of(label, "_-"); };
    if (host == "*" || std::ranges::all_of(split(name, '.'), is_label)) return {};
    return bad_value(written_["host"],
                     "`{}` is no host; write a name in ASCII, `*.` and a name, or an IPv4 address, and give "
                     "the rest as `scheme`, `port` and `path`",
                     printable(host, 80));
  }

  [[nodiscard]] Status check_path(std::string_view path) const {
    const auto is_dots = [](std::string_view segment) { return segment == "." || segment == ".."; };
    if (path.starts_with('/') && path.find_first_of("?#\\ ") == std::string_view::npos &&
        !path.contains("//") && printable(path) == path && std::ranges::none_of(split(path, '/'), is_dots)) {
      return {};
    }
    return bad_value(written_["path"],
                     "`{}` is no path; it starts with `/`, and has no query, space, `//`, `.` or `..`",
                     printable(path, 80));
  }

  static std::string scheme_regex(std::string_view scheme) {
    return scheme == no_scheme ? "" : either_case(scheme) + "://";
  }

  [[nodiscard]] std::string port_regex(std::string_view scheme) const {
    const std::string name = lower(scheme);
    const std::int64_t usual = name == "https" || name == "wss" ? 443
                               : name == "http" || name == "ws" ? 80
                                                                : 0;
    const std::int64_t port = port_.value_or(usual);
    return port == 0 ? "" : fmt::format("(:{}){}", port, port == usual ? "?" : "");
  }

  [[nodiscard]] std::string host_regex() const {
    std::vector<std::string> options;
    for (const std::string& host : hosts_) {
      if (host == "*") return std::string(plain_host);
      options.push_back(host.starts_with("*.")
                            ? fmt::format(R"(({}\.)+{})", host_label, either_case(host.substr(2)))
                            : either_case(host));
    }
    return "(" + join(options, "|") + ")";
  }

  /// As in a route, `*` stays within a segment, and `/a/**` takes `/a` too.
  [[nodiscard]] std::string path_regex(bool loose) const {
    const std::string slash = loose ? "/+" : "/";
    const std::string anything = fmt::format("[^?#{}]*", url_unsafe);
    const std::string in_segment = fmt::format("[^/?#{}]", url_unsafe);
    std::vector<std::string> options;
    for (std::string_view path : paths_) {
      const bool takes_all_below = path.ends_with("/**");
      if (takes_all_below) path.remove_suffix(3);
      if (loose && path.ends_with('/')) path.remove_suffix(1);
      std::string regex;
      for (std::size_t at = 0; at < path.size(); ++at) {
        if (path.substr(at, 2) == "**") {
          regex += anything;
          ++at;
        } else if (path[at] == '*') {
          const bool is_segment = path[at - 1] == '/' && (at + 1 == path.size() || path[at + 1] == '/');
          regex += in_segment + (is_segment && !loose ? "+" : "*");
        } else {
          regex += path[at] == '/' ? slash : escape_regex(path.substr(at, 1));
        }
      }
      if (takes_all_below) regex += "(/" + anything + ")?";
      options.push_back(path == "/" ? "/?" : regex);
    }
    return "(" + join(options, "|") + ")";
  }

  [[nodiscard]] std::string phrase() const {
    return fmt::format(
        "be a URL{} on {}{}{}{}", schemes_.empty() ? "" : " with the scheme " + join(schemes_, " or "),
        join(hosts_, " or "), port_ ? fmt::format(", port {}", *port_) : "",
        paths_.empty() ? "" : " with the path " + join(paths_, " or "), takes_query_ ? "" : " with no query");
  }

  Result<ConditionPtr> matching(const std::string& regex, std::string_view words) {
    Result<PatternPtr> pattern = patterns_.compile(regex, Extent::whole);
    if (!pattern) return bad_value(written_, "`url` is too large: {}", pattern.error().message);
    return should::match(*std::move(pattern), words);
  }

  const Json& written_;
  PatternCompiler& patterns_;
  std::vector<std::string> schemes_;
  std::vector<std::string> hosts_;
  std::vector<std::string> paths_;
  std::optional<std::int64_t> port_;
  bool takes_query_ = true;
};

}  // namespace

Result<ConditionPtr> read_url(const Json& written, Doubt doubt, PatternCompiler& patterns) {
  UrlReader reader(written, patterns);
  TRY(reader.read());
  return doubt == Doubt::fails ? reader.strict() : reader.doubtful();
}

Result<ConditionPtr> read_beneath(const Json& written, Doubt doubt, PatternCompiler& patterns) {
  TRY(expect_type(written, Json::Type::string, "beneath", "a string"));
  const std::string& folder = written.text();
  std::vector<std::string> segments;
  for (const std::string_view segment : split(folder, '/')) {
    if (segment == "..") return bad_value(written, "`beneath` takes no `..`; write the folder from the root");
    if (!segment.empty() && segment != ".") segments.push_back(escape_regex(segment));
  }
  if (folder.empty() || folder.starts_with('~'))
    return bad_value(written, "`beneath` needs a folder: one from the root, a relative one, or \".\"");
  const auto matching = [&](const std::string& regex, const std::string& words) -> Result<ConditionPtr> {
    return should::match(TRY(compile_written(patterns, written, regex, Extent::whole)), words);
  };

  const bool is_absolute = folder.starts_with('/');
  const std::string slash = R"(/(\.?/)*)";
  std::string regex = (is_absolute ? slash : R"((\./+)*)") + join(segments, slash);
  if (!segments.empty()) regex += "(/.*)?";
  if (segments.empty()) regex += is_absolute ? ".*" : "[^/].*";
  const ConditionPtr inside = TRY(matching("(?s)" + regex, "lie beneath `" + folder + "`"));
  const ConditionPtr climbs = TRY(matching(std::string(path_climb), "have a `..` segment"));
  // A tool may cut the path at a NUL, and may expand a home folder, a variable or a URL at its start.
  const ConditionPtr unclear =
      TRY(matching(R"((?s).*\0.*|[~$\\\s].*|[^/]*:.*)", "be read differently by some tools"));
  if (doubt == Doubt::fails) return should::all({inside, should::fail(climbs), should::fail(unclear)});
  // Where a relative path starts is not known here.
  const ConditionPtr rooted = TRY(matching("(?s)/.*", "start with `/`"));
  return should::any({inside, climbs, unclear, is_absolute ? should::fail(rooted) : rooted});
}

}  // namespace cofferdam::policy
