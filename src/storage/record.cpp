#include "storage/record.hpp"

#include <algorithm>

#include "base/text/encoding.hpp"
#include "base/text/text.hpp"

namespace cofferdam {
namespace {

struct EncodedBytes {
  std::string& bytes;
  [[nodiscard]] bool empty() const { return bytes.empty(); }
};

struct EncodedList {
  std::vector<std::string>& list;
};

}  // namespace

template <>
struct Coder<EncodedBytes> {
  static std::string_view name() { return "percent-encoded text"; }
  static Json write(const EncodedBytes& value, Coding /*coding*/) {
    return storage::encode_bytes(value.bytes);
  }
  static Status read(const Json& json, EncodedBytes& value, Coding /*coding*/) {
    value.bytes = TRY(storage::decode_bytes(json));
    return {};
  }
};

template <>
struct Coder<EncodedList> {
  static std::string_view name() { return "list of percent-encoded text"; }
  static Json write(const EncodedList& value, Coding /*coding*/) { return storage::encode_each(value.list); }
  static Status read(const Json& json, EncodedList& value, Coding /*coding*/) {
    if (!json.is_array()) return wrong_type(json, "a list");
    value.list = TRY(storage::decode_each(json));
    return {};
  }
};

}  // namespace cofferdam

namespace cofferdam::storage {

Result<Json> parse_record(std::string_view text, int version) {
  Result<Json> record = parse_json(text);
  if (!record) return Failure(record.error().within("damaged"));
  const std::int64_t found = (*record)["version"].to_int().value_or(0);
  if (found < 1) return bad_input("damaged: it has no format version");
  if (found > version) {
    return bad_input("it has format version {}, and this Cofferdam reads up to {}; use a newer one", found,
                     version);
  }
  return record;
}

Json with_version(Json record, int version) {
  record.members().emplace(record.members().begin(), "version", version);
  return record;
}

Result<Json> read_record(const std::string& path, int version) {
  constexpr std::size_t max_record = std::size_t{2} << 30;
  const Result<std::string> text = read_file(path, max_record);
  if (!text && text.error().code == ENOENT) return Json();
  if (!text) return Failure(text.error());
  Result<Json> record = parse_record(*text, version);
  if (!record) return Failure(record.error().in_file(path));
  return record;
}

Status write_record(const std::string& path, int version, Json record, Durability durability) {
  return write_file(path, with_version(std::move(record), version).dump() + "\n", 0600, durability);
}

std::string encode_bytes(std::string_view bytes) {
  return percent_encode(bytes, "/ *:@+,=");
}

Result<std::string> decode_bytes(const Json& value) {
  std::optional<std::string> bytes = percent_decode(value.text());
  if (!value.is_string() || !bytes) return bad_input("damaged: a name is missing or wrongly encoded");
  return std::move(*bytes);
}

Json encode_each(const std::vector<std::string>& values) {
  Json encoded = Json::array();
  for (const std::string& value : values) encoded.push(encode_bytes(value));
  return encoded;
}

Result<std::vector<std::string>> decode_each(const Json& values) {
  std::vector<std::string> decoded;
  for (const Json& value : values.items()) decoded.push_back(TRY(decode_bytes(value)));
  return decoded;
}

void encoded_field(Shape& shape, std::string_view key, std::string& bytes) {
  EncodedBytes encoded{bytes};
  shape.field(key, encoded);
}

void encoded_field(Shape& shape, std::string_view key, std::vector<std::string>& list) {
  EncodedList encoded{list};
  shape.field(key, encoded);
}

void sparse_encoded_field(Shape& shape, std::string_view key, std::string& bytes) {
  EncodedBytes encoded{bytes};
  shape.sparse(key, encoded);
}

Result<std::size_t> decode_position(const Json& value, std::span<const std::string_view> names) {
  const auto found = std::find(names.begin(), names.end(), value.text());
  if (found == names.end()) return bad_input("damaged: `{}` is no known value", printable(value.text(), 40));
  return static_cast<std::size_t>(found - names.begin());
}

bool is_digest(std::string_view text) {
  return text.size() == 64 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool is_plain_path(std::string_view path) {
  if (path.empty() || path.contains('\0')) return false;
  const std::vector<std::string_view> parts = split(path, '/');
  return std::none_of(parts.begin(), parts.end(),
                      [](std::string_view part) { return part.empty() || part == "." || part == ".."; });
}

}  // namespace cofferdam::storage
