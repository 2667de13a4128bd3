#pragma once

#include <optional>
#include <string>

namespace moulin::server {

struct Address {
  /// A name or a number. An IPv6 number has no brackets here.
  std::string host;
  int port = 0;  ///< Zero is any free one.

  /// `HOST:PORT`, or `[HOST]:PORT` for IPv6. Throws InputError.
  static Address Parse(const std::string& text);
  std::string ToString() const;
};

/// That of a socket's other end, as a number. Absent unless it is connected over IP.
std::optional<Address> PeerOf(int socket);

/// Whether `host` is `localhost` or a loopback number. No name is looked up, since its answer could change.
bool IsLoopback(const std::string& host);

}  // namespace moulin::server
