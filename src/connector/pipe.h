#pragma once

#include <string>
#include <vector>

#include "connector/block.h"
#include "load/copy.h"

namespace moulin::connector {

/// The source of every pipe that has a sink.
inline constexpr const char* kStreamSource = "stream";
/// The sink of a pipe that runs an INSERT or MERGE on a stream.
inline constexpr const char* kTableSink = "table";
inline constexpr const char* kVolumeSink = "volume";

/// What the catalog keeps of a pipe.
struct PipeState {
  /// The names under which they are registered. A source that loads tables by itself has no sink.
  std::string source_type;
  std::string sink_type;
  /// As the user wrote it, after AS, but with secrets hidden.
  std::string statement;
  /// The database that was current then.
  std::string database;
  /// The time zone of the session that made it. Empty for that of the process that runs it.
  std::string time_zone;
  Properties settings;
  /// The tables, views and streams that its SQL names.
  std::vector<ObjectId> named;
  std::string creator;
  std::string comment;
  Properties options;
  /// A remote client made it, so it runs with no more than that client's rights: only files under `roots`.
  bool confined = false;
  std::vector<std::string> roots;

  /// A volume or a stream; and a table, a volume, or with no `name` a database. Empty for what is outside the lake.
  catalog::Name input;
  catalog::Name output;
  /// The output table, which the pipe follows through renames.
  ObjectId table;

  // Of a COPY.
  std::string origin;  ///< By EncodeOrigin.
  std::vector<std::string> columns;
  bool purge = false;
  bool continue_on_error = false;
  bool schema_evolution = false;
  std::string query;
  std::string output_format;
  /// Where a sink writes that has no `output`, in its own encoding.
  std::string sink_address;

  /// Counts the batches that moved a checkpoint which the pipe owns.
  int64_t checkpoints_moved = 0;
  bool paused = false;
  int64_t failures_in_a_row = 0;
  std::string invalid_reason;
  Millis invalid_since = 0;
  /// One for each partition of a topic that waits; otherwise at most one.
  std::vector<Block> blocks;
  /// Why its runs have been cut short since then. Empty once one is not.
  std::string outage;
  Millis outage_since = 0;
};

// The options that every pipe has. Each source lists its own.
inline constexpr const char* kClusterOption = "VIRTUAL_CLUSTER";
inline constexpr const char* kDelayOption = "INITIAL_DELAY_IN_SECONDS";
inline constexpr const char* kHintsOption = "COPY_JOB_HINT";
inline constexpr const char* kIntervalOption = "BATCH_INTERVAL_IN_SECONDS";
inline constexpr const char* kMostFailuresOption = "MAX_SKIP_BATCH_COUNT_ON_ERROR";
/// Takes the place of the option `order` of the pipe's COPY, for a source that has it.
inline constexpr const char* kOrderOption = "ORDER";

/// Those options, parsed.
struct PipeOptions {
  Millis interval = kSecond;
  bool interval_given = false;
  Millis initial_delay = 0;
  int64_t most_failures = 30;
  std::string cluster = "DEFAULT";
  /// With every value as text.
  Properties hints;
};

struct Pipe {
  catalog::ObjectRecord record;
  PipeState state;

  static Pipe From(catalog::ObjectRecord record);
  catalog::ObjectRecord Encoded() const;
  std::string Name() const { return record.name.ToString(); }
  /// RUNNING, BLOCKED, PAUSED or INVALID.
  std::string Status() const;
  /// Why it is invalid or blocked, and what to do about a block. Empty if it is neither.
  std::string Reason() const;
  /// Whether the user chose that it pass over bad input, and not wait at it.
  bool PassesBadInput() const {
    return !LoadsDatabase() && (state.continue_on_error || state.options.contains(kMostFailuresOption));
  }
  bool Runs() const { return !state.paused && state.invalid_reason.empty(); }
  bool Loads() const { return state.sink_type.empty(); }
  bool LoadsDatabase() const { return Loads() && state.output.name.empty(); }
  PipeOptions Options() const;
  bool MayUse(const table::Lake& lake, const std::string& url) const;
  /// The volume that it loads or writes. Throws InputError if it may not use that.
  volume::Volume OpenVolume(table::Transaction& transaction) const;
};

/// The COPY of a pipe that loads files or a topic, with its table's present name.
load::Copy CopyOf(table::Transaction& transaction, const Pipe& pipe);

std::vector<Pipe> AllPipes(table::Transaction& transaction);
/// The pipes that read or write a volume or a stream.
std::vector<Pipe> PipesUsing(table::Transaction& transaction, const catalog::ObjectRecord& object);

struct BatchSummary {
  std::string error;  ///< Empty if it did not fail.
  int64_t input_bytes = 0;
  int64_t rows = 0;
  /// Whether the pipe waits at what failed, which then does not count towards its becoming invalid.
  bool waits = false;
};

/// Its error is that of the first outcome that failed.
BatchSummary BatchOf(const std::vector<load::LoadOutcome>& outcomes);

/// A job of the pipe that starts now.
catalog::JobRecord JobOf(const Pipe& pipe, Millis now);

/// Has the commit count a batch and add it to the job history. Too many failures in a row make the pipe invalid. The
/// commit conflicts if the pipe has been altered or dropped meanwhile.
void NoteBatch(table::Transaction& transaction, Pipe pipe, const BatchSummary& batch);

/// The same for a change of the pipe's state that is no batch. A transaction has one call of either.
void SavePipe(table::Transaction& transaction, const Pipe& pipe);

/// Makes `block` the pipe's one at its place. If it was waiting there already, it has been since then. False if that
/// changes nothing.
bool SetBlock(Pipe& pipe, Block block, Millis now);
/// Null if it does not wait there.
const Block* BlockAt(const Pipe& pipe, const std::string& place);

/// Stands for all that a user can alter to make bad input load: the pipe, its options and its table.
std::string Conditions(table::Transaction& transaction, const Pipe& pipe);

/// The pipe, unless it has been dropped or is not to run. A run that is `asked_for` runs a paused pipe too.
std::optional<Pipe> FindRunningPipe(table::Transaction& transaction, ObjectId id, bool asked_for);

/// The pipe as the transaction sees it, unless it has been dropped.
std::optional<Pipe> FindPipe(table::Transaction& transaction, ObjectId id);

/// Held while a pipe runs, so that two processes do not read the same input. Null if not `wait` and another has it.
std::unique_ptr<catalog::Lease> TakePipeLock(const table::Lake& lake, ObjectId pipe, bool wait);

}  // namespace moulin::connector
