#pragma once

// What the program calls in the module.

#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

#include "server/access/access.h"
#include "server/flight/service.h"

namespace moulin::server::flight {

/// Answers Flight SQL until it is destroyed, which cancels the calls that are under way.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual int Port() const = 0;
};

struct ListenOptions {
  /// `grpc://HOST:PORT` or `grpc+tls://HOST:PORT`.
  std::string url;
  /// PEM text.
  std::string certificate;
  std::string key;
  Limits limits;
};

/// A session with a server, which closes when this is destroyed. For one thread.
class Link {
 public:
  using Receiver = std::function<void(int kind, std::string_view text)>;

  virtual ~Link() = default;

  /// Runs `sql` as a console request, and gives `receive` each message. Once `cancel` is stopped, the server is asked
  /// to stop, and its answer is still awaited.
  virtual void Run(const std::string& sql, const std::string& console, const std::stop_token& cancel,
                   const Receiver& receive) = 0;
};

struct LinkOptions {
  std::string url;
  /// The header's value, if there is one to send.
  std::string authorization;
  /// PEM text. If it is empty, the system's are trusted.
  std::string authorities;
};

}  // namespace moulin::server::flight

/// The caller owns the result, which is null if the address cannot be listened on.
extern "C" moulin::server::flight::Listener* MoulinListenFlight(moulin::server::flight::FlightService& service,
                                                                const moulin::server::flight::ListenOptions& options);

/// The caller owns the result.
extern "C" moulin::server::flight::Link* MoulinLinkFlight(const moulin::server::flight::LinkOptions& options);
