// The events of a campaign, beside the tags on its runs.
#pragma once

#include <string>
#include <string_view>

#include "ledger/events/entry.hpp"

namespace cofferdam::events {

struct CampaignConfig {
  static constexpr std::string_view kind = "campaign.config";
  static constexpr std::string_view meaning =
      "The config of a [campaign](audit.md), recorded by its first run under each fingerprint.";
  std::string campaign;
  std::string fingerprint;
  Json config;

  void fields(Shape& shape) {
    shape.field("campaign", campaign);
    shape.field("fingerprint", fingerprint);
    shape.field("config", config, "with its presets, and without its secrets");
  }
};

}  // namespace cofferdam::events
