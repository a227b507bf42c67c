#pragma once

#include "base/fields.hpp"
#include "config/origin.hpp"

namespace cofferdam::config {

struct SecretsSection {};

Result<SecretsSection> read_secrets_section(Fields& top, Origin& origin);

}  // namespace cofferdam::config
