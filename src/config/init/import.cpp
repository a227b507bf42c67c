#include "config/init/import.hpp"

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "config/sections/secrets_section.hpp"
#include "policy/routes/names.hpp"

namespace cofferdam::config {
namespace {

/// "host", "*.host" or "*", with or without a port.
struct ImportedDomain {
  std::string host;
  std::optional<std::uint16_t> port;

  static std::optional<ImportedDomain> parse(std::string_view text) {
    text = trim(text);
    const bool wild = text.starts_with('*');
    const auto parsed =
        policy::Authority::parse(wild ? "x" + std::string(text.substr(1)) : std::string(text));
    if (!parsed) return std::nullopt;
    const std::string host = wild ? "*" + parsed->host.text().substr(1) : parsed->host.text();
    if (host != "*" && !policy::parse_host_pattern(host)) return std::nullopt;
    return ImportedDomain{host, parsed->port};
  }

  [[nodiscard]] bool covers(const ImportedDomain& other) const {
    return (host == "*" || policy::host_matches(host, other.host)) &&
           (!port || port == other.port.value_or(443));
  }

  [[nodiscard]] Json route() const {
    Json table = Json::object({{"host", host}});
    if (port == 80) table.set("scheme", "http");
    if (port && port != 80 && port != 443) table.set("port", *port);
    return table;
  }

  [[nodiscard]] Json open_route() const {
    return route().set("allow", Json::array({"* /**?*"})).set("encoded_slashes", true);
  }
};

class SettingsImporter {
 public:
  explicit SettingsImporter(const Environment& host) : host_(host) {}

  Result<Imported> import(const Json& settings) {
    const bool nested = settings["sandbox"].is_object();
    const Json& sandbox = nested ? settings["sandbox"] : settings;
    if (!nested && !settings.find("network") && !settings.find("filesystem") &&
        !settings.find("credentials")) {
      return bad_value(
          settings,
          "it has no `sandbox`, `network`, `filesystem` or `credentials`, so there is nothing to import{}",
          settings.find("permissions") ? "; `cofferdam policy import` reads `permissions`" : "");
    }
    if (nested) TRY(report_others(settings, "", {"sandbox", "$schema"}));
    prefix_ = nested ? "sandbox." : "";
    TRY(report_others(sandbox, "", {"network", "filesystem", "credentials", "enabled", "$schema"}));
    TRY(read_domains(sandbox["network"]));
    TRY(read_credentials(sandbox["credentials"]));
    TRY(read_paths(sandbox["filesystem"]));
    add_routes();
    return std::move(result_);
  }

 private:
  void leave_out(std::string_view key, std::string_view why) {
    result_.left_out.push_back(printable(fmt::format("{}{}: {}", prefix_, key, why), 400));
  }

  Status report_others(const Json& table, const std::string& path,
                       std::initializer_list<std::string_view> known) {
    if (!table.is_null() && !table.is_object())
      return bad_value(table, "`{}{}` must be an object", prefix_, path);
    for (const auto& [key, value] : table.members()) {
      if (std::ranges::find(known, key) != known.end()) continue;
      const std::string hint = did_you_mean(key, {known.begin(), known.end()});
      leave_out(path.empty() ? key : path + "." + key,
                key == "permissions" ? "`cofferdam policy import` turns these into rules"
                                     : "it has no counterpart" + hint);
    }
    return {};
  }

  Result<std::vector<std::string>> read_texts(const Json& table, std::string_view key) const {
    const Json& list = table[key];
    if (list.is_null() || (list.is_array() && std::ranges::all_of(list.items(), &Json::is_string)))
      return list.texts();
    return bad_value(list, "`{}` must be a list of strings", key);
  }

  Status read_domains(const Json& network) {
    TRY(report_others(network, "network", {"allowedDomains", "deniedDomains"}));
    for (const std::string& text : TRY(read_texts(network, "deniedDomains"))) {
      const auto domain = ImportedDomain::parse(text);
      if (!domain)
        return bad_value(network["deniedDomains"],
                         "\"{}\" in `deniedDomains` is no host, so it cannot be honoured",
                         printable(text, 80));
      denied_.push_back(*domain);
    }
    for (const std::string& text : TRY(read_texts(network, "allowedDomains"))) {
      const auto domain = ImportedDomain::parse(text);
      const std::string key = fmt::format("network.allowedDomains \"{}\"", text);
      if (!domain || domain->host == "*") {
        leave_out(key, "a route names a host, or `*.` and a domain");
      } else if (is_denied(*domain)) {
        leave_out(key, "it is denied too");
      } else {
        allowed_.push_back(*domain);
      }
    }
    if (std::ranges::any_of(allowed_, [](const ImportedDomain& domain) { return !domain.port; })) {
      leave_out("network.allowedDomains",
                "a host with no port became HTTPS on 443 alone; other protocols need routes of their own");
    }
    return {};
  }

  [[nodiscard]] bool is_denied(const ImportedDomain& domain) const {
    return std::ranges::any_of(denied_, [&](const ImportedDomain& each) { return each.covers(domain); });
  }

  void add_routes() {
    for (const ImportedDomain& domain : allowed_) {
      const auto same_place = [&](const Json& route) {
        return route["host"] == domain.host && route["port"] == domain.route()["port"] &&
               route["scheme"] == domain.route()["scheme"];
      };
      if (std::ranges::none_of(routes_.items(), same_place)) routes_.push(domain.open_route());
      for (const ImportedDomain& denied : denied_) {
        const ImportedDomain part{denied.host, domain.port};
        if (denied.covers(part) && domain.covers(part))
          routes_.push(part.route().set("deny", Json::array({"* /**"})));
      }
    }
    if (!routes_.is_null()) result_.document.set("route", routes_);
  }

  Status read_credentials(const Json& credentials) {
    TRY(report_others(credentials, "credentials", {"envVars", "files"}));
    for (const std::string kind : {"envVars", "files"}) {
      const Json& list = credentials[kind];
      if (!list.is_null() && !list.is_array()) return bad_value(list, "`{}` must be a list", kind);
      for (const Json& entry : list.items()) TRY(read_credential(entry, kind));
    }
    if (!secrets_.is_null()) result_.document.set("secrets", secrets_);
    return {};
  }

  Status read_credential(const Json& entry, const std::string& kind) {
    const bool is_file = kind == "files";
    const std::string& where = entry[is_file ? "path" : "name"].text();
    if (where.empty()) return bad_value(entry, "each of `{}` needs a `{}`", kind, is_file ? "path" : "name");
    if (!is_file && !can_name_variable(where))
      return bad_value(entry["name"], "\"{}\" cannot be a variable's name", printable(where, 80));
    const std::string key = fmt::format("credentials.{} \"{}\"", kind, where);
    const std::size_t reported = result_.left_out.size();
    TRY(report_others(entry, key, {"name", "path", "mode", "injectHosts"}));
    const std::vector<std::string> hosts = TRY(read_texts(entry, "injectHosts"));
    // No variable is inherited, so only a file needs anything done to deny it.
    if (is_file) unreadable_.push_back(where);
    if (entry["mode"] == "deny") return {};
    if (entry["mode"] != "mask" || hosts.empty() || (is_file && result_.left_out.size() > reported)) {
      leave_out(key,
                "it is withheld; only a whole value with mode \"mask\" and `injectHosts` becomes a secret");
      return {};
    }
    std::string name = lower(is_file ? file_name(where) : where).substr(0, 48);
    std::ranges::replace_if(
        name, [](char byte) { return (byte < 'a' || byte > 'z') && (byte < '0' || byte > '9'); }, '_');
    while (secrets_.find(name) != nullptr) name += '_';
    Json secret = Json::object({{"from", (is_file ? "file:" : "env:") + where}});
    if (!is_file || where.starts_with("~/")) secret.set(is_file ? "file" : "env", where);
    if (is_file) unreadable_.pop_back();
    secrets_.set(name, std::move(secret));
    for (const std::string& text : hosts) inject(name, key, text);
    leave_out(key, "it is sent as a Bearer token; set the route's `auth` if the service wants it otherwise");
    return {};
  }

  void inject(const std::string& secret, const std::string& key, const std::string& text) {
    const auto wanted = ImportedDomain::parse(text);
    bool routed = false;
    for (const ImportedDomain& allowed : allowed_) {
      if (!wanted) break;
      const ImportedDomain place{wanted->covers(allowed) ? allowed.host : wanted->host, allowed.port};
      if (!allowed.covers(place) || !wanted->covers(place) || is_denied(place) || place.port == 80) continue;
      const auto taken = [&](const Json& route) {
        return route["host"] == place.host && route["port"] == place.route()["port"];
      };
      if (std::ranges::any_of(routes_.items(), taken)) continue;
      routes_.push(place.open_route().set("secret", secret));
      routed = true;
    }
    if (!routed)
      leave_out(key, fmt::format(
                         "it is not sent to \"{}\", which is not allowed over HTTPS or has a secret already",
                         text));
  }

  [[nodiscard]] std::string resolved(std::string_view path) const {
    return host_.resolve(path, host_.directory);
  }
  /// The folder that a path or a pattern stays within.
  [[nodiscard]] std::string fixed_part(const std::string& path) const {
    const std::size_t wild = path.find_first_of("*?[");
    return wild == std::string::npos ? resolved(path) : parent_path(resolved(path.substr(0, wild) + "x"));
  }

  /// "dir/**" means the folder. Any other pattern stays as it is.
  Result<std::vector<std::string>> read_path_list(const Json& filesystem, std::string_view key) const {
    std::vector<std::string> paths = TRY(read_texts(filesystem, key));
    for (std::string& path : paths) {
      if (path.ends_with("/**")) path.resize(path.size() - 2);
      if (path.starts_with("//")) path.erase(0, 1);
    }
    return paths;
  }

  /// Whether a granted path needs, and can have, a mount.
  bool is_mountable(const std::string& key, const std::string& path) {
    if (is_within(resolved(path), host_.directory) || resolved(path) == "/tmp") return false;
    const char* obstacle = nullptr;
    if (!exists(resolved(path))) obstacle = "it does not exist; make it, and add it to [files]";
    if (is_within(host_.home, resolved(path))) obstacle = "the home folder is never mounted";
    if (fixed_part(path) != resolved(path)) obstacle = "a mount takes no pattern";
    if (obstacle == nullptr) return true;
    leave_out(fmt::format("filesystem.{} \"{}\"", key, path), obstacle);
    return false;
  }

  Status read_paths(const Json& filesystem) {
    TRY(report_others(filesystem, "filesystem", {"allowRead", "allowWrite", "denyRead", "denyWrite"}));
    const std::vector<std::string> unwritable = TRY(read_path_list(filesystem, "denyWrite"));
    for (const std::string& path : TRY(read_path_list(filesystem, "denyRead"))) unreadable_.push_back(path);
    std::vector<std::string> read = TRY(read_path_list(filesystem, "allowRead"));
    std::erase_if(read, [&](const std::string& path) { return !is_mountable("allowRead", path); });
    std::vector<std::string> write;
    for (const std::string& path : TRY(read_path_list(filesystem, "allowWrite"))) {
      if (!is_mountable("allowWrite", path)) continue;
      const bool restricted =
          std::ranges::any_of(unwritable, [&](const std::string& denied) { return overlaps(denied, path); });
      if (restricted)
        leave_out(fmt::format("filesystem.allowWrite \"{}\"", path),
                  "`denyWrite` covers some of it, so it is read-only");
      const auto hides_it = [&](const std::string& denied) {
        return is_within(resolved(path), resolved(denied));
      };
      const auto shows_it = [&](const std::string& shown) {
        return is_within(resolved(path), resolved(shown));
      };
      if (std::ranges::any_of(unreadable_, hides_it) && std::ranges::none_of(read, shows_it)) {
        leave_out(fmt::format("filesystem.allowWrite \"{}\"", path),
                  "`denyRead` covers it, and what is mounted can be read");
      } else {
        (restricted ? read : write).push_back(path);
      }
    }
    const std::vector<std::string> hide = paths_to_hide(read, write);
    std::vector<std::string> protect;
    for (const std::string& path : unwritable) {
      if (is_within(host_.directory, resolved(path)))
        protect.emplace_back("**");
      else if (is_within(resolved(path), host_.directory))
        protect.push_back(relative_path(resolved(path), host_.directory));
    }
    Json files = Json::object({{"read", read}, {"write", write}, {"hide", hide}, {"protect", protect}});
    std::erase_if(files.members(), [](const Json::Member& member) { return member.second.items().empty(); });
    if (!files.members().empty()) result_.document.set("files", std::move(files));
    return {};
  }

  [[nodiscard]] bool overlaps(const std::string& pattern, const std::string& path) const {
    return is_within(fixed_part(pattern), resolved(path)) || is_within(resolved(path), fixed_part(pattern));
  }

  /// Takes out of `read` and `write` what an unreadable pattern touches.
  std::vector<std::string> paths_to_hide(std::vector<std::string>& read, std::vector<std::string>& write) {
    std::vector<std::string> hide;
    for (const std::string& path : unreadable_) {
      if (fixed_part(path) != resolved(path)) {
        const auto touched = [&](const std::string& granted) { return overlaps(path, granted); };
        const bool dropped = std::erase_if(read, touched) + std::erase_if(write, touched) > 0;
        leave_out(fmt::format("filesystem.denyRead \"{}\"", path),
                  fmt::format("`hide` takes no pattern, so name each such file in the project{}",
                              dropped ? "; other folders that it touches are not mounted" : ""));
        continue;
      }
      // Only what is named is visible, so a folder around the project or the home needs no hiding.
      if (!is_within(host_.directory, resolved(path)) && !is_within(host_.home, resolved(path)))
        hide.push_back(path);
    }
    return hide;
  }

  const Environment& host_;
  std::string prefix_;
  std::vector<ImportedDomain> allowed_;
  std::vector<ImportedDomain> denied_;
  std::vector<std::string> unreadable_;
  Json routes_;
  Json secrets_;
  Imported result_;
};

}  // namespace

Result<Imported> import_settings(const Json& settings, const Environment& host) {
  return SettingsImporter(host).import(settings);
}

}  // namespace cofferdam::config
