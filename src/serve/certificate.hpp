#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>

#include "serve/options.hpp"

namespace gpuwhy::serve {

using TlsContext = std::shared_ptr<SSL_CTX>;

// With the certificate that was given, or else one for this host that is made once and kept, so
// that a browser asks about it only once. Throws Error.
TlsContext tls_context_for(const Options& options);
// SHA-256, as browsers show it.
std::string fingerprint_of(const TlsContext& context);

}  // namespace gpuwhy::serve
