#include "sql/state/session_rights.h"

#include <pwd.h>
#include <unistd.h>

#include "common/text/text.h"
#include "volume/roots.h"

namespace moulin::sql {

void SessionRights::CheckWrite(std::string_view what) const {
  if (read_only) throw ForbiddenError("{} needs a read-write token, and this one is read-only", what);
  if (promised_to_read) throw InputError(sql_state::kReadOnly, "cannot execute {} in a read-only transaction", what);
}

void SessionRights::CheckUrl(const table::Lake& lake, const std::string& url) const {
  if (!confined || volume::IsUnderRoots(lake, roots, url)) return;
  throw ForbiddenError("a remote client may not use {}, as it leads outside the folders of the server's --allow-root",
                       OnOneLine(url));
}

std::string ProcessUser() {
  const passwd* user = getpwuid(geteuid());
  return user != nullptr ? user->pw_name : std::to_string(geteuid());
}

}  // namespace moulin::sql
