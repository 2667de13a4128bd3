#include "server/http_connection.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <poll.h>

#include <array>

#include "common/threads/cancellation.h"

namespace moulin::server {

using namespace std::chrono_literals;

HttpConnection::HttpConnection(int socket, SSL_CTX* tls, Millis time_limit)
    : socket_(socket), time_limit_(time_limit), channel_(BIO_new_socket(socket, BIO_CLOSE)) {
  fcntl(socket, F_SETFL, O_NONBLOCK);
  // An earlier connection's errors on this thread would be taken for this one's.
  ERR_clear_error();
  if (tls != nullptr) channel_ = BIO_push(BIO_new_ssl(tls, 0), channel_);
  BIO_push(buffered_.get(), channel_);
}

HttpConnection::~HttpConnection() {
  BIO_ssl_shutdown(channel_);
  shutdown(socket_, SHUT_WR);
  // Closing with a request half read resets the connection, which can cost the client the answer.
  const Clock::time_point deadline = Clock::now() + 2s;
  std::array<char, 1 << 14> unread;
  while (Await(POLLIN, deadline) && recv(socket_, unread.data(), unread.size(), 0) > 0) {
  }
}

bool HttpConnection::Await(short event, Clock::time_point deadline) const {
  constexpr int kMillisBetweenLooks = 100;
  for (pollfd wanted = {socket_, event}; !Cancelled() && Clock::now() < deadline;) {
    if (poll(&wanted, 1, kMillisBetweenLooks) > 0) return true;
  }
  return false;
}

bool HttpConnection::AwaitRetry(Clock::time_point deadline) const {
  return BIO_should_retry(channel_) != 0 && Await(BIO_should_write(channel_) != 0 ? POLLOUT : POLLIN, deadline);
}

ssize_t HttpConnection::read(char* data, size_t size) {
  write_deadline_.reset();
  while (Clock::now() < read_deadline_) {
    const int count = BIO_read(buffered_.get(), data, static_cast<int>(std::min<size_t>(size, INT_MAX)));
    if (count >= 0) return count;
    if (!AwaitRetry(read_deadline_)) break;
  }
  late_ = Clock::now() >= read_deadline_;
  return -1;
}

ssize_t HttpConnection::write(const char* data, size_t size) {
  if (late_) return -1;
  if (!write_deadline_) write_deadline_ = Clock::now() + time_limit_;
  for (size_t sent = 0; sent < size;) {
    const int count = BIO_write(channel_, data + sent, static_cast<int>(std::min<size_t>(size - sent, INT_MAX)));
    if (count <= 0 && !AwaitRetry(*write_deadline_)) return -1;
    sent += std::max(count, 0);
  }
  return static_cast<ssize_t>(size);
}

}  // namespace moulin::server
