#include "server/access/access.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "common/text/base64.h"
#include "common/text/text.h"
#include "server/access/tls.h"
#include "storage/url.h"
#include "volume/roots.h"

namespace moulin::server {
namespace {

constexpr const char* kTokenVariable = "MOULIN_TOKENS";
constexpr size_t kShortestToken = 16;

const unsigned char* BytesOf(std::string_view text) { return reinterpret_cast<const unsigned char*>(text.data()); }

std::string TokenIn(std::string_view authorization) {
  const std::string_view scheme = authorization.substr(0, authorization.find(' '));
  const std::string_view rest = Trim(authorization.substr(scheme.size()));
  if (EqualsIgnoreCase(scheme, "Bearer")) return std::string(rest);
  if (!EqualsIgnoreCase(scheme, "Basic")) return "";
  // Some clients leave out the padding.
  const std::string login = FromBase64(std::string(rest).append(-rest.size() % 4, '=')).value_or("");
  const size_t colon = login.find(':');
  return colon == std::string::npos ? "" : login.substr(colon + 1);
}

}  // namespace

Access::Access(AccessOptions options) : options_(std::move(options)) {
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
}

Access::Digest Access::DigestOf(std::string_view token) {
  Digest digest;
  SHA256(BytesOf(token), token.size(), digest.data());
  return digest;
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
      const Digest digest = DigestOf(token);
      if (std::ranges::find(tokens_, digest, &Token::digest) != tokens_.end())
        throw InputError("{}: entry {} repeats a token; give each one once", source, count);
      tokens_.push_back({digest, role == "read-only"});
    }
  }
  // An empty secret must not leave the server open.
  if (count == 0) throw InputError("{} holds no token; write read-only:TOKEN or read-write:TOKEN", source);
}

sql::SessionRights Access::Authorize(std::string_view authorization) const {
  sql::SessionRights rights{.confined = true, .roots = options_.roots};
  if (tokens_.empty()) return rights;
  if (authorization.empty()) throw UnauthenticatedError("this server needs a token; send Authorization: Bearer TOKEN");
  // Digests have one length, so the time taken tells nothing of a token's either.
  const Digest given = DigestOf(TokenIn(authorization));
  const Token* match = nullptr;
  for (const Token& token : tokens_) {
    if (CRYPTO_memcmp(token.digest.data(), given.data(), given.size()) == 0) match = &token;
  }
  if (match == nullptr) throw UnauthenticatedError("the token is not one of this server's");
  rights.read_only = match->read_only;
  return rights;
}

void Access::CheckSecretsAreOutOfReach(const table::Lake& lake) const {
  for (const std::string& file : {options_.token_file, options_.tls.value_or(Tls()).key_file}) {
    if (!volume::IsUnderRoots(lake, options_.roots, file)) continue;
    throw InputError("{} is under an --allow-root, where any client could read it; move it elsewhere", file);
  }
}

void Access::CheckListen(const Address& address) const {
  if (HasTokens() || IsLoopback(address.host)) return;
  throw InputError("{} is not a loopback address, so the server needs tokens; give --token-file or set {}",
                   address.ToString(), kTokenVariable);
}

}  // namespace moulin::server
