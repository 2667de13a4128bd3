#pragma once

// Refreshing dynamic tables that read each other. All that a refresh reaches are locked first, and then brought to one
// moment of the lake, each in a commit of its own. So two paths from one source meet at the same version.

#include "common/error.h"
#include "dynamic/refresh.h"

namespace moulin::dynamic {

/// The refresh of a table that the wanted one reads has failed. Mend that table.
class UpstreamError : public InputError {
 public:
  UpstreamError(const catalog::Name& failed, const std::string& reason)
      : InputError("the refresh of {}, which is upstream, failed: {}", failed.ToString(), reason), table(failed) {}

  catalog::Name table;
};

/// Held for all of a refresh. Several are taken in the order of their ids, and before any lock of a table.
std::unique_ptr<catalog::Lease> TakeRefreshLock(const table::Lake& lake, ObjectId table);

struct RefreshRequest {
  ObjectId table;
  /// By a statement, which also refreshes those that are suspended.
  bool is_asked_for = false;
  bool is_full = false;
  /// Hears of each dynamic table once it is current, with its refresh if it needed one.
  std::function<void(const DynamicTable&, const std::optional<RefreshRecord>&)> on_current;
};

/// Refreshes what is upstream of a table, and then the table. One with nothing new writes nothing. A failure is
/// recorded with the table that it came from, and thrown.
void Refresh(const table::Lake& lake, const OpenSession& open_session, const RefreshRequest& request);

struct Creation {
  catalog::Name name;
  Declaration declared;
  Layout layout;
  /// If not, it is an error that the name is taken.
  bool replaces = false;
  /// Whether it gets the grants on the one that it replaces.
  bool inherits_grants = true;
};

/// Makes a dynamic table together with its rows, after refreshing what it reads.
RefreshRecord Create(const table::Lake& lake, const OpenSession& open_session, const Creation& creation);

/// Throws InputError if some dynamic table that reads this view would now read itself.
void CheckNoCycleThrough(table::Transaction& transaction, const OpenSession& open_session, const catalog::Name& view);

}  // namespace moulin::dynamic
