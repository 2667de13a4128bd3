#pragma once

// The one interface of a sink of changes. source/stream/ hands it the streams.

#include <span>

#include "connector/source.h"
#include "stream/consume.h"

namespace moulin::connector {

/// What a sink made of its streams' changes.
struct Delivery {
  /// What it took. The commit moves the streams past them.
  std::vector<stream::StreamRead> reads;
  std::vector<CheckpointMove> checkpoints;
  /// Absent if it had no rows to write.
  std::optional<BatchSummary> job;
  /// Whether it left changes that belong to this run.
  bool has_more = false;
};

/// The batches of one run. It is destroyed if one fails.
class BatchWriter {
 public:
  virtual ~BatchWriter() = default;

  /// Reads and writes some of the unread changes of the streams, one for each table. None is stale. What it changes of
  /// `pipe` is committed with them. Unless its type `sends_at_once`, it is called again after a conflict.
  virtual Delivery Write(table::Transaction& transaction, Pipe& pipe, std::span<const stream::Stream> streams) = 0;
  /// The streams' offsets and the checkpoints are durable.
  virtual void Committed() {}
};

/// A pipe's sink at work in this process, with the clients that last from one run to the next.
class ChangeSink {
 public:
  virtual ~ChangeSink() = default;

  /// Finishes what an earlier run left, and gets ready. Null if there is nothing to write. `run` outlives the writer.
  virtual std::unique_ptr<BatchWriter> Start(const PipeRun& run) = 0;
};

/// A kind of place that changes go to. Functions that it has no use for are null.
struct SinkType {
  /// As PipeState stores it.
  std::string name;
  /// What it writes, as in "topic", and what its readers open.
  std::string noun;
  std::string readers_open;
  /// The kind of object that a pipe's `output` names, unless that is a table or nothing.
  std::optional<catalog::ObjectKind> writes;
  /// The values of USING.
  std::vector<std::string> formats;
  /// Whether readers may have a batch before its commit, so that it cannot be taken back.
  bool sends_at_once = false;
  /// Whether the names of a table's key columns decide where its changes go.
  bool routes_by_key = false;

  std::unique_ptr<ChangeSink> (*open)() = nullptr;
  /// Called in the transaction that creates a pipe. Throws InputError if it cannot work.
  void (*prepare)(table::Transaction& transaction, const Pipe& pipe) = nullptr;
  /// Called in the transaction that drops one.
  void (*finish)(table::Transaction& transaction, const Pipe& pipe) = nullptr;
  /// Called in a catalog that has been restored from a backup, whose pipe may have written more since.
  void (*restored)(catalog::Writer& writer, const Pipe& pipe, Millis now) = nullptr;
  /// Of a pipe's `sink_address`: as users know it, and the connection that it uses, if any.
  std::string (*name_of)(const std::string& address) = nullptr;
  std::string (*connection_of)(const std::string& address) = nullptr;
};

/// Each sink's folder calls this to initialize a constant. Returns true.
bool RegisterSink(const SinkType& type);
/// The pipe must have one.
const SinkType& SinkOf(const PipeState& state);

/// The columns in which a table's changes are written out.
columnar::Fields ExportedColumns(const table::Table& table);

}  // namespace moulin::connector
