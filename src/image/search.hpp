// The gate's search for credentials in files that belong to an image's users. It goes by formats alone, as
// for a program's installation, so that what it finds in an image holds for every run.
#pragma once

#include <string>
#include <vector>
#include "image/layers/owner.hpp"
#include "image/store/catalog.hpp"
#include "secrets/scan/scan.hpp"

namespace cofferdam::image {

struct Searched {
  std::vector<secrets::Finding> findings;  ///< With their paths from the top of the layers.
  std::size_t files = 0;
  std::size_t cached = 0;
  secrets::Skipped skipped;

  void fields(Shape& shape);
};

/// Adds the layers from `first` on to `below`, which is the search of those beneath. What a higher layer
/// covers or deletes is left out. The process must have one thread.
Result<Searched> search_layers(const std::vector<std::string>& layers, std::size_t first,
                               const Searched& below, Owner& owner, const secrets::ScanOptions& options);

/// The same for all of an image's layers, once for each image.
Result<Searched> search_image(const Catalog& catalog, const Image& image,
                              const std::vector<std::string>& layers, Owner& owner,
                              const secrets::ScanOptions& options);

}  // namespace cofferdam::image
