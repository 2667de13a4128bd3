#pragma once

#include <map>
#include <string>
#include <vector>

#include "table/commit/transaction.h"

namespace moulin::load {

/// The key of each row, as columnar::SortKeys gives it.
std::vector<std::string> KeysOf(const table::Table& table, const columnar::RowBuffer& rows);

/// What has been written to some keys of a table since rows for them should have been.
class LaterWrites {
 public:
  /// As RejectedRow::places.
  using Places = std::vector<std::pair<TxnId, int64_t>>;

  enum class Standing : uint8_t {
    kUntouched,
    /// The table would be the same if the row had been loaded in its lock.
    kSuperseded,
    /// The row would overwrite a later write, which took the place of only a part of it.
    kOvertaken,
    /// The table no longer has the writes since.
    kUnknown,
  };

  /// `keys` are as KeysOf gives them, and `since` is the earliest transaction that will be asked about.
  LaterWrites(table::Transaction& transaction, const table::Table& table, const std::vector<std::string>& keys,
              TxnId since);

  Standing Of(const std::string& key, const Places& places) const;

 private:
  struct Write {
    TxnId txn;
    int64_t offset = 0;
    bool supersedes = false;
  };

  std::map<std::string, std::vector<Write>, std::less<>> writes_;
  TxnId last_;
  TxnId trimmed_;
  /// The last transaction that replaced all rows.
  TxnId overwritten_;
};

}  // namespace moulin::load
