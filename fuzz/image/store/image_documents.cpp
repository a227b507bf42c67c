// The lines are a reference, an image's config, and its manifest, in which CONFIG stands for the config's
// digest. A name has one meaning in both its forms, and nothing but a digest becomes a file's name.

#include "base/text/encoding.hpp"
#include "image/store/catalog.hpp"
#include "support/fuzzing.hpp"

namespace cofferdam::fuzz {

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string_view text = as_text(data, size);
  const std::string_view reference = take_line(text);
  if (const Result<std::string> full = image::full_name(reference)) {
    require(must(image::full_name(*full)) == *full, "a full name stays as it is");
    require(must(image::full_name(image::short_name(*full))) == *full, "a short name means the same image");
    require(!full->starts_with('-') && printable(*full) == *full && !full->contains("/../"),
            "a name is safe to pass on");
    require(!image::names_a_path(*full) && !image::names_a_path(image::short_name(*full)),
            "a name is never taken for a path");
  }
  std::ignore = image::settle_reference(reference, {.home = "/made-up/home"}, "/made-up/project");

  const std::string_view config = take_line(text);
  const TempFolder blobs = scratch_folder();
  must(write_file(blobs.path() + "/" + sha256_hex(config), config));
  const auto described = image::describe_image(replace_all(text, "CONFIG", sha256_hex(config)), blobs.path());
  if (!described) return 0;
  for (const image::Layer& layer : described->layers)
    require(image::is_digest(layer.digest) && image::is_digest(layer.diff_id), "layers are named by digests");
  const image::Image again =
      must(image::describe_image(image::make_manifest(config, described->layers), blobs.path()));
  require(again.id == described->id && encode(again.layers) == encode(described->layers),
          "our manifest says the same");
  return 0;
}

}  // namespace cofferdam::fuzz
