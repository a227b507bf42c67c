// Each hook event is a process of its own, so what a session has done so far is kept in a file.
#include <unistd.h>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "gateway/guards/hook.hpp"
#include "policy/authoring/tools.hpp"
#include "run/standalone/ledger_journal.hpp"
#include "run/standalone/standalone.hpp"

namespace cofferdam::run {
namespace {

constexpr int hook_session_version = 1;
constexpr Millis hook_session_lifetime = std::chrono::days(90);

// Null for a session that is new.
Result<Json> read_hook_session(const std::string& path) {
  if (!exists(path)) return Json();
  Result<Json> session = parse_json(TRY(read_file(path)), {.max_depth = 128});
  const std::int64_t version = session ? (*session)["version"].to_int().value_or(0) : 0;
  if (version > hook_session_version) return bad_input("{} was written by a newer cofferdam; upgrade", path);
  if (version != hook_session_version) return bad_input("{} is damaged; start a new session", path);
  return session;
}

void prune_hook_sessions(const std::string& folder) {
  for (const FolderEntry& entry : list_folder(folder).value_or(std::vector<FolderEntry>{})) {
    const std::string path = join_path(folder, entry.name);
    const std::optional<struct stat> status = status_of(path);
    const bool old = status && from_millis(status->st_mtime * 1000) + hook_session_lifetime < now();
    if (old && entry.name.ends_with(".json")) unlink(path.c_str());
  }
}

Result<authority::Options> hook_authority_options(const StandaloneOptions& options) {
  authority::Options wanted{
      .policy = options.tools.policy, .task = options.task, .tainted = !options.trusted_workspace};
  if (options.tools.ready_provenance) {
    policy::ToolWords words = options.tools.tool_words;
    words.annotated.emplace_back("*");
    const Json ready = policy::provenance_policy(gateway::claude_code_tools(), words, options.task);
    wanted.policy = TRY(wanted.policy.with_rules_of(TRY(policy::Policy::parse(ready))));
  }
  return wanted;
}

}  // namespace

Result<Json> answer_hook_here(const gateway::HookEvent& event, const StandaloneOptions& options,
                              const Environment& host) {
  if (!event.is_about_tool()) return Json();
  const gateway::HookOptions hook{.trusted = TRY(authority::ToolSet::of(options.tools.trusted))};

  // The harness runs hooks for parallel calls at once, and each must see the uses of the others.
  const std::string folder = TRY(host.state_folder("hooks"));
  const Fd lock = TRY(lock_file(join_path(folder, "lock")));
  const std::string path = join_path(folder, sha256_hex(event.session).substr(0, 32) + ".json");
  const Json session = TRY(read_hook_session(path));

  const std::string run = session.is_null() ? ledger::new_run_id(now()) : session["run"].text();
  // It is written once, by `close`, and an error there blocks the call.
  LedgerJournal journal(host, run, [](const Error&) {});
  authority::Authority authority(TRY(hook_authority_options(options)), journal);
  if (session.is_null()) {
    prune_hook_sessions(folder);
    journal.record_start(events::Intent::hook, "claude-code", !options.trusted_workspace);
    authority.begin();
  } else {
    TRY(authority.restore(session["history"]));
  }

  Json answer = gateway::answer_hook(event, {.authority = authority, .journal = journal, .run = run}, hook);
  const Json updated =
      Json::object({{"version", hook_session_version}, {"run", run}, {"history", authority.history()}});
  if (updated != session) TRY(write_file(path, updated.dump() + "\n"));
  TRY(journal.close());
  return answer;
}

}  // namespace cofferdam::run
