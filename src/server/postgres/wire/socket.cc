#include "server/postgres/wire/socket.h"

#include <fcntl.h>
#include <openssl/err.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "server/access/access.h"

namespace moulin::server::postgres {
namespace {

constexpr size_t kBufferBytes = 128 << 10;

int AsInt(size_t size) { return static_cast<int>(std::min<size_t>(size, INT_MAX)); }

}  // namespace

Socket::Socket(int descriptor) : descriptor_(descriptor) { fcntl(descriptor, F_SETFL, O_NONBLOCK); }

Socket::~Socket() {
  if (tls_) SSL_shutdown(tls_.get());
  close(descriptor_);
}

void Socket::StartTls(SSL_CTX* context) {
  // They would seem to have come under its protection.
  if (begin_ != end_) throw InputError(sql_state::kProtocolViolation, "the client sent more before TLS had begun");
  Flush();
  tls_.reset(SSL_new(context));
  SSL_set_fd(tls_.get(), descriptor_);
  SSL_set_mode(tls_.get(), SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_set_accept_state(tls_.get());
}

void Socket::AwaitRetry(int64_t result, short event) {
  bool may_retry = result < 0 && (errno == EAGAIN || errno == EINTR);
  if (tls_) {
    const int error = SSL_get_error(tls_.get(), static_cast<int>(result));
    may_retry = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
    event = error == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT;
  }
  if (!may_retry) throw DisconnectError("the client has gone");
  constexpr int kMillisBetweenLooks = 100;
  pollfd wanted = {descriptor_, event};
  do {
    CheckCancelled();
    if (Deadline::clock::now() > deadline) throw TimeoutError("the client was silent for too long");
  } while (poll(&wanted, 1, kMillisBetweenLooks) <= 0);
}

std::string_view Socket::Peek(size_t count) {
  while (end_ - begin_ < count) {
    Flush();
    input_.erase(0, begin_);
    end_ -= std::exchange(begin_, 0);
    // It grows with what has really come, whatever length a message claims.
    input_.resize(std::max(kBufferBytes, std::min(2 * end_, count)));
    if (input_.capacity() > 4 * input_.size()) input_.shrink_to_fit();
    while (end_ < std::min(count, input_.size())) {
      ERR_clear_error();
      const size_t room = input_.size() - end_;
      const int64_t result =
          tls_ ? SSL_read(tls_.get(), &input_[end_], AsInt(room)) : recv(descriptor_, &input_[end_], room, 0);
      if (result <= 0) AwaitRetry(result, POLLIN);
      end_ += std::max<int64_t>(result, 0);
    }
  }
  return std::string_view(input_).substr(begin_, count);
}

void Socket::Flush() {
  while (sent_ < output_.size()) {
    ERR_clear_error();
    const size_t left = output_.size() - sent_;
    const int64_t result = tls_ ? SSL_write(tls_.get(), &output_[sent_], AsInt(left))
                                : send(descriptor_, &output_[sent_], left, MSG_NOSIGNAL);
    if (result <= 0) AwaitRetry(result, POLLOUT);
    sent_ += std::max<int64_t>(result, 0);
  }
  output_.clear();
  sent_ = 0;
  if (output_.capacity() > 32 * kBufferBytes) output_.shrink_to_fit();
}

void Socket::FlushIfFull() {
  if (output_.size() >= kBufferBytes) Flush();
}

bool Socket::IsHungUp() const {
  pollfd wanted = {descriptor_, POLLRDHUP};
  return poll(&wanted, 1, 0) > 0;
}

}  // namespace moulin::server::postgres
