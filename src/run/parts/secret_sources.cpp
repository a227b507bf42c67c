#include "run/parts/secret_sources.hpp"

#include <algorithm>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"

namespace cofferdam::run {

Result<Covering> cover_sources(const config::SecretEntry& entry, const std::string& placeholder,
                               const Environment& host, sandbox::Spec& spec) {
  using sandbox::MountKind;
  Covering covering;
  const std::string& where = entry.source.where;
  const bool is_variable = entry.source.kind == secrets::Source::Kind::variable;
  const auto passed = spec.variables.find(where);
  if (is_variable && passed != spec.variables.end() && passed->second == host.get(where)) {
    passed->second = placeholder;
    covering.notes.push_back(
        fmt::format("{} is the source of the secret `{}`, so inside it holds a placeholder; "
                    "take it out of [env]",
                    where, entry.name));
  }
  for (const std::string& variable : entry.variables) spec.variables[variable] = placeholder;

  std::vector<sandbox::Mount> covers;
  for (const std::string& holder : entry.holders) {
    const std::string path = real_path(holder).value_or(holder);
    if (is_within(path, "/etc")) covers.push_back({MountKind::hidden, sandbox::Purpose::configured, path});
    for (const sandbox::Mount& mount : spec.mounts) {
      if (mount.source.empty() || !is_within(path, mount.source)) continue;
      if (entry.source.oauth) {
        return refuse(
            "{} holds the login for the secret `{}`, and the sandbox would see it under {}. The file is "
            "replaced at each renewal, so it cannot be hidden: move it, or mount less",
            printable(path), entry.name, printable(mount.target));
      }
      const std::string target = normalise_path(join_path(mount.target, relative_path(path, mount.source)));
      covers.push_back(
          {.kind = MountKind::hidden, .purpose = sandbox::Purpose::configured, .target = target});
      covering.fragile |= mount.kind != MountKind::staged;
      covering.notes.push_back(fmt::format("{} is the source of the secret `{}`, so it is hidden inside",
                                           printable(target), entry.name));
    }
  }
  spec.mounts.insert(spec.mounts.end(), covers.begin(), covers.end());
  return covering;
}

}  // namespace cofferdam::run
