#include "server/access/login_turns.h"

#include <chrono>

#include "common/error.h"
#include "common/text/text.h"
#include "common/threads/cancellation.h"

namespace moulin::server {

bool LoginTurns::Try(const std::string& name, const std::function<bool()>& is_right) {
  const std::unique_lock turn(turns_.at(std::hash<std::string>()(Lower(name)) % turns_.size()),
                              std::chrono::seconds(3));
  if (!turn) throw UnavailableError("too many logins under this name have just failed; try again later");
  if (is_right()) return true;
  Pause();
  return false;
}

void LoginTurns::Pause() { Sleep(std::chrono::milliseconds(500)); }

}  // namespace moulin::server
