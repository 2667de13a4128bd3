#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "table/commit/transaction.h"
#include "table/resolve/row_changes.h"

namespace moulin::dynamic {

enum class RefreshMode : uint8_t { kAuto, kIncremental, kFull };
/// As it is typed and shown.
std::string NameOf(RefreshMode mode);

/// When a server refreshes a table by itself.
enum class Schedule : uint8_t { kOnChange, kTargetLag, kInterval, kDownstream };

/// What its user said of a dynamic table.
struct Declaration {
  /// As it was written.
  std::string query;
  /// The names of its first columns, if they are not the query's.
  std::vector<std::string> columns;
  RefreshMode mode = RefreshMode::kAuto;
  Schedule schedule = Schedule::kOnChange;
  /// The target lag or the interval.
  Millis period = 0;
  std::string cluster;
  bool is_suspended = false;

  // The session that it was made in.
  std::string creator;
  /// The databases in which a bare name is looked for.
  std::vector<std::string> search_path;
  std::string time_zone;
  Properties settings;
  bool confined = false;
  std::vector<std::string> roots;
  /// Its owner, with whose grants the query runs. It is stored as the record's.
  ObjectId role;
};

/// A table that the query read, as it was then.
struct SourceMark {
  ObjectId id;
  catalog::Name name;
  int schema_id = 0;
  table::RowsVersion version;
  /// Those whose changes are followed.
  std::vector<FieldId> columns;
};

struct ViewMark {
  ObjectId id;
  int64_t version = 0;

  bool operator==(const ViewMark&) const = default;
};

/// Where its last refresh left it. Its rows equal the query on these versions, which one snapshot of the lake had.
struct RefreshProgress {
  ObjectId table;
  std::vector<SourceMark> sources;
  std::vector<ViewMark> views;
  /// Names that nothing had, and that would take the place of one of those if something did.
  std::vector<catalog::Name> free_names;
  /// When that snapshot was taken.
  Millis data_time = 0;
  Millis duration = 0;

  /// Those of the plan that the hidden tables belong to. The first is empty if no change can be followed from here.
  std::string fingerprint;
  std::vector<ObjectId> hidden_tables;
  /// Why each refresh runs the whole query. Empty if they do not.
  std::string whole_reason;
  /// Whether the query's result may change while its sources do not.
  bool is_unstable = false;
  /// Whether an erasure has since taken its hidden tables; and rows, some of which the query may still give.
  bool is_erased = false;
  bool lacks_rows = false;
  /// The tables that it read when its views or sources were others, which was up to this transaction of its own.
  std::set<ObjectId> former_sources;
  TxnId former_txn;

  /// That of the last try, if it failed.
  std::string error;
  Millis failing_since = 0;
};

struct DynamicTable {
  catalog::ObjectRecord record;
  Declaration declared;
  RefreshProgress progress;

  static DynamicTable From(catalog::ObjectRecord record);
  /// The record with the present state in it.
  catalog::ObjectRecord Encoded() const;
  std::string Name() const { return record.name.ToString(); }
  /// Its schedule as a clause of SQL. Empty for the default.
  std::string ScheduleClause() const;
};

/// Throws InputError if there is none.
DynamicTable GetDynamicTable(table::Transaction& transaction, const catalog::Name& name);
/// By database and name.
std::vector<DynamicTable> AllDynamicTables(catalog::Reader& snapshot);
/// The one whose rows a table holds, if any.
std::optional<DynamicTable> DynamicTableOf(catalog::Reader& snapshot, const table::Table& table);

/// As in "90 seconds" or "1 hour".
std::string PeriodText(Millis period);

}  // namespace moulin::dynamic
