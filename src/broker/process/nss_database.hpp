// Chromium takes no authority from a file or a variable, only from the NSS database in the user's home.
#pragma once

#include <string>

#include "base/error.hpp"
#include "net/tls/certificates.hpp"

namespace cofferdam::broker {

/// A cert9.db that trusts `authority` for servers. NSS makes the files that belong beside it.
Result<std::string> make_nss_database(const net::CertificateAuthority& authority);

}  // namespace cofferdam::broker
