#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/clock.h"
#include "common/error.h"
#include "server/access/address.h"
#include "sql/state/session_rights.h"

namespace moulin::server {

/// The request has no token, or a wrong one. Send it again with one that the server knows.
class UnauthenticatedError : public Error {
  using Error::Error;
};

/// Paths of PEM files.
struct Tls {
  std::string certificate_file;
  std::string key_file;
};

struct Limits {
  /// An HTTP request's body, as sent and once decompressed.
  int64_t request_bytes = 16 << 20;
  /// For an HTTP request to arrive whole.
  Millis request_time = 30 * kSecond;
  /// One Flight message: a statement, or a batch of rows.
  int64_t flight_message_bytes = 64 << 20;
  /// For one Flight statement to run and have its rows read.
  Millis statement_time = kHour;
  /// A Flight session that is unused for this long is closed, and its transaction rolled back.
  Millis idle_time = 30 * kMinute;
  /// Flight sessions open at once.
  int sessions = 256;
};

struct AccessOptions {
  /// Read beside the variable MOULIN_TOKENS.
  std::string token_file;
  /// Folders, here or in buckets, under which remote clients may have volumes.
  std::vector<std::string> roots;
  std::optional<Tls> tls;
  Limits limits;
};

/// Who may use the server, and for what. Immutable, so any thread may share it.
class Access {
 public:
  /// Throws InputError if a token, a root or a TLS file is wrong.
  explicit Access(AccessOptions options);

  /// `authorization` is the header's value: `Bearer TOKEN`, or Basic with the token as the password. If the server has
  /// no tokens, it is ignored and the client may write. The rights is always confined. Throws UnauthenticatedError.
  sql::SessionRights Authorize(std::string_view authorization) const;
  /// Throws InputError for an address that is not loopback, unless there are tokens.
  void CheckListen(const Address& address) const;
  /// Throws InputError if the token file or the TLS key is under a root.
  void CheckSecretsAreOutOfReach(const table::Lake& lake) const;

  bool HasTokens() const { return !tokens_.empty(); }
  const std::optional<Tls>& GetTls() const { return options_.tls; }
  const Limits& GetLimits() const { return options_.limits; }

 private:
  using Digest = std::array<unsigned char, 32>;
  struct Token {
    Digest digest;
    bool read_only;
  };

  static Digest DigestOf(std::string_view token);
  void AddTokens(const std::string& source, std::string_view text);

  AccessOptions options_;
  std::vector<Token> tokens_;
};

}  // namespace moulin::server
