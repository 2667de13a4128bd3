#pragma once

#include <memory>
#include <string>

#include "cli/output.h"
#include "server/flight/console.h"

namespace moulin::server::flight {
class Link;
}

namespace moulin::cli {

struct RemoteOptions {
  /// As ServerUrl gives it. Empty if the command works on the lake itself.
  std::string url;
  std::string token_file;
  std::string ca_file;
  /// With the password in MOULIN_PASSWORD, in the place of a token.
  std::string user;
};

/// From the file, or else from MOULIN_TOKEN. Empty if there is none.
std::string Token(const RemoteOptions& options);

/// `HOST:PORT`, alone or after `grpc://` or `grpc+tls://`, as a URL. Throws InputError.
std::string ServerUrl(const std::string& text);

/// A session with `moulin serve`, which sends what is to be printed.
class Remote {
 public:
  /// Throws if it cannot connect.
  Remote(const RemoteOptions& options, sql::Terminal& output);
  ~Remote();

  /// Throws the request's failure. Once Interrupted, the server is asked to stop.
  void Run(const server::flight::ConsoleRequest& request, const std::string& query);
  bool InTransaction() const { return in_transaction_; }

 private:
  sql::Terminal& output_;
  std::unique_ptr<server::flight::Link> link_;
  bool in_transaction_ = false;
};

}  // namespace moulin::cli
