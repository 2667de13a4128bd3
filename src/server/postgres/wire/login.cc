#include "server/postgres/wire/login.h"

#include <openssl/x509.h>

#include "common/text/base64.h"
#include "common/text/text.h"
#include "server/postgres/wire/responses.h"

namespace moulin::server::postgres {
namespace {

constexpr std::string_view kScram = "SCRAM-SHA-256";
constexpr std::string_view kBoundScram = "SCRAM-SHA-256-PLUS";

enum class Step : int32_t { kDone = 0, kMechanisms = 10, kChallenge = 11, kSignature = 12 };

[[noreturn]] void RefuseScram(std::string_view what) {
  throw FatalError(sql_state::kProtocolViolation, "the SCRAM login is malformed: {}", what);
}

/// The hash of the server's certificate, by RFC 5929. Empty without TLS, or where its signature names no hash.
std::string ChannelOf(SSL* tls) {
  X509* certificate = tls != nullptr ? SSL_get_certificate(tls) : nullptr;
  int hash = NID_undef;
  if (certificate == nullptr || X509_get_signature_info(certificate, &hash, nullptr, nullptr, nullptr) != 1) return "";
  const EVP_MD* kind = hash == NID_md5 || hash == NID_sha1 ? EVP_sha256() : EVP_get_digestbynid(hash);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  unsigned size = 0;
  if (kind == nullptr || X509_digest(certificate, kind, digest.data(), &size) != 1) return "";
  return {digest.begin(), digest.begin() + size};
}

std::string_view ReadAnswer(Socket& socket) {
  const Request request = ReadRequest(socket, kMostLoginBytes);
  if (request.type == 'X') throw DisconnectError("the client has no password");
  if (request.type != 'p') RefuseScram("another message came in its place");
  return request.body;
}

/// Takes `name=value` and its comma off the front, and returns the value.
std::string TakeAttribute(std::string_view& text, char name) {
  if (text.size() < 2 || text[0] != name || text[1] != '=') RefuseScram(Formatted("it lacks the attribute {}", name));
  const std::string value(text.substr(2, text.find(',') - 2));
  text.remove_prefix(std::min(text.size(), value.size() + 3));
  return value;
}

struct FirstAnswer {
  /// What the last answer has to repeat.
  std::string binding;
  /// Without its header.
  std::string text;
  std::string nonce;
};

FirstAnswer ReadFirstAnswer(Socket& socket, const std::string& channel) {
  ByteReader reader(ReadAnswer(socket), sql_state::kProtocolViolation);
  const std::string mechanism = reader.Text();
  std::string_view text = reader.Bytes(reader.Take<int32_t>());
  const bool is_bound = mechanism == kBoundScram && !channel.empty();
  if (!is_bound && mechanism != kScram) RefuseScram("its mechanism was not offered");
  // A `y` says that the client would have bound, had that been offered. If it was, the offer has been tampered with.
  const std::string header = is_bound                                   ? "p=tls-server-end-point,,"
                             : text.starts_with('y') && channel.empty() ? "y,,"
                                                                        : "n,,";
  if (!text.starts_with(header)) RefuseScram("its binding to the channel is not what was offered");
  text.remove_prefix(header.size());
  FirstAnswer answer{ToBase64(header + (is_bound ? channel : "")), std::string(text)};
  TakeAttribute(text, 'n');
  answer.nonce = TakeAttribute(text, 'r');
  return answer;
}

sql::SessionRights RunScram(Socket& socket, const Access& access, const std::string& user) {
  const std::string channel = ChannelOf(socket.Tls());
  {
    Outgoing offer(socket.Output(), Response::kAuthentication);
    offer.Add(Step::kMechanisms);
    if (!channel.empty()) offer.Text(kBoundScram);
    offer.Text(kScram).Text("");
  }
  const FirstAnswer first = ReadFirstAnswer(socket, channel);
  const sql::Verifier challenge = access.ChallengeFor(user);
  const std::string nonce = first.nonce + ToBase64(sql::RandomBytes(18));
  const std::string asked = Formatted("r={},s={},i={}", nonce, ToBase64(challenge.salt), challenge.iterations);
  Outgoing(socket.Output(), Response::kAuthentication).Add(Step::kChallenge).Bytes(asked);

  const std::string_view last = ReadAnswer(socket);
  std::string_view rest = last;
  if (TakeAttribute(rest, 'c') != first.binding) RefuseScram("it is bound to another channel");
  if (TakeAttribute(rest, 'r') != nonce) RefuseScram("its nonce is another");
  const size_t proof = last.rfind(",p=");
  if (proof == std::string_view::npos) RefuseScram("it has no proof");
  const std::string messages = Formatted("{},{},{}", first.text, asked, last.substr(0, proof));
  auto [rights, signature] = access.LogIn(user, challenge, messages, FromBase64(last.substr(proof + 3)).value_or(""));
  Outgoing(socket.Output(), Response::kAuthentication).Add(Step::kSignature).Bytes("v=" + ToBase64(signature));
  return rights;
}

/// Tells a client that asks for more than version 3.0 that it gets no more.
void SettleVersion(Socket& socket, Startup& startup) {
  std::vector<std::string> extensions;
  for (const auto& [name, value] : startup.parameters) {
    if (name.starts_with("_pq_.")) extensions.push_back(name);
  }
  if (startup.minor_version == 0 && extensions.empty()) return;
  Outgoing message(socket.Output(), Response::kNegotiateVersion);
  message.Add<int32_t>(3 << 16).Add(static_cast<int32_t>(extensions.size()));
  for (const std::string& name : extensions) {
    message.Text(name);
    startup.parameters.erase(name);
  }
}

}  // namespace

Startup Negotiate(Socket& socket, SSL_CTX* tls) {
  using enum Startup::Kind;
  // A client may ask for each kind of encryption once.
  for (int asked = 0; asked <= 2; ++asked) {
    Startup startup = Startup::Read(socket);
    if (startup.kind == kCancel) return startup;
    if (startup.kind == kSession) {
      if (tls != nullptr && socket.Tls() == nullptr)
        throw FatalError(SqlState{"28000"},
                         "this server takes only connections with TLS; connect with sslmode=verify-full");
      if (startup.parameters.erase("replication") > 0)
        throw FatalError(sql_state::kNotSupported, "this server has no log to replicate; read a stream instead");
      SettleVersion(socket, startup);
      return startup;
    }
    const bool starts = startup.kind == kTls && tls != nullptr && socket.Tls() == nullptr;
    socket.Output() += starts ? 'S' : 'N';
    if (starts) socket.StartTls(tls);
  }
  throw FatalError(sql_state::kProtocolViolation, "the client keeps asking for encryption");
}

sql::SessionRights Authenticate(Socket& socket, const Access& access, const std::string& user) {
  sql::SessionRights rights = access.IsOpen() ? access.Authorize("") : RunScram(socket, access, user);
  Outgoing(socket.Output(), Response::kAuthentication).Add(Step::kDone);
  return rights;
}

}  // namespace moulin::server::postgres
