#include "snapshot/store/archive.hpp"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "base/text/text.hpp"
#include "storage/record.hpp"

namespace cofferdam::snapshot {
namespace {

constexpr std::string_view header_member = "snapshot.json";
constexpr std::string_view home_member = "home/";
constexpr std::size_t max_archive_header = std::size_t{128} << 20;

using ArchiveHandle = std::unique_ptr<archive, int (*)(archive*)>;

std::string archive_trouble(const ArchiveHandle& handle) {
  const char* message = archive_error_string(handle.get());
  return printable(message != nullptr ? message : "it ends too early");
}

class ArchiveWriter final : public EntrySink {
 public:
  Status open(int output) {
    archive* const handle = handle_.get();
    return check(archive_write_set_format_pax(handle) == ARCHIVE_OK &&
                 archive_write_add_filter_zstd(handle) == ARCHIVE_OK &&
                 archive_write_set_bytes_in_last_block(handle, 1) == ARCHIVE_OK &&
                 archive_write_open_fd(handle, output) == ARCHIVE_OK);
  }

  Status add(const std::string& path, const Entry& entry) {
    const std::unique_ptr<archive_entry, void (*)(archive_entry*)> member(archive_entry_new(),
                                                                          archive_entry_free);
    const storage::Node& node = entry.node;
    const mode_t type = node.is_folder()                       ? AE_IFDIR
                        : node.type == storage::NodeType::link ? AE_IFLNK
                                                               : AE_IFREG;
    const timespec modified = storage::to_timespec(node.modified);
    archive_entry_copy_pathname(member.get(), path.c_str());
    archive_entry_set_mode(member.get(), type | (node.mode & 0777));
    archive_entry_set_size(member.get(), static_cast<la_int64_t>(node.size));
    archive_entry_set_mtime(member.get(), modified.tv_sec, modified.tv_nsec);
    if (node.type == storage::NodeType::link) archive_entry_copy_symlink(member.get(), entry.target.c_str());
    // The warning is for a name that is not ASCII, which is then written as plain bytes.
    const int status = archive_write_header(handle_.get(), member.get());
    return check(status == ARCHIVE_OK || status == ARCHIVE_WARN);
  }

  Status begin(const Entry& entry) override { return add(std::string(home_member) + entry.path, entry); }
  Status write(std::string_view bytes) override {
    return check(archive_write_data(handle_.get(), bytes.data(), bytes.size()) == std::ssize(bytes));
  }
  Status finish() override { return check(archive_write_close(handle_.get()) == ARCHIVE_OK); }

 private:
  Status check(bool ok) const {
    return ok ? Status() : fail("cannot write the archive: {}", archive_trouble(handle_));
  }

  ArchiveHandle handle_{archive_write_new(), archive_write_free};
};

class ArchiveReader {
 public:
  ArchiveReader(std::uint64_t max_size, std::size_t max_entries)
      : max_size_(max_size), max_entries_(max_entries) {}

  Result<ArchiveHeader> read(int input, EntrySink& sink) {
    archive* const handle = handle_.get();
    // Anything but ARCHIVE_OK would mean that libarchive starts a program to decompress.
    if (archive_read_support_filter_zstd(handle) != ARCHIVE_OK ||
        archive_read_support_filter_gzip(handle) != ARCHIVE_OK ||
        archive_read_support_format_tar(handle) != ARCHIVE_OK) {
      return fail("this libarchive lacks zstd or gzip");
    }
    if (archive_read_open_fd(handle, input, buffer_.size()) != ARCHIVE_OK) return damaged();
    ArchiveHeader header = TRY(read_header());
    for (std::size_t count = 0;; ++count) {
      std::optional<Entry> entry = TRY(next());
      if (!entry) break;
      if (count == max_entries_) return bad_input("it holds more than {} files", max_entries_);
      if (entry->path + "/" == home_member && entry->node.is_folder()) continue;
      if (!entry->path.starts_with(home_member)) {
        return bad_input("`{}` would lie outside the home", printable(entry->path, 200));
      }
      entry->path.erase(0, home_member.size());
      if (entry->node.size > max_size_ - content_) {
        return bad_input("it unpacks to more than {}; if that is right, raise `max_import` under [snapshots]",
                         format_size(max_size_));
      }
      content_ += entry->node.size;
      TRY(sink.begin(*entry));
      for (std::string_view piece; !(piece = TRY(next_piece())).empty();) TRY(sink.write(piece));
    }
    TRY(sink.finish());
    return header;
  }

 private:
  [[nodiscard]] Failure damaged() const {
    return bad_input("it is damaged, or is no tar archive: {}", archive_trouble(handle_));
  }

  /// Counts what headers take too, and holes, which take nothing in the archive.
  [[nodiscard]] Status check_expansion() const {
    const auto unpacked = std::max<std::uint64_t>(delivered_, archive_filter_bytes(handle_.get(), 0));
    const auto packed = static_cast<std::uint64_t>(archive_filter_bytes(handle_.get(), -1));
    if (unpacked <= expansion_allowance || unpacked / max_expansion <= packed) return {};
    return bad_input(
        "it unpacks to more than {} times its size, like a decompression bomb; if that is right, "
        "decompress it first and import the plain tar file",
        max_expansion);
  }

  Result<std::optional<Entry>> next() {
    archive_entry* member = nullptr;
    const int status = archive_read_next_header(handle_.get(), &member);
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) return damaged();
    TRY(check_expansion());
    const auto text = [](const char* value) { return std::string(value != nullptr ? value : ""); };
    Entry entry{.path = text(archive_entry_pathname(member)), .target = text(archive_entry_symlink(member))};
    if (archive_entry_hardlink(member) != nullptr)
      return bad_input("`{}` is a hard link", printable(entry.path, 200));
    if (archive_entry_size(member) < 0) return damaged();
    entry.node = storage::Node::from(*archive_entry_stat(member));
    if (entry.node.type != storage::NodeType::file) entry.node.size = 0;
    if (entry.node.is_folder() && entry.path.ends_with('/')) entry.path.pop_back();
    return entry;
  }

  Result<std::string_view> next_piece() {
    const la_ssize_t size = archive_read_data(handle_.get(), buffer_.data(), buffer_.size());
    if (size < 0) return damaged();
    delivered_ += static_cast<std::uint64_t>(size);
    TRY(check_expansion());
    return std::string_view(buffer_.data(), static_cast<std::size_t>(size));
  }

  Result<ArchiveHeader> read_header() {
    const std::optional<Entry> first = TRY(next());
    if (!first || first->path != header_member || first->node.size > max_archive_header) {
      return bad_input("it does not start with {}, so `cofferdam snapshot export` did not write it",
                       header_member);
    }
    std::string text;
    for (std::string_view piece; !(piece = TRY(next_piece())).empty();) text += piece;
    return storage::decode_stored<ArchiveHeader>(TRY(storage::parse_record(text, snapshot_version)));
  }

  ArchiveHandle handle_{archive_read_new(), archive_read_free};
  std::string buffer_ = std::string(std::size_t{256} << 10, '\0');
  std::uint64_t max_size_;
  std::size_t max_entries_;
  std::uint64_t content_ = 0;
  std::uint64_t delivered_ = 0;
};

}  // namespace

void ArchiveHeader::fields(Shape& shape) {
  shape.field("digest", digest);
  shape.field("name", name);
  shape.defaulted("memory", memory);
}

Status write_archive(const std::string& digest, const Manifest& manifest, const Blocks& blocks, int output) {
  const std::string header =
      storage::with_version(encode(ArchiveHeader{digest, manifest.name, manifest.memory}), snapshot_version)
          .pretty() +
      "\n";
  ArchiveWriter writer;
  TRY(writer.open(output));
  TRY(writer.add(std::string(header_member),
                 {.node = {.type = storage::NodeType::file, .mode = 0600, .size = header.size()}}));
  TRY(writer.write(header));
  return replay(manifest, blocks, writer);
}

Result<ArchiveHeader> read_archive(int input, std::uint64_t max_size, EntrySink& sink,
                                   std::size_t max_entries) {
  return ArchiveReader(max_size, max_entries).read(input, sink);
}

}  // namespace cofferdam::snapshot
