#include "workspace/git/reader.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/worker/worker.hpp"

namespace cofferdam::workspace {
namespace {

struct ParseGitConfig {
  static constexpr std::string_view verb = "config";
  using Reply = std::vector<GitSetting>;
  std::string text;

  void fields(Shape& shape) { shape.field("text", text); }
};

struct FindRiskyKeys {
  static constexpr std::string_view verb = "risky";
  using Reply = std::vector<std::string>;
  std::string before;
  std::string after;
  std::set<std::string> own_worktrees;

  void fields(Shape& shape) {
    shape.field("before", before);
    shape.field("after", after);
    shape.field("own_worktrees", own_worktrees);
  }
};

struct MakeHarmlessConfig {
  static constexpr std::string_view verb = "harmless";
  using Reply = std::optional<std::string>;
  std::string before;
  std::string after;

  void fields(Shape& shape) {
    shape.field("before", before);
    shape.field("after", after);
  }
};

/// This and the next three come with an index.
struct DigestIndex {
  static constexpr std::string_view verb = "digest";
  using Reply = std::string;

  void fields(Shape& /*shape*/) {}
};

/// May come with a second.
struct CompareIndexes {
  static constexpr std::string_view verb = "compare";
  using Reply = std::vector<std::uint64_t>;

  void fields(Shape& /*shape*/) {}
};

struct FindInIndex {
  static constexpr std::string_view verb = "find";
  using Reply = std::vector<IndexedFile>;
  std::vector<std::string> paths;

  void fields(Shape& shape) { shape.field("paths", paths); }
};

/// Comes with the file to write, too.
struct RemarkIndex {
  static constexpr std::string_view verb = "mark";
  using Reply = std::vector<std::string>;
  std::vector<std::string> paths;
  bool marked = false;

  void fields(Shape& shape) {
    shape.field("paths", paths);
    shape.field("marked", marked);
  }
};

Result<std::string> read_index(const Fd& file) {
  if (::lseek(file.get(), 0, SEEK_SET) != 0) return fail_errno("cannot read git's index");
  return read_all(file.get(), max_git_index);
}

Status serve_git_files(const Channel& parent) {
  using Files = std::vector<Fd>;
  using Requests = std::variant<ParseGitConfig, FindRiskyKeys, MakeHarmlessConfig, DigestIndex,
                                CompareIndexes, FindInIndex, RemarkIndex>;
  return serve_requests<Requests>(
      parent,
      Overloaded{
          [](const ParseGitConfig& request, Files& /*files*/) -> Result<ParseGitConfig::Reply> {
            return parse_git_config(request.text).value_or(std::vector<GitSetting>());
          },
          [](const FindRiskyKeys& request, Files& /*files*/) -> Result<FindRiskyKeys::Reply> {
            return risky_git_changes(request.before, request.after, [&](const std::string& value) {
              return request.own_worktrees.contains(value);
            });
          },
          [](const MakeHarmlessConfig& request, Files& /*files*/) -> Result<MakeHarmlessConfig::Reply> {
            return harmless_git_changes(request.before, request.after);
          },
          [](const DigestIndex& /*request*/, Files& files) -> Result<DigestIndex::Reply> {
            return git_index_digest(TRY(read_index(files.at(0))));
          },
          [](const CompareIndexes& /*request*/, Files& files) -> Result<CompareIndexes::Reply> {
            const std::string one = TRY(read_index(files.at(0)));
            return differing_index_paths(one, files.size() > 1 ? TRY(read_index(files[1])) : "");
          },
          [](const FindInIndex& request, Files& files) -> Result<FindInIndex::Reply> {
            return find_in_index(TRY(read_index(files.at(0))), request.paths);
          },
          [](const RemarkIndex& request, Files& files) -> Result<RemarkIndex::Reply> {
            const std::string bytes = TRY(read_index(files.at(0)));
            std::optional<Remarked> index =
                (request.marked ? mark_in_index : unmark_in_index)(bytes, request.paths);
            if (!index) return bad_input("git's index is split or damaged");
            TRY(write_all(files.at(1).get(), index->bytes));
            return std::move(index->paths);
          }});
}

COFFERDAM_WORKER git_files_job{"cofferdam-git", serve_git_files};

}  // namespace

GitReader::GitReader() = default;
GitReader::GitReader(GitReader&&) noexcept = default;
GitReader::~GitReader() = default;

template <class Request>
Result<typename Request::Reply> GitReader::ask(const Request& request, const std::vector<int>& descriptors) {
  if (!worker_) worker_ = TRY(Worker::start(git_files_job));
  return worker_->call(request, descriptors);
}

template <class Request>
std::optional<typename Request::Reply> GitReader::ask_or_remember(const Request& request) {
  Result<typename Request::Reply> reply = ask(request);
  if (reply) return std::optional<typename Request::Reply>(std::in_place, std::move(*reply));
  if (status_) status_ = Failure(reply.error().within("cannot read git's config"));
  return std::nullopt;
}

std::vector<GitSetting> GitReader::settings(const std::string& text) {
  constexpr std::size_t most_remembered = 16;
  if (const auto known = parsed_.find(text); known != parsed_.end()) return known->second;
  if (parsed_.size() == most_remembered) parsed_.clear();
  return parsed_[text] = ask_or_remember(ParseGitConfig{text}).value_or(std::vector<GitSetting>());
}

std::vector<std::string> GitReader::risky_changes(const std::string& before, const std::string& after,
                                                  const WorktreeCheck& is_own_worktree) {
  FindRiskyKeys request{before, after};
  for (const GitSetting& setting : settings(after)) {
    if (setting.key() == "core.worktree" && setting.value && is_own_worktree(*setting.value))
      request.own_worktrees.insert(*setting.value);
  }
  return ask_or_remember(request).value_or(std::vector<std::string>{"text that cannot be parsed"});
}

std::optional<std::string> GitReader::harmless_changes(const std::string& before, const std::string& after) {
  return ask_or_remember(MakeHarmlessConfig{before, after}).value_or(std::nullopt);
}

Result<std::string> GitReader::index_digest(int index) {
  return ask(DigestIndex{}, {index});
}

Result<std::vector<std::uint64_t>> GitReader::differing_paths(int one, int other) {
  return ask(CompareIndexes{}, other < 0 ? std::vector{one} : std::vector{one, other});
}

Result<std::vector<IndexedFile>> GitReader::find(int index, const std::vector<std::string>& paths) {
  return ask(FindInIndex{paths}, {index});
}

Result<std::vector<std::string>> GitReader::mark(int index, int output,
                                                 const std::vector<std::string>& paths) {
  return ask(RemarkIndex{paths, true}, {index, output});
}

Result<std::vector<std::string>> GitReader::unmark(int index, int output,
                                                   const std::vector<std::string>& paths) {
  return ask(RemarkIndex{paths, false}, {index, output});
}

}  // namespace cofferdam::workspace
