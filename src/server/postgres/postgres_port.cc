#include "server/postgres/postgres_port.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <future>
#include <list>

#include "server/background/log.h"
#include "server/postgres/connections.h"

namespace moulin::server {
namespace {

void SetOption(int socket, int level, int name, int value) { setsockopt(socket, level, name, &value, sizeof value); }

/// Returns the socket, or -1. A port of zero is replaced by the one that was chosen.
int Listen(Address& address) {
  const addrinfo wanted = {.ai_flags = AI_PASSIVE, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &wanted, &found) != 0) return -1;
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> all(found, freeaddrinfo);
  for (; found != nullptr; found = found->ai_next) {
    const int listener = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    SetOption(listener, SOL_SOCKET, SO_REUSEADDR, 1);
    if (bind(listener, found->ai_addr, found->ai_addrlen) == 0 && listen(listener, SOMAXCONN) == 0 &&
        getsockname(listener, found->ai_addr, &found->ai_addrlen) == 0) {
      // IPv6 has its port in the same place.
      address.port = ntohs(reinterpret_cast<const sockaddr_in*>(found->ai_addr)->sin_port);
      return listener;
    }
    close(listener);
  }
  return -1;
}

void Configure(int socket) {
  SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // A client whose machine has gone is noticed within two minutes, and not two hours.
  SetOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, 60);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPINTVL, 10);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

}  // namespace

PostgresPort::PostgresPort(const table::Lake& lake, const Access& access, SessionCount& sessions,
                           const Address& address, bool required) {
  Address bound = address;
  listener_ = Listen(bound);
  if (listener_ < 0) {
    const std::string problem = Formatted(
        "cannot listen on {} for PostgreSQL's protocol; it may be in use, so name another address with --postgres",
        address.ToString());
    if (required) throw UnavailableError("{}", problem);
    Log(Severity::kWarning, problem + ". Going on without it");
    return;
  }
  Log(Severity::kInfo, Formatted("PostgreSQL's protocol on postgresql://{}/moulin", bound.ToString()));
  connections_ = std::make_unique<postgres::Connections>(lake, access, sessions);
  // The others are for logins, cancels and refusals.
  constexpr int kOtherConnections = 256;
  thread_ = std::jthread([this, most = access.GetLimits().sessions + kOtherConnections](const std::stop_token& stop) {
    const CancelScope scope(stop);
    Accept(most);
  });
}

PostgresPort::~PostgresPort() {
  if (listener_ < 0) return;
  thread_.request_stop();
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

void PostgresPort::Accept(int most_connections) {
  std::list<std::future<void>> threads;
  while (!Cancelled()) {
    const int socket = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    threads.remove_if(
        [](const auto& thread) { return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    if (socket < 0) {
      // The process may be out of descriptors. The loop hears of a cancel.
      const bool pauses = !Cancelled();
      const CancelScope shield = CancelScope::Shield();
      if (pauses) Sleep(std::chrono::milliseconds(50));
      continue;
    }
    Configure(socket);
    try {
      if (std::ssize(threads) < most_connections) {
        threads.push_back(
            std::async(std::launch::async, CancelledWithCaller([this, socket] { connections_->Serve(socket); })));
        continue;
      }
    } catch (const std::system_error&) {
      // No thread can be started.
    }
    close(socket);
  }
}

}  // namespace moulin::server
