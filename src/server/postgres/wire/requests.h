#pragma once

// What a client sends, by version 3.0 of PostgreSQL's protocol. Each function that parses throws InputError.

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "common/text/properties.h"
#include "server/postgres/wire/socket.h"

namespace moulin::server::postgres {

/// What follows in the connection cannot be understood, or may not be served. Say so, and close it.
class FatalError : public InputError {
  using InputError::InputError;
};

/// Of a message before the login has succeeded.
inline constexpr int64_t kMostLoginBytes = 10'000;

struct Request {
  char type = 0;
  /// Valid until the socket is next read.
  std::string_view body;
};

/// Throws FatalError for one that is longer than `most_bytes`.
Request ReadRequest(Socket& socket, int64_t most_bytes);
/// The next one, which is left for ReadRequest.
Request PeekRequest(Socket& socket, int64_t most_bytes);

/// The first message of a connection, which has no type.
struct Startup {
  enum class Kind : uint8_t { kSession, kTls, kGssapi, kCancel };

  Kind kind = Kind::kSession;
  int minor_version = 0;
  /// With the settings that `options` holds.
  Properties parameters;
  /// Of the session whose statement is to be cancelled.
  int32_t process = 0;
  int32_t secret = 0;

  static Startup Read(Socket& socket);
};

enum class WireFormat : uint8_t { kText, kBinary };

/// None for all text, one for all, or one for each.
struct WireFormats {
  std::vector<WireFormat> codes;

  WireFormat At(size_t place) const {
    return codes.empty() ? WireFormat::kText : codes.at(codes.size() == 1 ? 0 : place);
  }
  /// Throws InputError unless they suit that many values.
  void CheckFor(size_t count) const;
};

struct ParseRequest {
  std::string name;
  std::string sql;
  /// Zero where the client leaves one open.
  std::vector<uint32_t> types;

  static ParseRequest From(std::string_view body);
};

struct BindRequest {
  std::string portal;
  std::string statement;
  WireFormats formats;
  std::vector<std::optional<std::string>> values;
  WireFormats result_formats;

  static BindRequest From(std::string_view body);
};

/// What Describe or Close is about.
struct Subject {
  bool is_portal = false;
  std::string name;

  static Subject From(std::string_view body);
};

struct ExecuteRequest {
  std::string portal;
  int64_t most_rows = INT64_MAX;

  static ExecuteRequest From(std::string_view body);
};

/// The one string of a Query or a CopyFail.
std::string TextOf(std::string_view body);

}  // namespace moulin::server::postgres
