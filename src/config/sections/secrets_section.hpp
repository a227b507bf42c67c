// [secrets] and [agent].
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/json/fields.hpp"
#include "config/origin.hpp"
#include "secrets/sources/source.hpp"

namespace cofferdam::config {

/// One [secrets.NAME]. It holds no value.
struct SecretEntry {
  std::string name;
  secrets::Source source;
  std::vector<std::string> variables;  ///< `env`: these hold the placeholder inside.
  std::string prefix;                  ///< How the placeholder starts, for clients that check a key's shape.
  std::string file;                    ///< A file inside that holds the placeholder; absolute, or empty.
  Json login;                          ///< If not null, `file` is this JSON with its blanks filled in.
  std::vector<std::string> holders;    ///< Host files that the value is read from, to be kept out of reach.
  std::string revoke;                  ///< A shell command that revokes it at its issuer; empty for none.
  std::string check;                   ///< A URL that answers 401 once it has.
  std::optional<std::vector<std::string>>
      scopes;  ///< Those that the work needs, if the user has listed them.
};

/// A settings file that the sandbox's home starts with.
struct AgentFile {
  std::string path;  ///< Absolute.
  Json content;      ///< Text, or a table of settings. "{directory}" is the working directory.
};

/// [agent.signing]: the key that signs git's objects, outside the sandbox.
struct GitSigning {
  bool is_openpgp = false;
  std::string key;  ///< An SSH key's absolute path, or what names a key to GnuPG.
  bool tags = false;
};

struct SecretsSection {
  std::vector<SecretEntry> secrets;
  std::vector<AgentFile> files;
  std::vector<std::string> shared;    ///< The user's own instructions and skills, in their home. Absolute.
  std::vector<std::string> settings;  ///< The user's own settings files, likewise.
  bool git_identity = false;          ///< Carry over the user's name and e-mail address.

  std::optional<GitSigning> signing;

  /// Null if there is none.
  [[nodiscard]] const SecretEntry* find(std::string_view name) const {
    for (const SecretEntry& entry : secrets) {
      if (entry.name == name) return &entry;
    }
    return nullptr;
  }
};

/// Letters, digits and "_", not starting with a digit.
bool can_name_variable(std::string_view name);

Result<SecretsSection> read_secrets_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
