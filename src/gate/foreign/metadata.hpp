// Whether a cloud's metadata service answers. Only its index is asked for, never a credential.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gate/foreign/way.hpp"

namespace cofferdam::gate {

struct MetadataService {
  std::string provider;  ///< "aws", "gcp" or "azure"; empty to try the manner of each.
  net::HostPort address;
};

/// "aws", "ADDRESS[:PORT]" or "aws=ADDRESS[:PORT]". Contacts nothing.
Result<std::vector<MetadataService>> parse_metadata_service(std::string_view text);

void probe_metadata(const std::vector<MetadataService>& services, const std::vector<Way>& ways,
                    const Courier& courier, Report& report);

}  // namespace cofferdam::gate
