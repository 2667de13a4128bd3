#pragma once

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

/// Whether `host` is `localhost` or a loopback number. No name is looked up, since its answer could change.
bool IsLoopback(const std::string& host);

}  // namespace moulin::server
