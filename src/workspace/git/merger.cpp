#include "workspace/git/merger.hpp"

#include <fcntl.h>
#include <git2/global.h>
#include <git2/merge.h>
#include <git2/odb.h>

#include "base/library/library.hpp"
#include "base/os/files.hpp"
#include "base/text/path.hpp"
#include "base/worker/worker.hpp"

namespace cofferdam::workspace {
namespace {

struct MergeTexts {
  static constexpr std::string_view verb = "merge";
  using Reply = std::optional<std::string>;
  std::string base;
  std::string ours;
  std::string theirs;

  void fields(Shape& shape) {
    shape.field("base", base);
    shape.field("ours", ours);
    shape.field("theirs", theirs);
  }
};

struct ReadBlob {
  static constexpr std::string_view verb = "blob";
  using Reply = std::optional<std::string>;
  std::string objects;
  std::string id;

  void fields(Shape& shape) {
    shape.field("objects", objects);
    shape.field("id", id);
  }
};

Result<MergeTexts::Reply> merge_texts(const MergeTexts& texts) {
  const auto input = [](const std::string& text) {
    return git_merge_file_input{
        .version = GIT_MERGE_FILE_INPUT_VERSION, .ptr = text.data(), .size = text.size()};
  };
  const git_merge_file_input base = input(texts.base);
  const git_merge_file_input ours = input(texts.ours);
  const git_merge_file_input theirs = input(texts.theirs);
  git_merge_file_result result{};
  if (git_merge_file(&result, &base, &ours, &theirs, nullptr) != 0) return fail("libgit2 cannot merge them");
  MergeTexts::Reply merged;
  if (result.automergeable != 0) merged.emplace(result.len == 0 ? "" : result.ptr, result.len);
  git_merge_file_result_free(&result);
  return merged;
}

Result<ReadBlob::Reply> read_blob(const ReadBlob& request) {
  git_oid id{};
  git_odb* store = nullptr;
  git_odb_object* object = nullptr;
  std::size_t size = 0;
  git_object_t type = GIT_OBJECT_INVALID;
  ReadBlob::Reply text;
  if (git_oid_fromstrn(&id, request.id.data(), request.id.size()) == 0 &&
      git_odb_open(&store, request.objects.c_str()) == 0 &&
      git_odb_read_header(&size, &type, store, &id) == 0 && type == GIT_OBJECT_BLOB &&
      size <= max_merged_file && git_odb_read(&object, store, &id) == 0) {
    text.emplace(static_cast<const char*>(git_odb_object_data(object)), git_odb_object_size(object));
  }
  git_odb_object_free(object);
  git_odb_free(store);
  return text;
}

Status prepare_merges(std::string_view /*argument*/) {
  TRY(load_libraries({Library::git2}));
  return git_libgit2_init() > 0 ? Status() : fail("libgit2 cannot start");
}

Status serve_merges(const Channel& parent) {
  return serve_requests<std::variant<MergeTexts, ReadBlob>>(
      parent,
      Overloaded{[](const MergeTexts& texts, std::vector<Fd>& /*files*/) { return merge_texts(texts); },
                 [](const ReadBlob& blob, std::vector<Fd>& /*files*/) { return read_blob(blob); }});
}

COFFERDAM_WORKER merge_job{"cofferdam-merge", serve_merges, prepare_merges};

}  // namespace

Merger::Merger(std::string objects) : objects_(std::move(objects)) {}
Merger::~Merger() = default;

Result<Worker*> Merger::worker() {
  if (worker_) return worker_.get();
  WorkerOptions options;
  Fd folder;
  if (!objects_.empty()) {
    const Fd top = TRY(open_file("/", O_PATH | O_DIRECTORY));
    folder = TRY(open_beneath(top.get(), relative_path(objects_, "/"), O_PATH | O_DIRECTORY));
    options.grants.push_back({descriptor_path(folder.get()), Access::read});
  }
  worker_ = TRY(Worker::start(merge_job, options));
  return worker_.get();
}

Result<std::optional<std::string>> Merger::merge(std::string base, std::string ours, std::string theirs) {
  if (base.contains('\0') || ours.contains('\0') || theirs.contains('\0')) return std::nullopt;
  return TRY(worker())->call(MergeTexts{std::move(base), std::move(ours), std::move(theirs)});
}

Result<std::optional<std::string>> Merger::blob(const std::string& id) {
  return TRY(worker())->call(ReadBlob{objects_, id});
}

}  // namespace cofferdam::workspace
