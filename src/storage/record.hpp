// The versioned JSON files in which stages, labels and snapshots are described.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/json/json.hpp"
#include "base/json/record.hpp"
#include "base/os/files.hpp"

namespace cofferdam::storage {

/// An object whose `version` is at most `version`.
Result<Json> parse_record(std::string_view text, int version);
/// The reverse: puts `version` first.
Json with_version(Json record, int version);
/// JSON null if the file does not exist.
Result<Json> read_record(const std::string& path, int version);
Status write_record(const std::string& path, int version, Json record,
                    Durability durability = Durability::synced);

/// What `parse_record` or `read_record` gave, as a declared record. Keys that a later release added to the
/// same version are passed over.
template <class T>
Result<T> decode_stored(const Json& json) {
  Result<T> record = decode<T>(json, {.ignore_unknown = true});
  return record ? std::move(record) : Failure(record.error().within("damaged"));
}

/// Nothing if the file does not exist.
template <class T>
Result<std::optional<T>> read_stored(const std::string& path, int version) {
  const Json json = TRY(read_record(path, version));
  if (json.is_null()) return std::nullopt;
  Result<T> record = decode_stored<T>(json);
  if (!record) return Failure(record.error().in_file(path));
  return std::move(*record);
}

/// File names are arbitrary bytes and JSON is not, so they are stored percent-encoded.
std::string encode_bytes(std::string_view bytes);
Result<std::string> decode_bytes(const Json& value);
Json encode_each(const std::vector<std::string>& values);
Result<std::vector<std::string>> decode_each(const Json& values);

/// Declare a field that is stored so. They are `Shape::field` and `Shape::sparse`.
void encoded_field(Shape& shape, std::string_view key, std::string& bytes);
void encoded_field(Shape& shape, std::string_view key, std::vector<std::string>& list);
void sparse_encoded_field(Shape& shape, std::string_view key, std::string& bytes);

/// The position of a string among `names`.
Result<std::size_t> decode_position(const Json& value, std::span<const std::string_view> names);
template <class Enum>
Result<Enum> decode_name(const Json& value, std::span<const std::string_view> names) {
  return static_cast<Enum>(TRY(decode_position(value, names)));
}

/// 64 lower-case hexadecimal digits.
bool is_digest(std::string_view text);
/// Relative and not empty, with no NUL and no part that is empty, "." or "..".
bool is_plain_path(std::string_view path);

}  // namespace cofferdam::storage
