#include "secrets/scan/worker.hpp"

#include <algorithm>

#include "base/library/library.hpp"
#include "base/os/memory_file.hpp"
#include "base/text/encoding.hpp"
#include "base/worker/worker.hpp"
#include "secrets/detect/rules.hpp"
#include "secrets/scan/reader.hpp"

namespace cofferdam::secrets {
namespace {

constexpr std::string_view with_zlib = "zlib";

std::vector<int> descriptor_numbers(const std::vector<Fd>& files) {
  std::vector<int> numbers;
  numbers.reserve(files.size());
  for (const Fd& file : files) numbers.push_back(file.get());
  return numbers;
}

Status prepare_scans(std::string_view argument) {
  return argument == with_zlib ? load_libraries({Library::zlib}) : Status();
}

Status serve_scans(const Channel& parent) {
  ScanReader reader;
  return serve_requests<std::variant<SearchFiles, LookUpPaths, SearchPack>>(
      parent, [&](const auto& request, std::vector<Fd>& files) {
        return reader.answer(request, descriptor_numbers(files));
      });
}

COFFERDAM_WORKER scan_job{"cofferdam-scan", serve_scans, prepare_scans};

bool is_hex_of_size(std::string_view text, std::size_t size) {
  return text.size() == size && from_hex(text);
}

Failure senseless_scan_answer() {
  return fail("the worker {} gave an answer that makes no sense", scan_job.name);
}

/// Kinds and fingerprints are printed and recorded, and a line of 0 would mean a variable.
Result<std::vector<SearchedFile>> checked_answers(SearchedFiles answer, std::size_t count) {
  const auto is_sound = [](const Detection& one) {
    const Finding& finding = one.finding;
    return finding.line > 0 && is_hex_of_size(finding.fingerprint, 16) && finding.kind.size() <= 40 &&
           std::ranges::all_of(finding.kind, rules::is_base64url);
  };
  const auto all_sound = [&](const SearchedFile& file) { return std::ranges::all_of(file.found, is_sound); };
  if (answer.files.size() != count || !std::ranges::all_of(answer.files, all_sound))
    return senseless_scan_answer();
  return std::move(answer.files);
}

}  // namespace

struct ScanWorker::State {
  std::unique_ptr<Worker> process;
  bool has_zlib = false;
  ScanReader here;
};

ScanWorker::ScanWorker() : state_(std::make_unique<State>()) {}
ScanWorker::~ScanWorker() = default;

template <class Request>
Result<typename Request::Reply> ScanWorker::ask(const Request& request, const std::vector<Fd>& files,
                                                bool inflates) {
  if (!confined) return state_->here.answer(request, descriptor_numbers(files));
  // Once confined it can load no library, so one that lacks zlib makes way for another.
  if (!state_->process || (inflates && !state_->has_zlib)) {
    state_->process = TRY(Worker::start(scan_job, {.argument = std::string(inflates ? with_zlib : "")}));
    state_->has_zlib = inflates;
  }
  auto reply = state_->process->call(request, descriptor_numbers(files));
  // Whatever went wrong, it is no fault of the user's input.
  if (!reply) return fail("the search for credentials failed: {}", reply.error().message);
  return reply;
}

Result<std::vector<SearchedFile>> ScanWorker::search(const SearchFiles& request,
                                                     const std::vector<Fd>& files) {
  if (std::ranges::all_of(request.files, [](const FileToSearch& file) { return file.size == 0; }))
    return std::vector<SearchedFile>(request.files.size());
  const bool inflates = std::ranges::any_of(request.files, [](const FileToSearch& file) {
    return file.form == FileForm::history || file.form == FileForm::loose_blob;
  });
  return checked_answers(TRY(ask(request, files, inflates)), request.files.size());
}

Result<std::vector<SearchedFile>> ScanWorker::search(const SearchPack& request,
                                                     const std::vector<Fd>& files) {
  return checked_answers(TRY(ask(request, files, true)), request.blobs.size());
}

Result<BlobIds> ScanWorker::look_up(const LookUpPaths& request, const std::vector<Fd>& files) {
  // The blobs are read next.
  BlobIds found = TRY(ask(request, files, true));
  const auto is_id = [](const std::string& id) {
    return id.empty() || is_hex_of_size(id, 40) || is_hex_of_size(id, 64);
  };
  if (found.ids.size() != request.paths.size() || !is_id(found.shared) ||
      !std::ranges::all_of(found.ids, is_id))
    return senseless_scan_answer();
  return found;
}

Result<std::vector<SearchedFile>> ScanWorker::search(std::string_view bytes, std::vector<FileToSearch> pieces,
                                                     bool values) {
  std::vector<Fd> files;
  files.push_back(TRY(memory_file(bytes)));
  std::vector<SearchedFile> answers =
      TRY(search(SearchFiles{.files = std::move(pieces), .values = values}, files));
  const auto is_searched = [](const SearchedFile& piece) { return piece.content == FileContent::searched; };
  if (!std::ranges::all_of(answers, is_searched)) return senseless_scan_answer();
  return answers;
}

Result<std::vector<Detection>> ScanWorker::detect(std::string_view text, std::string_view path) {
  std::vector<SearchedFile> searched =
      TRY(search(text, {{FileForm::piece, role_of(path), 0, text.size()}}, true));
  for (Detection& found : searched[0].found) found.finding.path = path;
  return std::move(searched[0].found);
}

Result<std::vector<Finding>> ScanWorker::find(std::string_view text, std::string_view path) {
  std::vector<SearchedFile> searched = TRY(search(text, {{FileForm::piece, role_of(path), 0, text.size()}}));
  std::vector<Finding> findings;
  for (Detection& found : searched[0].found) findings.emplace_back(std::move(found.finding)).path = path;
  return findings;
}

}  // namespace cofferdam::secrets
