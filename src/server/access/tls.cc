#include "server/access/tls.h"

namespace moulin::server {

TlsContext LoadTls(const Tls& tls) {
  TlsContext context(SSL_CTX_new(TLS_server_method()), SSL_CTX_free);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION);
  // Without this, OpenSSL asks the terminal for an encrypted key's password.
  SSL_CTX_set_default_passwd_cb(context.get(), [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context.get(), tls.certificate_file.c_str()) != 1)
    throw InputError("--tls-cert {} cannot be read as a PEM certificate", tls.certificate_file);
  if (SSL_CTX_use_PrivateKey_file(context.get(), tls.key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context.get()) != 1) {
    throw InputError("--tls-key {} cannot be read as the unencrypted PEM key of {}", tls.key_file,
                     tls.certificate_file);
  }
  return context;
}

}  // namespace moulin::server
