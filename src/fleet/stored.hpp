// The small JSON files in which the service and `batch` keep their state. Each carries a format version.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json/record.hpp"

namespace cofferdam::fleet {

inline constexpr int stored_format_version = 1;

/// A time as these files spell it: "2026-01-02T03:04:05.678Z".
struct StoredTime {
  Time time;
};
/// A time that must be stated, as null if there is none.
struct StoredExpiry {
  std::optional<Time> time;
};

/// Refuses a record that has no version, or a newer one.
Status check_stored_version(const Json& record);

template <Record T>
Result<T> decode_stored(const Json& record) {
  TRY(check_stored_version(record));
  auto decoded = decode<T>(record, {.ignore_unknown = true});
  if (!decoded) return fail("the record is damaged: {}", decoded.error().message);
  return decoded;
}

Result<std::optional<Json>> read_stored_json(const std::string& path);

/// Nothing if there is no such file.
template <Record T>
Result<std::optional<T>> read_stored(const std::string& path) {
  const std::optional<Json> stored = TRY(read_stored_json(path));
  if (!stored) return std::nullopt;
  auto decoded = decode_stored<T>(*stored);
  if (!decoded) return Failure(decoded.error().in_file(path));
  return *std::move(decoded);
}

/// Takes an encoded record. Adds the version, and makes the folder. On return it outlives a loss of power.
Status write_stored(const std::string& path, Json record);
/// The names, without ".json", of the records in `folder`, which need not exist.
Result<std::vector<std::string>> list_stored(const std::string& folder);

}  // namespace cofferdam::fleet

namespace cofferdam {

template <>
struct Coder<fleet::StoredTime> {
  static std::string_view name() { return "time"; }
  static Json write(fleet::StoredTime value, Coding /*coding*/) { return format_time(value.time); }
  static Status read(const Json& json, fleet::StoredTime& value, Coding coding);
};

template <>
struct Coder<fleet::StoredExpiry> {
  static std::string_view name() { return "time or null"; }
  static Json write(const fleet::StoredExpiry& value, Coding coding);
  static Status read(const Json& json, fleet::StoredExpiry& value, Coding coding);
};

}  // namespace cofferdam
