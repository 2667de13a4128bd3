#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "common/clock.h"
#include "common/ids.h"

namespace moulin::catalog {

inline constexpr std::string_view kDefaultDatabase = "main";
/// Other engines find a table's change store and binlog under its name with these endings.
inline constexpr std::string_view kChangeSuffix = "_change_";
inline constexpr std::string_view kBinlogSuffix = "_binlog_";

/// Names keep their case, and are compared without it.
struct Name {
  std::string db;
  std::string name;

  std::string ToString() const { return db.empty() ? name : db + "." + name; }
};

/// A row of the catalog that is not as it was written.
struct DamagedRow {
  /// "table", "stream" and so on. Empty, as the name then is, if it is about the whole lake.
  std::string kind;
  Name object;
  std::string message;
  std::string remedy;

  std::string ToString() const { return message + "; " + remedy; }
  bool operator==(const DamagedRow& other) const { return message == other.message; }
};

struct RepairedRow {
  enum class Outcome : uint8_t { kMended, kDropped, kLost };

  DamagedRow damage;
  Outcome outcome = Outcome::kLost;
};

struct TableRecord {
  ObjectId id;
  Name name;
  /// Counts the commits that touched the table, from 1. Zero until it is first stored.
  int64_t version = 0;
  TxnId last_txn;
  TxnId watermark;
  /// Time travel reaches no further back.
  TxnId oldest_txn;
  /// The metadata files of the three stores. Empty for one that the table does not have.
  std::string base_metadata;
  std::string change_metadata;
  std::string binlog_metadata;
  Millis created_at = 0;
  std::optional<Millis> dropped_at;
  /// How many of the last transactions have their rows in the catalog, and not yet in the change store.
  int64_t inlined = 0;
  /// The user or role that owns it. Zero for `admin`.
  ObjectId role;
  /// The error, if its row fails its checksum. The rest then serves only to list it and to drop it.
  std::string damage;

  /// The last transaction whose rows are in files.
  TxnId LastFiled() const { return TxnId(last_txn.value - inlined); }
  /// Whether it is an object's own store, which no listing shows and no other engine finds. Users' names have no `$`.
  bool IsHidden() const { return name.name.find('$') != std::string::npos; }
};

/// The change rows of a small transaction, in the encoding of the room that owns tables.
struct InlinedRecord {
  TxnId txn;
  int64_t checksum = 0;
  std::string rows;
};

struct TransactionRecord {
  TxnId id;
  Millis committed_at = 0;
  std::string operation;
  int64_t rows = 0;
  /// Whether it wrote the base store, not the change store.
  bool direct = false;
  // What it takes to read the table as of this transaction.
  int schema_id = 0;
  std::optional<SnapshotId> base_snapshot;
  std::string merge_rules;
};

enum class ObjectKind : uint8_t {
  kDatabase,
  kView,
  kStream,
  kVolume,
  kPipe,
  kConnection,
  kCluster,
  kDynamicTable,
  kRole
};

/// "database", "view" and so on.
std::string NameOf(ObjectKind kind);

/// The others belong to the whole lake, and their `name.db` is empty.
constexpr bool InDatabase(ObjectKind kind) {
  return kind != ObjectKind::kDatabase && kind != ObjectKind::kConnection && kind != ObjectKind::kCluster &&
         kind != ObjectKind::kRole;
}

/// Anything named that is not a table.
struct ObjectRecord {
  ObjectId id;
  ObjectKind kind = ObjectKind::kView;
  Name name;
  /// As a table's.
  int64_t version = 0;
  /// In the encoding of the room that owns the kind.
  std::string definition;
  Millis created_at = 0;
  Millis modified_at = 0;
  /// As a table's.
  ObjectId role;
};

using Versions = std::map<ObjectId, int64_t>;

enum class LoadStatus : uint8_t {
  /// Never in the ledger: the input could not be read for now, or waits for some before it.
  kUndecided,
  kLoaded,
  kLoadFailed,
  kSkipped,
  /// Only in the ledger, which shows it as skipped: a user gave this version of the file up.
  kPassed,
};

/// As it is stored and shown.
inline constexpr std::array<std::string_view, 5> kLoadStatusNames = {"", "LOADED", "LOAD_FAILED", "SKIPPED", "PASSED"};
inline std::string NameOf(LoadStatus status) { return std::string(kLoadStatusNames.at(static_cast<size_t>(status))); }

/// A table's entry in the file ledger for one URL: what happened when the file was last met.
struct LoadRecord {
  std::string url;
  int64_t size = 0;
  std::string version;
  /// The version whose rows are in the table. Empty if none was ever loaded.
  std::string loaded_version;
  LoadStatus status = LoadStatus::kLoaded;
  std::string error;
  int64_t rows_loaded = 0;
  int64_t rows_rejected = 0;
  std::optional<TxnId> txn;
  Millis loaded_at = 0;

  bool operator==(const LoadRecord&) const = default;
};

struct LoadErrorRecord {
  std::string url;
  std::optional<int64_t> line;
  std::string column;
  std::string error;
  std::string raw;
  Millis loaded_at = 0;
};

/// A COPY, or one batch of a pipe, that has ended.
struct JobRecord {
  std::string id;
  std::string type;
  std::string status;
  std::string text;
  Millis started_at = 0;
  Millis ended_at = 0;
  int64_t input_bytes = 0;
  int64_t rows = 0;
  std::string error;
  std::string cluster;
  std::string tag;
  /// The user that ran it, or that owns its pipe. Zero for `admin`.
  ObjectId role;
};

/// Something that happened to a table, for the optimizing service and its reports. Ids rise in commit order.
struct EventRecord {
  int64_t id = 0;
  ObjectId table;
  std::string kind;
  Millis at = 0;
  /// JSON, in the encoding of the room that owns the kind.
  std::string body;
};

/// What a server last published of something, so that every process can show it.
struct StateRecord {
  std::string name;
  Millis at = 0;
  std::string body;
};

enum class GarbageKind : uint8_t {
  kFile,
  /// Its URL ends in a slash.
  kFolder,
  /// A file that no commit seemed to reach. It is deleted only if that is still so.
  kSuspectedOrphan,
  /// A table's inlined rows up to some transaction. They go with the entry.
  kInlinedRows,
};

/// What is to be deleted once nobody can be reading it.
struct GarbageRecord {
  int64_t id = 0;
  GarbageKind kind = GarbageKind::kFile;
  std::string url;
  Millis not_before = 0;
};

}  // namespace moulin::catalog
