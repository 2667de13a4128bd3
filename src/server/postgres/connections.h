#pragma once

#include <map>
#include <mutex>

#include "server/access/tls.h"
#include "server/background/repeater.h"
#include "server/postgres/activity.h"
#include "server/postgres/wire/requests.h"
#include "server/sessions/session_count.h"

namespace moulin::server::postgres {

/// Serves connections, each on its caller's thread, and lets one see and stop another. Safe on any thread.
class Connections final : public sql::ServedSessions {
 public:
  Connections(const table::Lake& lake, const Access& access, SessionCount& sessions);

  /// Takes over a socket, and returns when its client has left or the caller is cancelled. Never throws.
  void Serve(int descriptor);

  std::vector<sql::ServedSession> List() override;
  void Stop(int32_t process, bool ends) override;

 private:
  struct Entry {
    int32_t secret = 0;
    Activity* activity = nullptr;
  };

  void Admit(Socket& socket);
  void RunSession(Socket& socket, Startup startup);
  void Tend();

  const table::Lake& lake_;
  const Access& access_;
  SessionCount& sessions_;
  TlsContext tls_;
  std::mutex mutex_;
  /// By what the protocol calls their process.
  std::map<int32_t, Entry> open_;
  Repeater tending_;
};

}  // namespace moulin::server::postgres
