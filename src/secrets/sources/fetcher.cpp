#include "secrets/sources/fetcher.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "base/json/document.hpp"
#include "base/json/record.hpp"
#include "base/os/files.hpp"
#include "base/os/process.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "base/text/text.hpp"
#include "base/text/word_list.hpp"
#include "secrets/sources/oauth.hpp"

namespace cofferdam::secrets {
namespace {

constexpr int shared_version = 1;
constexpr Millis renewal_margin = std::chrono::minutes(5);
constexpr Millis shortest_use = std::chrono::seconds(1);

/// For a value that was issued just now: shortly before it expires, or halfway if its life is short.
std::optional<Time> renewal_time(const Source& source, const Credential& credential) {
  const Time start = now();
  std::optional<Millis> wait = source.refresh;
  if (credential.expires) {
    const Millis life = *credential.expires - start;
    wait = std::min(wait.value_or(life),
                    life > Millis(0) ? std::max(life / 2, life - renewal_margin) : renewal_margin);
  }
  if (!wait) return std::nullopt;
  return start + std::max(*wait, shortest_use);
}

/// What a run leaves for the others that use a source.
struct SharedAnswer {
  int version = shared_version;
  std::string fingerprint;
  Time renew_at;
  std::string answer;  ///< In base64.

  void fields(Shape& shape) {
    shape.field("version", version);
    shape.field("fingerprint", fingerprint);
    shape.field("renew_at", renew_at);
    shape.field("answer", answer);
  }
};

/// Nothing if there is none that this version can use. The source is then asked again.
std::optional<SharedAnswer> read_shared(const std::string& path) {
  auto shared = decode<SharedAnswer>(parse_json(read_file(path).value_or("")).value_or(Json()));
  if (!shared || shared->version != shared_version) return std::nullopt;
  return *std::move(shared);
}

Status write_shared(const std::string& path, const Credential& credential, std::string_view answer) {
  const SharedAnswer shared{.fingerprint = credential.value.fingerprint(),
                            .renew_at = credential.renew_at.value_or(Time()),
                            .answer = to_base64(answer)};
  return write_file(path, encode(shared).dump(), 0600, Durability::cached);
}

Result<Secret> run_source_command(const Source& source, const Environment& host, Millis timeout) {
  Captured result = TRY(capture({.command = {"/bin/sh", "-c", source.where},
                                 .variables = host.variables,
                                 .directory = source.directory},
                                "", timeout, max_source_size));
  Secret answer(result.output);
  wipe(result.output);
  if (result.status.ok()) return answer;
  std::string complaint(split(trim(result.errors), '\n').back());
  if (const std::string_view printed = trim(answer.reveal()); !printed.empty()) {
    complaint = replace_all(complaint, printed, "[its output]");
  }
  return fail("it {}{}{}", result.status.describe(), complaint.empty() ? "" : ": ",
              printable(complaint, 200));
}

}  // namespace

Fetcher::~Fetcher() {
  for (const auto& [path, share] : shares_) {
    if (flock(share.get(), LOCK_EX | LOCK_NB) == 0) unlink(path.c_str());
  }
}

Result<Secret> Fetcher::read(const Source& source) const {
  if (source.kind == Source::Kind::command) return run_source_command(source, host_, timeout_);
  std::optional<std::string> text = source.kind == Source::Kind::file
                                        ? TRY(read_text(source.where, max_source_size))
                                        : host_.get(source.where);
  if (!text) return bad_input("it is not set; export it, or change `from`");
  Secret content(*text);
  wipe(*text);
  return content;
}

Result<Credential> Fetcher::peek(const Source& source) const {
  const Secret text = TRY(read(source));
  return read_credential(source, text.reveal());
}

Result<Credential> Fetcher::fetch(const Source& source, std::string_view rejected) {
  if (source.oauth) return fetch_oauth(source);
  if (source.kind == Source::Kind::command) return fetch_command(source, rejected);
  return peek(source);
}

Result<std::string> Fetcher::shared_path(const Source& source) const {
  Sha256 identity;
  if (source.kind == Source::Kind::file) {
    identity.update(real_path(source.where).value_or(source.where));
  } else {
    // One command gives different accounts' tokens under different variables, as with AWS_PROFILE.
    Json inputs = Json::array({source.where, source.directory, source.field});
    for (const auto& [name, value] : host_.variables) {
      constexpr std::string_view incidental =
          " _ PWD OLDPWD SHLVL COLUMNS LINES TERM TERM_SESSION_ID TMUX_PANE WINDOWID GPG_TTY SSH_TTY "
          "SSH_CLIENT "
          "SSH_CONNECTION GNOME_TERMINAL_SCREEN KITTY_WINDOW_ID WEZTERM_PANE XDG_SESSION_ID ";
      if (!lists_word(incidental, name)) inputs.push(name).push(value);
    }
    identity.update(inputs.dump());
  }
  return join_path(TRY(host_.state_folder("secrets/shared")), to_hex(identity.finish()).substr(0, 32));
}

Result<Credential> Fetcher::fetch_command(const Source& source, std::string_view rejected) {
  const std::string path = TRY(shared_path(source));
  const Fd lock = TRY(lock_file(path + ".lock"));
  // Taken before the answer is read, so that a run that ends meanwhile leaves it in place.
  Fd share = TRY(open_file(path + ".users", O_RDWR | O_CREAT));
  const bool others_live = flock(share.get(), LOCK_EX | LOCK_NB) != 0;
  if (flock(share.get(), LOCK_SH) != 0) return fail_errno("cannot lock {}.users", path);
  shares_.insert_or_assign(path, std::move(share));

  const auto shared = others_live ? read_shared(path) : std::nullopt;
  if (shared && shared->renew_at > now() && shared->fingerprint != rejected) {
    Credential credential = TRY(read_credential(source, from_base64(shared->answer).value_or("")));
    credential.renew_at = shared->renew_at;
    return credential;
  }
  const Secret answer = TRY(read(source));
  Credential credential = TRY(read_credential(source, answer.reveal()));
  credential.renew_at = renewal_time(source, credential);
  if (credential.renew_at) TRY(write_shared(path, credential, answer.reveal()));
  return credential;
}

Result<Credential> Fetcher::fetch_oauth(const Source& source) {
  const std::string path = TRY(shared_path(source));
  const Fd lock = TRY(lock_file(path + ".lock"));
  Credential current = TRY(peek(source));
  if (!current.expires) return current;
  const auto shared = read_shared(path);
  const bool ours = shared && shared->fingerprint == current.value.fingerprint() && shared->renew_at > Time();
  current.renew_at = ours ? shared->renew_at : *current.expires - renewal_margin;
  if (*current.renew_at > now()) return current;

  Result<Credential> renewed =
      renew_oauth(source, current, net::HttpClient(http_), path + ".rescued.json", pauses_[path]);
  if (!renewed) {
    const Millis left = *current.expires - now();
    if (left < shortest_use || exists(path + ".rescued.json")) return Failure(renewed.error());
    current.renew_at = now() + std::max(left / 2, shortest_use);
    return current;
  }
  renewed->renew_at = renewal_time(source, *renewed);
  TRY(write_shared(path, *renewed, ""));
  return renewed;
}

}  // namespace cofferdam::secrets
