#pragma once

#include <httplib.h>
#include <openssl/ssl.h>

#include <chrono>
#include <memory>
#include <optional>

#include "common/clock.h"

namespace moulin::server {

/// A client's socket, with or without TLS. httplib's own streams time each read alone, so a client that sends a byte
/// now and then could keep a thread for ever. Here all reads share one deadline, and so do all writes.
class HttpConnection final : public httplib::Stream {
 public:
  /// Takes over `socket`. `tls` may be null. Nothing is waited for once `stop` is requested.
  HttpConnection(int socket, SSL_CTX* tls, Millis time_limit);
  ~HttpConnection() override;

  /// Whether the request did not arrive in time. Writes fail from then on, until this is called.
  bool TakeLateness() { return std::exchange(late_, false); }

  ssize_t read(char* data, size_t size) override;
  ssize_t write(const char* data, size_t size) override;
  socket_t socket() const override { return socket_; }

  // read and write do their own waiting, and the server needs no addresses.
  bool is_readable() const override { return true; }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  time_t duration() const override { return 0; }

 private:
  using Clock = std::chrono::steady_clock;

  /// False if the deadline or a stop came first.
  bool Await(short event, Clock::time_point deadline) const;
  /// For what the last read or write lacked. False also if that failed for good.
  bool AwaitRetry(Clock::time_point deadline) const;

  int socket_;
  std::chrono::milliseconds time_limit_;
  Clock::time_point read_deadline_ = Clock::now() + time_limit_;
  /// Set by the first write after a read.
  std::optional<Clock::time_point> write_deadline_;
  /// A buffer for reading, in front of `channel_`, which it owns.
  std::unique_ptr<BIO, void (*)(BIO*)> buffered_{BIO_new(BIO_f_buffer()), BIO_free_all};
  BIO* channel_;
  bool late_ = false;
};

}  // namespace moulin::server
