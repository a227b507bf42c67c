#include "gate/notes/note.hpp"

#include "base/os/files.hpp"
#include "base/text/encoding.hpp"
#include "base/text/path.hpp"

namespace cofferdam::gate {

GateNote::GateNote(const std::string& state, std::string_view topic, std::string_view subject)
    : path_(fmt::format("{}/gate/{}-{}.json", state, topic, sha256_hex(subject).substr(0, 32))) {}

Result<Json> GateNote::load() const {
  const Result<std::string> text = read_file(path_);
  if (!text) return text.error().code == ENOENT ? Result<Json>() : Failure(text.error());
  const Json note = parse_json(*text).value_or(Json());
  const std::int64_t version = note["version"].to_int().value_or(0);
  if (version > format_version) {
    return bad_input("{} was written by a newer Cofferdam (format {}); upgrade, or delete it", path_,
                     version);
  }
  return version > 0 ? note : Json();
}

Status GateNote::save(Json note) const {
  TRY(make_folders(parent_path(path_)));
  return write_file(path_, note.set("version", format_version).pretty() + "\n", 0600, Durability::cached);
}

Status GateNote::remove() const {
  return remove_tree(path_);
}

Result<Fd> GateNote::lock() const {
  TRY(make_folders(parent_path(path_)));
  return lock_file(path_ + ".lock");
}

}  // namespace cofferdam::gate
