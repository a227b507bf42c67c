#include "snapshot/store/blocks.hpp"

#include <fcntl.h>
#include <unistd.h>
#include <zstd.h>

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"
#include "storage/tree.hpp"

namespace cofferdam::snapshot {

Compressor::Compressor() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {}

Result<std::string_view> Compressor::compress(std::string_view bytes) {
  constexpr int level = 1;
  if (!context_) return fail("there is no memory to compress with");
  buffer_.resize(std::max(buffer_.size(), ZSTD_compressBound(bytes.size())));
  const std::size_t size =
      ZSTD_compressCCtx(context_.get(), buffer_.data(), buffer_.size(), bytes.data(), bytes.size(), level);
  if (ZSTD_isError(size) != 0) return fail("cannot compress: {}", ZSTD_getErrorName(size));
  return std::string_view(buffer_).substr(0, size);
}

Result<std::string> Blocks::read(const std::string& digest, std::size_t limit) const {
  const std::string path = join_path(published(), digest);
  const Result<std::string> packed = read_file(path, ZSTD_compressBound(limit));
  if (!packed && packed.error().code != ENOENT && packed.error().code != 0) return Failure(packed.error());
  const unsigned long long size = packed ? ZSTD_getFrameContentSize(packed->data(), packed->size()) : 0;
  if (packed && size <= limit) {
    std::string bytes(size, '\0');
    if (ZSTD_decompress(bytes.data(), bytes.size(), packed->data(), packed->size()) == size &&
        sha256_hex(bytes) == digest) {
      return bytes;
    }
  }
  return bad_input("{} is {}", path, exists(path) ? "damaged" : "missing");
}

std::string Blocks::stamp(const std::string& digest) const {
  const std::optional<struct stat> status = status_of(join_path(published(), digest));
  return status ? fmt::format("{}:{}", status->st_size, storage::Node::from(*status).changed) : "";
}

Status Blocks::reset() const {
  return remove_tree(incoming());
}

Result<std::string> Blocks::add(std::string_view bytes, Compressor& compressor) const {
  std::string digest = sha256_hex(bytes);
  const std::string_view packed = TRY(compressor.compress(bytes));
  if (read_file(join_path(published(), digest), packed.size()) == packed) return digest;
  TRY(make_folders(incoming()));
  const Result<Fd> file = open_file(join_path(incoming(), digest), O_WRONLY | O_CREAT | O_EXCL);
  if (!file && file.error().code == EEXIST) return digest;
  if (!file) return Failure(file.error());
  TRY(write_all(file->get(), packed));
  // The disk can work while the next block is compressed.
  ::sync_file_range(file->get(), 0, 0, SYNC_FILE_RANGE_WRITE);
  return digest;
}

Status Blocks::publish() const {
  if (!exists(incoming())) return {};
  std::vector<std::string> digests;
  for (FolderEntry& entry : TRY(list_folder(incoming()))) digests.push_back(std::move(entry.name));
  storage::Tree tree = TRY(storage::Tree::open(TRY(real_path(incoming()))));
  TRY(storage::sync_files(tree, digests));
  TRY(make_folders(published()));
  const Fd folder = TRY(open_file(published(), O_RDONLY | O_DIRECTORY));
  for (const std::string& digest : digests) {
    if (::renameat(AT_FDCWD, join_path(incoming(), digest).c_str(), folder.get(), digest.c_str()) != 0) {
      return fail_errno("cannot store a block in {}", published());
    }
  }
  if (::fsync(folder.get()) != 0) return fail_errno("cannot sync {}", published());
  return reset();
}

Status Blocks::remove_all_but(const std::set<std::string>& digests) const {
  for (const FolderEntry& entry : list_folder(published()).value_or(std::vector<FolderEntry>())) {
    if (!digests.contains(entry.name)) TRY(remove_tree(join_path(published(), entry.name)));
  }
  return {};
}

}  // namespace cofferdam::snapshot
