#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/error.h"

namespace moulin::table {
class Lake;
}

namespace moulin::sql {

/// The client may not do this. Trying again gives the same error until the operator allows it.
class ForbiddenError : public InputError {
  using InputError::InputError;
};

/// What one of our statements needs.
enum class Right : uint8_t {
  /// It names the machine's hosts, files or variables, or hands out its threads. Not for a confined session.
  kLocal,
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

  /// Throws ForbiddenError if it is read-only. `what` names the statement or request.
  void CheckWrite(std::string_view what) const;
  /// Throws ForbiddenError if it is confined, unless the file or folder is under a root, once links and `..` are
  /// resolved, and is none of the lake's own.
  void CheckUrl(const table::Lake& lake, const std::string& url) const;
};

}  // namespace moulin::sql
