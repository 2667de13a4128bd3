#include "server/access/access.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "common/text/base64.h"
#include "common/text/text.h"
#include "common/text/utf8.h"
#include "server/access/tls.h"
#include "storage/url.h"
#include "volume/roots.h"

namespace moulin::server {
namespace {

constexpr const char* kTokenVariable = "MOULIN_TOKENS";
constexpr size_t kShortestToken = 16;

/// Then the user's id, an underscore and a signature. Iceberg's Java library takes a token with two dots for a JWT, and
/// fails if the part between them is not Base64.
constexpr std::string_view kUserToken = "moulin-user_";

std::string TokenOf(const table::Role& user) {
  std::string signature = ToBase64(sql::Hmac(user.verifier, "token"));
  // It may be put in a form or a URL as it is.
  std::erase_if(signature, [](char c) { return c == '+' || c == '/' || c == '='; });
  return Formatted("{}{}_{}", kUserToken, user.record.id.value, signature);
}

/// One without a verifier if there is no such user.
table::Role UserWithId(const table::Lake& lake, ObjectId id) {
  const auto record = lake.Catalog().Snapshot()->FindObject(id);
  return record && record->kind == catalog::ObjectKind::kRole ? table::Role::From(*record) : table::Role();
}

std::string SealOf(const std::string& credential, const std::string& key) {
  return ToBase64(sql::Hmac(key, credential));
}

}  // namespace

Access::Access(const table::Lake& lake, AccessOptions options, const std::vector<Address>& listened)
    : lake_(lake), options_(std::move(options)) {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here sets a variable.
  if (const char* text = std::getenv(kTokenVariable)) AddTokens(kTokenVariable, text);
  if (!options_.token_file.empty()) {
    std::ifstream file(options_.token_file);
    if (!file) throw InputError("the token file {} cannot be read", options_.token_file);
    std::ostringstream text;
    text << file.rdbuf();
    AddTokens(options_.token_file, text.str());
  }
  for (std::string& root : options_.roots) root = storage::FolderUrl(root);
  if (options_.tls) LoadTls(*options_.tls);
  CheckSecretsAreOutOfReach();
  for (const Address& address : listened) {
    if (IsLoopback(address.host)) continue;
    if (IsOpen()) {
      throw InputError(
          "{} is not a loopback address, so the server needs tokens or users; give --token-file, set {}, or run CREATE "
          "USER in `moulin sql`",
          address.ToString(), kTokenVariable);
    }
    is_loopback_ = false;
  }
}

void Access::AddTokens(const std::string& source, std::string_view text) {
  int count = 0;
  for (const std::string& line : Split(text, '\n')) {
    for (const std::string& entry : Split(line.starts_with('#') ? "" : line, ',')) {
      ++count;
      const std::string role = entry.substr(0, entry.find(':'));
      const std::string_view token = Trim(std::string_view(entry).substr(std::min(role.size() + 1, entry.size())));
      const bool printable = std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; });
      if ((role != "read-only" && role != "read-write") || token.size() < kShortestToken || !printable) {
        throw InputError(
            "{}: entry {} must be read-only:TOKEN or read-write:TOKEN, where the token is {} or more ASCII characters "
            "without spaces; make one with: openssl rand -hex 24",
            source, count, kShortestToken);
      }
      if (FindToken(token) != nullptr)
        throw InputError("{}: entry {} repeats a token; give each one once", source, count);
      tokens_.push_back({std::string(token), role == "read-only"});
    }
  }
  // An empty secret must not leave the server open.
  if (count == 0) throw InputError("{} holds no token; write read-only:TOKEN or read-write:TOKEN", source);
}

const Access::Token* Access::FindToken(std::string_view text) const {
  const Token* match = nullptr;
  for (const Token& token : tokens_) {
    // Digests have one length, so the time taken tells nothing of a token's either.
    if (sql::IsSameSecret(sql::Sha256(token.text), sql::Sha256(text))) match = &token;
  }
  return match;
}

sql::SessionRights Access::RightsOf(const Token& token) const {
  return {.confined = true,
          .read_only = token.read_only,
          .roots = options_.roots,
          .user = token.read_only ? "token:read-only" : "token:read-write"};
}

sql::SessionRights Access::RightsOf(const table::Role& user) const {
  return {.confined = true, .roots = options_.roots, .role = user.record.id, .user = user.Name()};
}

bool Access::IsOpen() const { return tokens_.empty() && is_loopback_ && !table::HasUsers(*lake_.Catalog().Snapshot()); }

sql::SessionRights Access::Authorize(std::string_view authorization) const {
  if (IsOpen()) return {.confined = true, .roots = options_.roots, .user = table::kAdminName};
  if (authorization.empty()) {
    throw UnauthenticatedError(
        "this server needs a token, or a user and a password; send Authorization: Bearer TOKEN, or Basic");
  }
  const std::string_view scheme = authorization.substr(0, authorization.find(' '));
  std::string rest(Trim(authorization.substr(scheme.size())));
  if (!EqualsIgnoreCase(scheme, "Basic")) return AuthorizeBearer(EqualsIgnoreCase(scheme, "Bearer") ? rest : "");
  // Some clients leave out the padding.
  const std::string login = FromBase64(rest.append(-rest.size() % 4, '=')).value_or("");
  const size_t colon = std::min(login.find(':'), login.size());
  return LogIn(login.substr(0, colon), login.substr(std::min(colon + 1, login.size())));
}

sql::SessionRights Access::AuthorizeBearer(const std::string& token) const {
  if (const Token* known = FindToken(token)) return RightsOf(*known);
  const std::vector<std::string> parts = Split(token, '_');
  if (token.starts_with(kUserToken) && parts.size() == 3) {
    const table::Role user = UserWithId(lake_, ObjectId(ParseInteger(parts[1]).value_or(0)));
    if (!user.verifier.empty() && sql::IsSameSecret(token, TokenOf(user))) return RightsOf(user);
  }
  LoginTurns::Pause();
  throw UnauthenticatedError("the token is not one of this server's");
}

sql::SessionRights Access::TryUser(const std::string& name,
                                   const std::function<bool(const sql::Verifier&)>& is_right) const {
  const auto user = IsUtf8(name) && name.find('\0') == std::string::npos
                        ? table::FindUser(*lake_.Catalog().Snapshot(), name)
                        : std::nullopt;
  // One that nobody has takes as long.
  const sql::Verifier verifier =
      sql::Verifier::Decode(user ? user->verifier : "").value_or(sql::Verifier{.salt = secret_});
  if (turns_.Try(name, [&] { return is_right(verifier) && user; })) return RightsOf(*user);
  throw UnauthenticatedError(
      "password authentication failed: the user and password are wrong, and the password is no token of this server's");
}

sql::SessionRights Access::LogIn(const std::string& user, const std::string& password) const {
  if (const Token* token = FindToken(password)) return RightsOf(*token);
  return TryUser(user, [&](const sql::Verifier& verifier) {
    const std::string key = sql::Hmac(secret_, verifier.stored_key + password);
    if (!verifier.stored_key.empty() && right_passwords_.Get<bool>(key)) return true;
    if (!verifier.HasPassword(password)) return false;
    right_passwords_.Put<bool>(key, std::make_shared<bool>(true), 256);
    return true;
  });
}

std::string Access::TokenFor(const sql::SessionRights& user) const {
  const auto record = lake_.Catalog().Snapshot()->FindObject(user.role);
  if (!record) throw UnauthenticatedError("the user has been dropped");
  return TokenOf(table::Role::From(*record));
}

std::string Access::Seal(ObjectId role, const std::string& password, const std::string& key) const {
  return SealOf(role == sql::kAdmin ? password : UserWithId(lake_, role).verifier, key);
}

std::optional<sql::SessionRights> Access::Unseal(ObjectId role, const std::string& seal, const std::string& key) const {
  if (role != sql::kAdmin) {
    const table::Role user = UserWithId(lake_, role);
    const bool holds = !user.verifier.empty() && sql::IsSameSecret(seal, SealOf(user.verifier, key));
    return holds ? std::optional(RightsOf(user)) : std::nullopt;
  }
  for (const Token& token : tokens_) {
    if (sql::IsSameSecret(seal, SealOf(token.text, key))) return RightsOf(token);
  }
  return std::nullopt;
}

sql::Verifier Access::ChallengeFor(const std::string& user) const {
  const auto found = table::FindUser(*lake_.Catalog().Snapshot(), user);
  if (const auto verifier = sql::Verifier::Decode(found ? found->verifier : ""))
    return {verifier->iterations, verifier->salt};
  return {.salt = sql::Hmac(secret_, Lower(user)).substr(0, sql::Verifier::kSaltBytes)};
}

std::pair<sql::SessionRights, std::string> Access::LogIn(const std::string& user, const sql::Verifier& challenge,
                                                         std::string_view messages, std::string_view proof) const {
  for (const Token& token : tokens_) {
    const sql::Verifier verifier = sql::Verifier::Of(token.text, challenge.salt, challenge.iterations);
    if (verifier.HasProof(messages, proof)) return {RightsOf(token), verifier.Signature(messages)};
  }
  std::string signature;
  sql::SessionRights rights = TryUser(user, [&](const sql::Verifier& verifier) {
    signature = verifier.Signature(messages);
    return verifier.HasProof(messages, proof);
  });
  return {std::move(rights), signature};
}

void Access::CheckSecretsAreOutOfReach() const {
  for (const std::string& file : {options_.token_file, options_.tls.value_or(Tls()).key_file}) {
    if (!volume::IsUnderRoots(lake_, options_.roots, file)) continue;
    throw InputError("{} is under an --allow-root, where any client could read it; move it elsewhere", file);
  }
}

}  // namespace moulin::server
