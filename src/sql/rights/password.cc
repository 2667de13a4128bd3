#include "sql/rights/password.h"

#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <openssl/sha.h>

#include <cstdlib>
#include <memory>
#include <utf8proc.hpp>

#include "common/error.h"
#include "common/text/base64.h"
#include "common/text/text.h"

namespace moulin::sql {
namespace {

constexpr std::string_view kMechanism = "SCRAM-SHA-256";
/// A login with the password itself costs the server this many hashes.
constexpr int64_t kMostIterations = 100'000;

const unsigned char* In(std::string_view bytes) { return reinterpret_cast<const unsigned char*>(bytes.data()); }
unsigned char* Out(std::string& bytes) { return reinterpret_cast<unsigned char*>(bytes.data()); }

/// Clients normalize a password, so that it does not matter how a keyboard composes its letters.
std::string Normalized(std::string_view password) {
  const std::unique_ptr<unsigned char, decltype(&std::free)> text(
      duckdb::utf8proc_NFKC(In(password), std::ssize(password)), &std::free);
  return text && password.find('\0') == std::string_view::npos ? reinterpret_cast<char*>(text.get())
                                                               : std::string(password);
}

}  // namespace

Verifier Verifier::Of(std::string_view password, std::string salt, int iterations) {
  const std::string text = Normalized(password);
  std::string salted(SHA256_DIGEST_LENGTH, '\0');
  PKCS5_PBKDF2_HMAC(text.data(), static_cast<int>(text.size()), In(salt), static_cast<int>(salt.size()), iterations,
                    EVP_sha256(), SHA256_DIGEST_LENGTH, Out(salted));
  return {iterations, std::move(salt), Sha256(Hmac(salted, "Client Key")), Hmac(salted, "Server Key")};
}

std::optional<Verifier> Verifier::Decode(std::string_view text) {
  const std::vector<std::string> parts = Split(text, '$');
  if (parts.size() != 3 || parts[0] != kMechanism) return std::nullopt;
  const std::vector<std::string> fields = Split(parts[1] + ":" + parts[2], ':');
  if (fields.size() != 4) return std::nullopt;
  const int64_t iterations = ParseInteger(fields[0]).value_or(0);
  Verifier verifier{static_cast<int>(iterations), FromBase64(fields[1]).value_or(""),
                    FromBase64(fields[2]).value_or(""), FromBase64(fields[3]).value_or("")};
  const bool is_whole = iterations >= kIterations && iterations <= kMostIterations && !verifier.salt.empty() &&
                        verifier.stored_key.size() == SHA256_DIGEST_LENGTH &&
                        verifier.server_key.size() == SHA256_DIGEST_LENGTH;
  return is_whole ? std::optional(std::move(verifier)) : std::nullopt;
}

std::string Verifier::Encode() const {
  return Formatted("{}${}:{}${}:{}", kMechanism, iterations, ToBase64(salt), ToBase64(stored_key),
                   ToBase64(server_key));
}

bool Verifier::HasPassword(std::string_view password) const {
  return IsSameSecret(Of(password, salt, iterations).stored_key, stored_key);
}

bool Verifier::HasProof(std::string_view messages, std::string_view proof) const {
  std::string client_key = Hmac(stored_key, messages);
  if (proof.size() != client_key.size()) return false;
  for (size_t i = 0; i < proof.size(); ++i) client_key[i] = static_cast<char>(client_key[i] ^ proof[i]);
  return IsSameSecret(Sha256(client_key), stored_key);
}

std::string Verifier::Signature(std::string_view messages) const { return Hmac(server_key, messages); }

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  if (RAND_bytes(Out(bytes), static_cast<int>(count)) != 1) throw UnavailableError("the system gives no random bytes");
  return bytes;
}

std::string Sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(In(bytes), bytes.size(), Out(digest));
  return digest;
}

std::string Hmac(std::string_view key, std::string_view message) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), In(message), message.size(), Out(digest), nullptr);
  return digest;
}

bool IsSameSecret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace moulin::sql
