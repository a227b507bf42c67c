// An image of the store, as plain data.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/json/record.hpp"
#include "base/os/environment.hpp"

namespace cofferdam::image {

struct Layer {
  std::string digest;      ///< "sha256:HEX" of the blob, which may be compressed.
  std::string diff_id;     ///< Of the tar archive in it.
  std::uint64_t size = 0;  ///< Of that archive.

  void fields(Shape& shape) {
    shape.field("digest", digest);
    shape.field("diff_id", diff_id);
    shape.field("size", size);
  }
};

struct Image {
  std::string id;                  ///< "sha256:HEX" of the config, as Docker's image id.
  std::string manifest;            ///< "sha256:HEX".
  std::vector<std::string> names;  ///< In full: "docker.io/library/debian:12", or "NAME@sha256:HEX".
  /// The whole config document: `architecture`, `os`, `created`, `rootfs`, `history`, and `config` with
  /// `Env`, `User`, `WorkingDir`, `Entrypoint`, `Cmd`, `Labels`, `Healthcheck` and the rest. The image's
  /// author wrote it.
  Json config;
  std::vector<Layer> layers;  ///< Lowest first.
  std::uint64_t size = 0;     ///< Of the layers' archives, uncompressed.
  Time added;

  void fields(Shape& shape) {
    shape.field("id", id);
    shape.field("manifest", manifest);
    shape.field("names", names);
    shape.field("config", config);
    shape.field("layers", layers);
    shape.field("size", size);
    shape.field("added", added);
  }
};

/// Whether `reference` is `oci:`, `oci-archive:` or `docker-archive:` and a path. Whoever takes references
/// from somebody who may not read the host's files must refuse these.
bool names_a_path(std::string_view reference);
/// "debian" is "docker.io/library/debian:latest". What is no valid name is bad input.
Result<std::string> full_name(std::string_view name);
/// The reverse, as Docker prints it: "debian:latest".
std::string short_name(std::string_view full);

/// Checks a reference as a person wrote it, and makes a path in it absolute.
Result<std::string> settle_reference(std::string_view reference, const Environment& host,
                                     std::string_view base);

/// "sha256:" and 64 hexadecimal digits.
bool is_digest(std::string_view text);

/// A digest without "sha256:".
std::string digits_of(std::string_view digest);

/// For `images` in [engine]. A pattern is a shell's, for the full name or the short one; without a tag it
/// takes any.
bool matches_pattern(const std::string& pattern, const std::string& full);

}  // namespace cofferdam::image
