#include "secrets/scan/reader.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include "base/text/encoding.hpp"
#include "secrets/scan/git_files.hpp"
#include "secrets/scan/git_objects.hpp"
#include "secrets/secret.hpp"

namespace cofferdam::secrets {
namespace {

constexpr std::size_t first_read_size = 65536;
/// How many times the largest file a pack may expand to.
constexpr std::uint64_t max_git_expansion = 16;

/// A pack may be gigabytes, of which a few pages are wanted. Empty if the file cannot be mapped.
class MappedFile {
 public:
  explicit MappedFile(int fd) {
    const off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    void* start =
        size > 0 ? mmap(nullptr, static_cast<std::size_t>(size), PROT_READ, MAP_PRIVATE, fd, 0) : MAP_FAILED;
    if (start != MAP_FAILED) bytes_ = {static_cast<const char*>(start), static_cast<std::size_t>(size)};
  }
  MappedFile(const MappedFile&) = delete;
  ~MappedFile() {
    if (!bytes_.empty()) munmap(const_cast<char*>(bytes_.data()), bytes_.size());
  }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }

 private:
  std::string_view bytes_;
};

SearchedFile search_history(std::string_view bytes, const std::vector<std::string>& known,
                            std::uint64_t max_size) {
  const GitSearch done =
      search_git_objects(bytes, {known.begin(), known.end()}, max_git_expansion * max_size);
  SearchedFile searched{done.whole || !done.found.empty() ? FileContent::opaque : FileContent::too_large};
  for (const std::string_view value : done.found)
    searched.found.push_back(
        {{"", 1, std::string(known_value_kind), fingerprint(value), {}, true}, std::string(value)});
  return searched;
}

SearchedFile search_blob(const std::optional<std::string>& blob, FileRole role) {
  if (!blob) return {FileContent::unreadable};
  SearchedFile searched{FileContent::searched, ContentSearch().search(*blob, role)};
  for (Detection& detection : searched.found) detection.value.clear();
  return searched;
}

}  // namespace

Result<std::string_view> ScanReader::read_to(int fd, std::uint64_t offset, std::size_t have,
                                             std::size_t size) {
  if (buffer_.size() < size) buffer_.resize(size);
  while (have < size) {
    const ssize_t count = pread(fd, buffer_.data() + have, size - have, static_cast<off_t>(offset + have));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return fail_errno("cannot read");
    if (count > 0) have += static_cast<std::size_t>(count);
  }
  return std::string_view(buffer_.data(), have);
}

Result<SearchedFile> ScanReader::search(int fd, const FileToSearch& file, std::uint64_t max_size) {
  // Of a large file only the start is read, to tell a program from text.
  std::string_view bytes =
      TRY(read_to(fd, file.offset, 0, std::min<std::uint64_t>(file.size, first_read_size)));
  if (file.form == FileForm::plain && is_opaque_content(bytes)) return SearchedFile{FileContent::opaque};
  if (file.size > max_size) return SearchedFile{FileContent::too_large};
  if (file.size > first_read_size) bytes = TRY(read_to(fd, file.offset, bytes.size(), file.size));
  if (file.form == FileForm::history) return search_history(bytes, search_->known(), max_size);
  if (file.form == FileForm::loose_blob) return search_blob(loose_blob(bytes, max_size), file.role);
  return SearchedFile{FileContent::searched, search_->search(bytes, file.role)};
}

Result<SearchedFiles> ScanReader::answer(const SearchFiles& request, const std::vector<int>& files) {
  if (files.size() != request.files.size() && files.size() != 1) return fail("not all files arrived");
  if (!search_ || search_->known() != request.known) search_ = std::make_unique<ContentSearch>(request.known);
  SearchedFiles searched;
  for (std::size_t index = 0; index < request.files.size(); ++index) {
    searched.files.push_back(search(files[index % files.size()], request.files[index], request.max_size)
                                 .value_or(SearchedFile{FileContent::unreadable}));
    if (request.values) continue;
    for (Detection& detection : searched.files.back().found) detection.value.clear();
  }
  return searched;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): every request is answered alike.
Result<BlobIds> ScanReader::answer(const LookUpPaths& request, const std::vector<int>& files) {
  if (files.empty()) return fail("the index did not arrive");
  const MappedFile index(files[0]);
  const MappedFile shared(files.size() > 1 ? files[1] : -1);
  auto ids = blob_ids(index.bytes(), shared.bytes(), {request.paths.begin(), request.paths.end()});
  BlobIds found;
  for (const std::string& path : request.paths) found.ids.push_back(to_hex(ids[path]));
  if (std::ranges::count(found.ids, "") > 0)
    found.shared = to_hex(shared_index_id(index.bytes()).value_or(""));
  return found;
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): as above.
Result<SearchedFiles> ScanReader::answer(const SearchPack& request, const std::vector<int>& files) {
  if (files.size() != 2) return fail("the pack did not arrive");
  const MappedFile index(files[0]);
  const MappedFile pack(files[1]);
  SearchedFiles searched;
  for (const BlobToSearch& blob : request.blobs) {
    const std::string id = from_hex(blob.id).value_or("");
    searched.files.push_back(
        search_blob(packed_blob(index.bytes(), pack.bytes(), id, request.max_size), blob.role));
  }
  return searched;
}

}  // namespace cofferdam::secrets
