// What a file's path says about its content, by assets/places.txt. Pure.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace cofferdam::secrets {

/// Selects the rules by which a file is searched.
enum class FileRole : std::uint8_t {
  ordinary,
  package,   ///< Part of an installed package, and so the publisher's rather than the user's.
  config,    ///< Configuration, in which a secret is the exception.
  settings,  ///< Holds real settings, as .env does, beside much that is no secret.
  git_config,
  store,  ///< Exists to hold credentials, as NAME = VALUE or in JSON, YAML or XML.
  netrc,
  pgpass,
  bare_token,
};
constexpr auto enum_names(FileRole /*role*/) {
  return std::to_array<std::string_view>(
      {"ordinary", "package", "config", "settings", "git_config", "store", "netrc", "pgpass", "bare_token"});
}

FileRole role_of(std::string_view path);
/// A file from which some program logs in.
constexpr bool is_login_file(FileRole role) {
  return role >= FileRole::git_config;
}

bool is_in_package(std::string_view path);
/// For a path from the top of a program's installation: whether that is where its user puts things.
bool is_local_to_installation(std::string_view path);
/// These two take a path from the top of a repository, so that the folders above it do not count.
bool is_test_or_doc(std::string_view path);
bool is_build_output(std::string_view path);

}  // namespace cofferdam::secrets
