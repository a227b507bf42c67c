#include "run/machine/system_files.hpp"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/glob.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "secrets/scan/worker.hpp"

namespace cofferdam::run {
namespace {

constexpr std::size_t max_etc_file = std::size_t{4} << 20;
constexpr std::size_t max_etc_entries = 50'000;
constexpr int max_etc_depth = 16;

/// Patterns for paths below /etc, with spaces between them.
constexpr std::string_view etc_paths_left_out =
    // Made for each run.
    "passwd group hosts resolv.conf nsswitch.conf mtab gitconfig ssl/* pki/* pki/tls/* ca-certificates* "
    "claude-code codex gemini-cli cofferdam "
    // These would undo the environment that a run is given.
    "environment* profile* bashrc bash.bashrc zsh zprofile zshenv zshrc csh* fish ld.so.preload "
    // The machine, its users and its networks.
    "machine-id machine-info hostid hostname mailname hosts.* ethers networks network* NetworkManager "
    "netplan "
    "resolv* dhcp* iproute2 ip*tables nftables* ufw firewalld fstab crypttab exports lvm mdadm* iscsi nvme "
    "zfs sub?id aliases* popularity-contest.conf cloud wsl* waagent* google* amazon bluetooth cups printcap "
    "default sysconfig conf.d issue* motd* "
    // Logins, keys, and settings that often hold one.
    "shadow gshadow sudo* doas* ssh security pam* polkit* krb5* ldap openldap sssd samba ppp wpa_supplicant "
    "wireguard openvpn ipsec* strongswan* swanctl letsencrypt ansible puppet* salt chef rancher kubernetes "
    "docker containerd containers cni libvirt ceph vault* consul* nomad* datadog* gitlab* "
    "apt yum* dnf zypp pacman* apk nix nixos npmrc pip.conf uv gemrc wgetrc curlrc conda* odbc.ini "
    "maven/settings.xml mysql my.cnf* postgresql mongo* redis* rabbitmq nginx apache2 httpd caddy haproxy "
    "postfix exim* dovecot msmtprc snmp opt boto.cfg rclone restic borg* tailscale cloudflared teleport* "
    "newrelic* zabbix nagios* icinga* grafana prometheus telegraf elasticsearch mosquitto asterisk bind tor "
    "squid supervisor* tomcat* jenkins "
    // The host's services, which do not run inside.
    "systemd init init.d rc* runit sv cron* anacrontab udev selinux apparmor* audit grub* logrotate* "
    "rsyslog*";
/// Exceptions to those.
constexpr std::string_view etc_paths_kept = "ssl/openssl.cnf pki/tls pki/tls/openssl.*";
/// Patterns for a name at any depth. Those that end in "-" and the like are backups of files left out above.
constexpr std::string_view etc_names_left_out =
    ".* *secret* *token* *passw* *credential* private *.key *.pem *.p12 *.pfx *.jks *.keytab *.env "
    "pg_service.conf "
    "*- *~ *.bak *.old *.orig *.dpkg-* *.ucf-* *.rpmsave *.rpmnew *.pacsave *.pacnew";

constexpr const char* topology_files[] = {
    "cpu/{online,offline,possible,present,kernel_max,isolated,smt/active}",
    "cpu/cpu[0-9]*/{online,cpu_capacity,topology/*,cache/index*/*,cpufreq/cpuinfo_m??_freq}",
    "node/{online,possible,has_*}", "node/node[0-9]*/{cpulist,cpumap,distance}"};

class PatternList {
 public:
  explicit PatternList(std::string_view words) {
    for (const std::string_view word : split(words, ' ')) patterns_.emplace_back(word);
  }
  [[nodiscard]] bool matches(const std::string& text) const {
    return std::ranges::any_of(patterns_, [&](const std::string& pattern) {
      return (pattern[0] == '*' || pattern[0] == text[0]) &&
             fnmatch(pattern.c_str(), text.c_str(), FNM_PATHNAME) == 0;
    });
  }

 private:
  std::vector<std::string> patterns_;
};

class EtcWalk {
 public:
  EtcListing run() {
    if (const auto etc = open_file("/etc", O_PATH | O_DIRECTORY)) list(etc->get(), "", 0);
    listing_.digest = digest_.finish();
    return std::move(listing_);
  }

 private:
  [[nodiscard]] bool is_left_out(const std::string& path) const {
    return left_out_.matches(path) && !kept_.matches(path);
  }

  /// Started by root, the sandbox's user owns root's files, so the mode is judged here and not by the kernel.
  [[nodiscard]] bool is_public(const std::string& path, const struct statx& status) const {
    // A link shows nothing by itself. But the run's own files cannot be written through one.
    if (S_ISLNK(status.stx_mode)) return !is_left_out(path + "/any");
    // A mount under /etc is how a container is handed its secrets and its identity.
    if ((status.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0 && path != "localtime") return false;
    if ((status.stx_mode & S_IROTH) == 0 || names_.matches(lower(file_name(path)))) return false;
    if (S_ISDIR(status.stx_mode)) return (status.stx_mode & S_IXOTH) != 0;
    return S_ISREG(status.stx_mode) && status.stx_size <= max_etc_file;
  }

  void list(int folder, const std::string& prefix, int depth) {
    for (const FolderEntry& entry : list_folder(folder).value_or(std::vector<FolderEntry>())) {
      const std::string path = join_path(prefix, entry.name);
      struct statx status{};
      if (listing_.entries.size() == max_etc_entries || is_left_out(path) ||
          statx(folder, entry.name.c_str(), AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT, STATX_BASIC_STATS,
                &status) != 0 ||
          !is_public(path, status)) {
        continue;
      }
      listing_.entries.push_back({path, status.stx_mode});
      digest_.update(fmt::format("{}/{} {} {} {}.{}/", path, status.stx_mode, status.stx_ino, status.stx_size,
                                 status.stx_ctime.tv_sec, status.stx_ctime.tv_nsec));
      if (!S_ISDIR(status.stx_mode) || depth == max_etc_depth) continue;
      if (const auto inner = open_beneath(folder, entry.name, O_PATH | O_DIRECTORY))
        list(inner->get(), path, depth + 1);
    }
  }

  const PatternList left_out_{etc_paths_left_out};
  const PatternList kept_{etc_paths_kept};
  const PatternList names_{etc_names_left_out};
  Sha256 digest_;
  EtcListing listing_;
};

/// Nothing unless it is a regular file that any user can read.
std::optional<std::string> read_public_file(const Result<Fd>& file) {
  struct stat status{};
  if (!file || fstat(file->get(), &status) != 0) return std::nullopt;
  if (!S_ISREG(status.st_mode) || (status.st_mode & S_IROTH) == 0) return std::nullopt;
  Result<std::string> content = read_all(file->get(), max_etc_file);
  return content ? std::optional(*std::move(content)) : std::nullopt;
}

/// Whatever its name, a file in /etc is taken for real settings, in which `password = ...` counts.
Result<bool> holds_credential(secrets::ScanWorker& worker, std::string_view content,
                              const std::string& path) {
  const secrets::FileRole role = std::max(secrets::role_of("/etc/" + path), secrets::FileRole::settings);
  return !TRY(worker.search(content, {{secrets::FileForm::piece, role, 0, content.size()}}))
              .at(0)
              .found.empty();
}

Status write_public_file(const std::string& path, std::string_view content, mode_t mode) {
  const Fd file = TRY(open_file(path, O_WRONLY | O_CREAT | O_EXCL));
  if (fchmod(file.get(), mode) != 0) return fail_errno("cannot set the mode of {}", printable(path));
  return write_all(file.get(), content);
}

}  // namespace

EtcListing list_public_etc() {
  return EtcWalk().run();
}

Status copy_public_etc(const EtcListing& listing, const std::string& to) {
  TRY(make_folders(to, 0755));
  if (listing.entries.empty()) return {};
  const Fd etc = TRY(open_file("/etc", O_PATH | O_DIRECTORY));
  secrets::ScanWorker worker;
  for (const auto& [path, mode] : listing.entries) {
    const std::string copy = join_path(to, path);
    if (S_ISDIR(mode)) {
      TRY(make_folders(copy, 0755));
    } else if (S_ISLNK(mode)) {
      const Result<std::string> target = read_link(etc.get(), path);
      if (target && symlink(target->c_str(), copy.c_str()) != 0)
        return fail_errno("cannot make {}", printable(copy));
    } else {
      const auto content = read_public_file(open_beneath(etc.get(), path, O_RDONLY | O_NONBLOCK | O_NOCTTY));
      if (content && !TRY(holds_credential(worker, *content, path)))
        TRY(write_public_file(copy, *content, (mode & S_IXOTH) != 0 ? 0755 : 0644));
    }
  }
  return {};
}

Status copy_topology(const std::string& to) {
  constexpr std::string_view devices = "/sys/devices";
  TRY(make_folders(to, 0755));
  std::map<std::string, std::string> by_content;
  for (const char* pattern : topology_files) {
    for (const std::string& path : matching_paths(fmt::format("{}/system", devices), pattern)) {
      // Among the files that are root's alone is the processor's serial number.
      const auto content = read_public_file(open_file(path, O_RDONLY));
      if (!content) continue;
      const std::string copy = join_path(to, relative_path(path, devices));
      TRY(make_folders(parent_path(copy), 0755));
      // Most are the same for every processor, and a large machine has tens of thousands.
      const auto [first, is_new] = by_content.emplace(*content, copy);
      if (is_new || link(first->second.c_str(), copy.c_str()) != 0)
        TRY(write_public_file(copy, *content, 0444));
    }
  }
  return {};
}

}  // namespace cofferdam::run
