#include "run/machine/project_tools.hpp"

#include <dirent.h>
#include <fcntl.h>

#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "sandbox/plan/mount_plan.hpp"

namespace cofferdam::run {
namespace {

/// Version 11 reads this, and earlier ones the file.
constexpr const char* pnpm_store_variable = "pnpm_config_store_dir";
constexpr const char* usual_pnpm_store = ".local/share/pnpm/store";
constexpr const char* pnpm_settings_file = ".config/pnpm/rc";

Result<Fd> open_without_links(const std::string& path) {
  return open_beneath(TRY(open_file("/", O_PATH)).get(), relative_path(path, "/"), O_RDONLY | O_NONBLOCK);
}

/// The agent may have written this. It decides only where pnpm writes inside, and never what is mounted.
std::string recorded_pnpm_store(const std::string& folder) {
  constexpr std::size_t max_record = std::size_t{16} << 20;
  const std::string path = join_path(folder, "node_modules/.modules.yaml");
  const std::optional<struct stat> status = status_of(path);
  if (!status || !S_ISREG(status->st_mode)) return "";
  const auto file = open_without_links(path);
  const std::string record = file ? read_all(file->get(), max_record).value_or("") : "";
  // YAML, which later versions write in the form of JSON.
  for (const std::string_view lead : {"\nstoreDir:", "\n  \"storeDir\":"}) {
    const std::size_t at = record.find(lead);
    if (at == std::string::npos) continue;
    const std::string_view rest = std::string_view(record).substr(at + lead.size(), 4096);
    const std::string_view line = rest.substr(0, rest.find('\n'));
    // Its last part is the store's version, which pnpm adds.
    if (line.contains('/') && line == printable(line)) return parent_path(line.substr(line.find('/')));
  }
  return "";
}

/// The nearest first.
std::vector<std::string> package_folders(const std::string& start, const std::string& workspace) {
  constexpr std::size_t max_folders = 256;
  std::vector<std::string> folders = {start};
  while (folders.back() != workspace && is_within(folders.back(), workspace))
    folders.push_back(parent_path(folders.back()));
  for (const FolderEntry& entry : list_folder(start).value_or(std::vector<FolderEntry>())) {
    if (entry.type == DT_DIR && !entry.name.starts_with('.') && folders.size() < max_folders)
      folders.push_back(join_path(start, entry.name));
  }
  return folders;
}

void keep_virtual_environments(const std::string& folder, sandbox::HostPaths& paths, sandbox::Spec& spec,
                               std::vector<std::string>& warnings) {
  for (const char* name : {".venv", "venv"}) {
    const std::string environment = join_path(folder, name);
    if (!exists(environment + "/pyvenv.cfg")) continue;
    const std::optional<std::string> missing = paths.add_projects_program(environment + "/bin/python");
    if (!missing) continue;
    spec.mounts.push_back({sandbox::MountKind::guarded, sandbox::Purpose::workspace, environment});
    warnings.push_back(fmt::format(
        "{0} is read-only in this run, so that no tool rebuilds it: its Python, {1}, is not inside. To use "
        "it, add {1} to `programs` in [files]",
        printable(environment), printable(*missing)));
  }
}

void keep_pnpm_store(const std::vector<std::string>& folders, sandbox::Spec& spec) {
  const auto configured = spec.variables.find(pnpm_store_variable);
  std::string store = configured != spec.variables.end() ? configured->second : "";
  for (const std::string& folder : folders) {
    if (store.empty()) store = recorded_pnpm_store(folder);
    if (store.empty() && exists(folder + "/pnpm-lock.yaml")) store = join_path(spec.home, usual_pnpm_store);
  }
  if (store.empty()) return;
  spec.variables[pnpm_store_variable] = store;
  const std::string settings = join_path(spec.home, pnpm_settings_file);
  const sandbox::Mount* shared = sandbox::mount_showing(spec.mounts, settings);
  if (shared == nullptr || !is_within(shared->target, spec.home))
    spec.files.push_back({settings, fmt::format("store-dir={}\n", store), 0644, true});
}

}  // namespace

void keep_installed_packages(const std::string& workspace, sandbox::HostPaths& paths, sandbox::Spec& spec,
                             std::vector<std::string>& warnings) {
  const std::vector<std::string> folders = package_folders(spec.directory, workspace);
  for (const std::string& folder : folders) keep_virtual_environments(folder, paths, spec, warnings);
  keep_pnpm_store(folders, spec);
}

}  // namespace cofferdam::run
