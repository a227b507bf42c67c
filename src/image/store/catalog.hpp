// The store's folder: blobs by digest, a record for each image, the names, and the unpacked layers. Whatever
// is published there is whole, and only the names ever change.
#pragma once

#include <map>
#include <string>
#include <vector>
#include "base/os/fd.hpp"
#include "image/layers/owner.hpp"
#include "image/store/image.hpp"

namespace cofferdam::image {

inline constexpr std::size_t max_image_layers = 127;
inline constexpr std::size_t max_image_document = std::size_t{8} << 20;

struct Names {
  /// What a path held when it was last read.
  struct Source {
    std::string stamp;
    std::string id;

    void fields(Shape& shape) {
      shape.field("stamp", stamp);
      shape.field("id", id);
    }
  };
  std::map<std::string, std::string> ids;  ///< By full name.
  std::map<std::string, Source> sources;   ///< By reference.

  void fields(Shape& shape) {
    shape.field("ids", ids);
    shape.field("sources", sources);
  }
};

/// "sha256:HEX" of a file's content.
Result<std::string> digest_of_file(const std::string& path);

/// Holds nothing open; safe from any thread and process.
class Catalog {
 public:
  /// Makes the folder if it is missing.
  static Result<Catalog> open(const std::string& state);

  [[nodiscard]] std::string path(std::string_view name) const { return fmt::format("{}/{}", folder_, name); }
  [[nodiscard]] std::string blob(std::string_view digest) const { return path("blobs/" + digits_of(digest)); }
  /// For what is known of one image, and goes with it.
  [[nodiscard]] std::string folder_of(std::string_view id) const { return path("records/" + digits_of(id)); }
  [[nodiscard]] Result<Scratch> scratch() const { return Scratch::make(path("scratch")); }

  [[nodiscard]] Result<Names> names() const;
  [[nodiscard]] Result<std::vector<std::string>> ids() const;
  /// With its names. A missing one has the code ENOENT.
  [[nodiscard]] Result<Image> read(std::string_view id, const Names& names) const;

  /// Whoever changes anything holds this meanwhile, and the three functions after it need it.
  [[nodiscard]] Result<Fd> lock() const;
  Status write(const Names& names) const;
  /// Whether a run or a named sandbox stands on it.
  [[nodiscard]] bool is_in_use(std::string_view id) const;
  /// Also removes the blobs and layers that no other image has.
  Status erase(std::string_view id) const;

  /// The image stays while the descriptor is open.
  [[nodiscard]] Result<Fd> hold(std::string_view id) const;
  /// And while the file at `path` exists and names it.
  Status note_user(std::string_view id, const std::string& path) const;

  /// Verifies, unpacks and publishes the image whose manifest has that text. `blobs` is a folder in a scratch
  /// folder, with each blob under its digits; one that the store has already may be missing. It gets no name.
  Result<std::string> admit(const std::string& manifest, const std::string& blobs) const;

  /// The folders of its layers for that owner's ids, lowest first. Unpacks those that are missing.
  Result<std::vector<std::string>> layers(const Image& image, Owner& owner) const;

  /// Makes a folder that skopeo and buildah read as `dir:`, with the image's layers and that config.
  Status lay_out(const Image& image, std::string_view config, const std::string& folder) const;

 private:
  explicit Catalog(std::string folder) : folder_(std::move(folder)) {}

  [[nodiscard]] std::string layer_folder(const Owner& owner, std::string_view diff_id) const;
  [[nodiscard]] Result<std::map<std::string, Layer>> known_layers() const;

  std::string folder_;
};

/// All but the sizes, from a manifest and the folder that has its config.
Result<Image> describe_image(const std::string& manifest_text, const std::string& blobs);
/// A manifest in Docker's format. It calls every layer compressed, since readers go by the content.
std::string make_manifest(std::string_view config, const std::vector<Layer>& layers);

}  // namespace cofferdam::image
