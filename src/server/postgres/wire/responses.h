#pragma once

// What the server sends.

#include <exception>
#include <string>
#include <string_view>

#include "server/postgres/wire/bytes.h"

namespace moulin::server::postgres {

/// The first bytes of its messages.
enum class Response : char {
  kParseComplete = '1',
  kBindComplete = '2',
  kCloseComplete = '3',
  kCommandComplete = 'C',
  kDataRow = 'D',
  kError = 'E',
  kCopyIn = 'G',
  kCopyOut = 'H',
  kEmptyQuery = 'I',
  kBackendKey = 'K',
  kNotice = 'N',
  kAuthentication = 'R',
  kParameterStatus = 'S',
  kRowDescription = 'T',
  kReady = 'Z',
  kCopyDone = 'c',
  kCopyData = 'd',
  kNoData = 'n',
  kSuspended = 's',
  kParameterDescription = 't',
  kNegotiateVersion = 'v',
};

/// One message, whose body is appended to `out` while this lives.
class Outgoing {
 public:
  Outgoing(std::string& out, Response type) : out_(out), start_(out.size() + 1) {
    out.append(5, static_cast<char>(type));
  }
  Outgoing(const Outgoing&) = delete;
  ~Outgoing() { PutAt(&out_[start_], static_cast<int32_t>(out_.size() - start_)); }

  template <typename T>
  Outgoing& Add(T number) {
    Put(out_, number);
    return *this;
  }
  Outgoing& Text(std::string_view text) {
    PutText(out_, text);
    return *this;
  }
  Outgoing& Bytes(std::string_view bytes) {
    out_ += bytes;
    return *this;
  }

 private:
  std::string& out_;
  size_t start_;
};

/// One without a body.
inline void Respond(std::string& out, Response type) { const Outgoing message(out, type); }

/// The columns of a prepared statement are no longer those that its client was told. Prepare it again.
class StalePlanError : public InputError {
 public:
  StalePlanError() : InputError(sql_state::kNotSupported, "cached plan must not change result type") {}
};

/// With the SQLSTATE that its kind or its thrower gives.
void RespondWithError(std::string& out, const std::exception_ptr& error, bool is_fatal);
/// A warning if it has a state.
void RespondWithNotice(std::string& out, std::string_view text, SqlState state = {});

}  // namespace moulin::server::postgres
