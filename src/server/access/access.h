#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/cache.h"
#include "common/clock.h"
#include "common/error.h"
#include "server/access/address.h"
#include "server/access/login_turns.h"
#include "sql/rights/password.h"
#include "sql/state/session_rights.h"

namespace moulin::server {

/// The request has no token or password, or a wrong one. Send it again with one that the server knows.
class UnauthenticatedError : public Error {
  using Error::Error;
};

/// A limit of time has passed, and nothing was committed. Ask for less, or have the limit raised.
class TimeoutError : public Error {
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
  /// For an HTTP request to arrive whole, and for a login by PostgreSQL's protocol.
  Millis request_time = 30 * kSecond;
  /// One message of a SQL client: a statement, or a batch of rows.
  int64_t message_bytes = 64 << 20;
  /// For one statement of such a client to run and have its rows read.
  Millis statement_time = kHour;
  /// A session that is unused for this long is closed, and its transaction rolled back.
  Millis idle_time = 30 * kMinute;
  /// Sessions open at once, by Flight and by PostgreSQL's protocol together.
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

/// Who may use the server, and as whom. All rights that it gives are confined, and name no client yet. Safe on any
/// thread.
class Access {
 public:
  /// Throws InputError if a token, a root or a TLS file is wrong, or if it would be open to others at one of
  /// `listened`.
  Access(const table::Lake& lake, AccessOptions options, const std::vector<Address>& listened);

  /// Whether anyone may connect, and write: while there is no token and no user, if it listens only on loopback.
  bool IsOpen() const;
  /// `authorization` is the header's value: `Bearer TOKEN`, or Basic with a user and its password or with a token as
  /// the password. An open server ignores it. Throws UnauthenticatedError.
  sql::SessionRights Authorize(std::string_view authorization) const;
  /// As Basic does.
  sql::SessionRights LogIn(const std::string& user, const std::string& password) const;
  /// A token that stands for a user who has logged in, on any server of the lake, until its password is changed.
  std::string TokenFor(const sql::SessionRights& user) const;

  /// Stands for a login that has just passed as `role`, but only together with `key`.
  std::string Seal(ObjectId role, const std::string& password, const std::string& key) const;
  /// That login's rights, for as long as its password or token holds.
  std::optional<sql::SessionRights> Unseal(ObjectId role, const std::string& seal, const std::string& key) const;

  /// The salt and the iterations for a SCRAM login. They do not tell whether there is such a user.
  sql::Verifier ChallengeFor(const std::string& user) const;
  /// Ends that login, where the password may be a token too. Returns the server's signature with the rights.
  std::pair<sql::SessionRights, std::string> LogIn(const std::string& user, const sql::Verifier& challenge,
                                                   std::string_view messages, std::string_view proof) const;

  const std::optional<Tls>& GetTls() const { return options_.tls; }
  const Limits& GetLimits() const { return options_.limits; }

 private:
  struct Token {
    std::string text;
    bool read_only = false;
  };

  void AddTokens(const std::string& source, std::string_view text);
  void CheckSecretsAreOutOfReach() const;
  const Token* FindToken(std::string_view text) const;
  sql::SessionRights RightsOf(const Token& token) const;
  sql::SessionRights RightsOf(const table::Role& user) const;
  sql::SessionRights AuthorizeBearer(const std::string& token) const;
  /// Gives `is_right` the user's verifier, in its turn among the logins under that name.
  sql::SessionRights TryUser(const std::string& name, const std::function<bool(const sql::Verifier&)>& is_right) const;

  const table::Lake& lake_;
  AccessOptions options_;
  std::vector<Token> tokens_;
  bool is_loopback_ = true;
  const std::string secret_ = sql::RandomBytes(32);
  mutable LoginTurns turns_;
  /// Stand for the passwords that were found right, as HTTP and Flight send one with each call.
  mutable Cache right_passwords_{1 << 20};
};

}  // namespace moulin::server
