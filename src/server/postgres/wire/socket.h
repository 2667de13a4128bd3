#pragma once

#include <openssl/ssl.h>

#include <memory>
#include <string>
#include <string_view>

#include "common/error.h"
#include "common/threads/cancellation.h"
#include "server/access/address.h"

namespace moulin::server::postgres {

/// The client has gone. End its session without a word.
class DisconnectError : public CancelledError {
  using CancelledError::CancelledError;
};

/// A client's connection, with or without TLS, and a buffer each way. Its waits hear a cancel, and throw TimeoutError
/// at the deadline. After either, it can go on from where it was. For one thread, except where noted.
class Socket {
 public:
  /// Takes over `descriptor`.
  explicit Socket(int descriptor);
  Socket(const Socket&) = delete;
  ~Socket();

  void StartTls(SSL_CTX* context);
  /// Null without TLS.
  SSL* Tls() const { return tls_.get(); }

  /// The next `count` bytes, which are valid until the next call. Before it waits for them, it sends all output.
  std::string_view Peek(size_t count);
  void Skip(size_t count) { begin_ += count; }

  /// Whole messages are appended here.
  std::string& Output() { return output_; }
  void Flush();
  void FlushIfFull();

  /// Whether the client has closed its end. Safe on any thread.
  bool IsHungUp() const;
  Address Peer() const { return PeerOf(descriptor_).value_or(Address()); }

  Deadline deadline = Deadline::max();

 private:
  /// Waits for what the call that returned `result` lacked.
  void AwaitRetry(int64_t result, short event);

  int descriptor_;
  std::unique_ptr<SSL, void (*)(SSL*)> tls_{nullptr, SSL_free};
  /// Unread from `begin_` to `end_`.
  std::string input_;
  size_t begin_ = 0;
  size_t end_ = 0;
  std::string output_;
  size_t sent_ = 0;
};

}  // namespace moulin::server::postgres
