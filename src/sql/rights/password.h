#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace moulin::sql {

/// What is kept of a password, by SCRAM-SHA-256 (RFC 7677). It tells a right password from a wrong one, and does not
/// let its holder log in. All members are bytes.
struct Verifier {
  static constexpr int kIterations = 4096;
  static constexpr size_t kSaltBytes = 16;

  int iterations = kIterations;
  std::string salt;
  std::string stored_key;
  std::string server_key;

  static Verifier Of(std::string_view password, std::string salt, int iterations = kIterations);
  /// Absent unless `text` is as Encode gives it.
  static std::optional<Verifier> Decode(std::string_view text);
  /// As PostgreSQL spells it.
  std::string Encode() const;

  bool HasPassword(std::string_view password) const;
  /// Whether a client that knows the password made `proof` of these messages.
  bool HasProof(std::string_view messages, std::string_view proof) const;
  /// What shows that client that the server has the verifier.
  std::string Signature(std::string_view messages) const;
};

std::string RandomBytes(size_t count);
std::string Sha256(std::string_view bytes);
std::string Hmac(std::string_view key, std::string_view message);
/// Takes as long wherever they differ.
bool IsSameSecret(std::string_view a, std::string_view b);

}  // namespace moulin::sql
