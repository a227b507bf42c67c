#include "config/secrets_section.hpp"

namespace cofferdam::config {

Result<SecretsSection> read_secrets_section(Fields& /*top*/, Origin& /*origin*/) {
  return SecretsSection{};
}

}  // namespace cofferdam::config
