#pragma once

#include <openssl/ssl.h>

#include <memory>

#include "server/access/access.h"

namespace moulin::server {

using TlsContext = std::shared_ptr<SSL_CTX>;

/// For a server that speaks TLS 1.2 or later. Throws InputError unless the files are a certificate and its key.
TlsContext LoadTls(const Tls& tls);

}  // namespace moulin::server
