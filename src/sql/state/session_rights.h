#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "sql/rights/grants.h"

namespace moulin::sql {

/// What one of our statements needs.
enum class Right : uint8_t {
  /// It names the machine's hosts, files or variables, or hands out its threads. Not for a confined session.
  kLocal,
  /// It changes the lake, and no grant allows it but the role admin.
  kAdmin,
  /// It changes nothing, and shows what is for that role alone.
  kAdminRead,
  // A statement of the other kinds checks the grants on each object that it names or lists.
  /// It changes the lake.
  kWrite,
  /// It changes only its own session.
  kSession,
  /// It changes nothing.
  kRead,
};

/// What a session's statements may do. By default, all that the process may.
struct SessionRights {
  /// Its SQL cannot reach the process's files, environment or network, except through volumes under `roots`.
  bool confined = false;
  bool read_only = false;
  /// URLs of folders, here or in buckets, as storage::FolderUrl spells them.
  std::vector<std::string> roots;
  /// The user, or the owner of the view, pipe or dynamic table, whose grants it has.
  ObjectId role = kAdmin;
  /// As the history of queries names who asks, and by which way. Without a `client`, nothing goes there.
  std::string user;
  std::string client;
  /// The client keeps asking how the lake is doing. Its queries that read no table are left out of the history.
  bool polls = false;
  /// The client asked that its transaction change nothing.
  bool promised_to_read = false;

  /// Throws ForbiddenError if it is read-only. `what` names the statement or request.
  void CheckWrite(std::string_view what) const;
  /// Throws ForbiddenError if it is confined, unless the file or folder is under a root, once links and `..` are
  /// resolved, and is none of the lake's own.
  void CheckUrl(const table::Lake& lake, const std::string& url) const;
};

/// The name of who runs this process.
std::string ProcessUser();

}  // namespace moulin::sql
