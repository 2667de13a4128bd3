#include "server/postgres/wire/requests.h"

#include "common/text/text.h"
#include "common/text/utf8.h"
#include "server/postgres/wire/bytes.h"

namespace moulin::server::postgres {
namespace {

ByteReader ReaderOf(std::string_view body) { return {body, sql_state::kProtocolViolation}; }

WireFormats TakeFormats(ByteReader& reader) {
  WireFormats formats;
  for (auto count = reader.Take<uint16_t>(); count > 0; --count) {
    const auto code = reader.Take<int16_t>();
    if (code != 0 && code != 1) throw InputError(sql_state::kProtocolViolation, "a format is 0 or 1, not {}", code);
    formats.codes.push_back(code == 0 ? WireFormat::kText : WireFormat::kBinary);
  }
  return formats;
}

/// Words as a command line has them, where a backslash keeps a space.
std::vector<std::string> WordsOf(std::string_view text) {
  std::vector<std::string> words(1);
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] == ' ') {
      words.emplace_back();
    } else {
      words.back() += text[text[at] == '\\' && at + 1 < text.size() ? ++at : at];
    }
  }
  std::erase(words, "");
  return words;
}

/// `-c name=value --name=value ...`
void AddOptions(const std::string& options, Properties& parameters) {
  for (std::string& word : WordsOf(options)) {
    if (word == "-c") continue;
    if (word.starts_with("-c") || word.starts_with("--")) word.erase(0, 2);
    const size_t equals = word.find('=');
    if (equals == std::string::npos) throw FatalError(sql_state::kSyntax, "the connection's options are -c name=value");
    std::replace(word.begin(), word.begin() + static_cast<ptrdiff_t>(equals), '-', '_');
    parameters.emplace(word.substr(0, equals), word.substr(equals + 1));
  }
}

}  // namespace

Request PeekRequest(Socket& socket, int64_t most_bytes) {
  ByteReader head = ReaderOf(socket.Peek(5));
  const char type = head.Take<char>();
  const int64_t size = int64_t{head.Take<int32_t>()} - 4;
  if (size < 0) throw FatalError(sql_state::kProtocolViolation, "a message has a length that cannot be");
  if (size > most_bytes) {
    throw FatalError(sql_state::kTooLarge, "a message has {} bytes, and the limit is {}{}", size, most_bytes,
                     most_bytes == kMostLoginBytes ? "" : " (--max-message-size)");
  }
  return {type, socket.Peek(5 + size).substr(5)};
}

Request ReadRequest(Socket& socket, int64_t most_bytes) {
  const Request request = PeekRequest(socket, most_bytes);
  socket.Skip(5 + request.body.size());
  return request;
}

Startup Startup::Read(Socket& socket) {
  const auto size = ReaderOf(socket.Peek(4)).Take<int32_t>();
  if (size < 8 || size > kMostLoginBytes)
    throw FatalError(sql_state::kProtocolViolation, "this is no first message of PostgreSQL's protocol");
  ByteReader reader = ReaderOf(socket.Peek(size).substr(4));
  socket.Skip(size);
  const auto major = reader.Take<uint16_t>();
  Startup startup{.minor_version = reader.Take<uint16_t>()};
  constexpr uint16_t kSpecial = 1234;
  if (major == kSpecial && startup.minor_version == 5678)
    return {.kind = Kind::kCancel, .process = reader.Take<int32_t>(), .secret = reader.Take<int32_t>()};
  if (major == kSpecial && startup.minor_version == 5679) return {.kind = Kind::kTls};
  if (major == kSpecial && startup.minor_version == 5680) return {.kind = Kind::kGssapi};
  if (major != 3)
    throw FatalError(sql_state::kNotSupported, "this server speaks version 3 of the protocol, not {}", major);
  for (std::string name; !(name = reader.Text()).empty();) {
    const std::string& value = startup.parameters[name] = reader.Text();
    if (!IsUtf8(name) || !IsUtf8(value))
      throw FatalError(sql_state::kBadEncoding, "the connection's settings are not UTF-8");
  }
  if (auto options = startup.parameters.extract("options")) AddOptions(options.mapped(), startup.parameters);
  return startup;
}

void WireFormats::CheckFor(size_t count) const {
  if (codes.size() <= 1 || codes.size() == count) return;
  throw InputError(sql_state::kProtocolViolation, "the client gave {} formats for {}", codes.size(),
                   Counted(static_cast<int64_t>(count), "value"));
}

ParseRequest ParseRequest::From(std::string_view body) {
  ByteReader reader = ReaderOf(body);
  ParseRequest request{reader.Text(), reader.Text()};
  for (auto count = reader.Take<uint16_t>(); count > 0; --count) request.types.push_back(reader.Take<uint32_t>());
  reader.ExpectEnd();
  return request;
}

BindRequest BindRequest::From(std::string_view body) {
  ByteReader reader = ReaderOf(body);
  BindRequest request{reader.Text(), reader.Text(), TakeFormats(reader)};
  for (auto count = reader.Take<uint16_t>(); count > 0; --count) {
    const auto size = reader.Take<int32_t>();
    request.values.push_back(size == -1 ? std::nullopt : std::optional<std::string>(reader.Bytes(size)));
  }
  request.formats.CheckFor(request.values.size());
  request.result_formats = TakeFormats(reader);
  reader.ExpectEnd();
  return request;
}

Subject Subject::From(std::string_view body) {
  ByteReader reader = ReaderOf(body);
  const char kind = reader.Take<char>();
  if (kind != 'P' && kind != 'S')
    throw InputError(sql_state::kProtocolViolation, "this is neither a portal nor a statement");
  Subject subject{kind == 'P', reader.Text()};
  reader.ExpectEnd();
  return subject;
}

ExecuteRequest ExecuteRequest::From(std::string_view body) {
  ByteReader reader = ReaderOf(body);
  ExecuteRequest request{reader.Text()};
  if (const auto rows = reader.Take<int32_t>(); rows > 0) request.most_rows = rows;
  reader.ExpectEnd();
  return request;
}

std::string TextOf(std::string_view body) {
  ByteReader reader = ReaderOf(body);
  std::string text = reader.Text();
  reader.ExpectEnd();
  return text;
}

}  // namespace moulin::server::postgres
