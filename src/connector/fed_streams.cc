#include "connector/fed_streams.h"

#include "catalog/sql_name.h"
#include "common/error.h"
#include "connector/sink.h"
#include "stream/changes.h"

namespace moulin::connector {
namespace {

/// A pipe that fills the table from files or a topic, and would not do so again.
std::optional<Pipe> LoaderOf(table::Transaction& transaction, const catalog::Name& table) {
  for (const Pipe& pipe : AllPipes(transaction)) {
    if (pipe.Loads() && table::SameName(CopyOf(transaction, pipe).table, table)) return pipe;
  }
  return std::nullopt;
}

/// Empties the table, and resets each stream that feeds it.
std::string RefillScript(table::Transaction& transaction, const catalog::Name& table) {
  std::string resets;
  for (const Pipe& pipe : AllPipes(transaction)) {
    if (pipe.state.sink_type == kTableSink && table::SameName(TableWrittenBy(pipe.state), table))
      resets += Formatted("ALTER STREAM {} RESET; ", AsSql(pipe.state.input));
  }
  return Formatted("BEGIN; TRUNCATE {}; {}COMMIT", AsSql(table), resets);
}

std::string HowToRefill(table::Transaction& transaction, const Pipe& pipe) {
  const catalog::Name table = TableWrittenBy(pipe.state);
  const std::string by_hand =
      Formatted("drop the pipe, take out of {} what the pipe wrote, reset the stream, and create the pipe again",
                table.ToString());
  if (const std::optional<Pipe> loader = LoaderOf(transaction, table)) {
    return Formatted("pipe {} writes {}, which pipe {} loads too, so {}", pipe.Name(), table.ToString(), loader->Name(),
                     by_hand);
  }
  return Formatted(
      "pipe {0} writes {1}, which has to start afresh too. If {1} has rows that must stay, {2}. Otherwise run {3}",
      pipe.Name(), table.ToString(), by_hand, RefillScript(transaction, table));
}

}  // namespace

std::optional<Pipe> PipeFedBy(table::Transaction& transaction, const stream::Stream& stream) {
  std::vector<Pipe> pipes = PipesUsing(transaction, stream.record);
  return pipes.empty() ? std::nullopt : std::optional(std::move(pipes.front()));
}

catalog::Name TableWrittenBy(const PipeState& state) {
  return {state.output.db, state.output.name.substr(0, state.output.name.find('$'))};
}

void CheckFeedsNoPipe(table::Transaction& transaction, const stream::Stream& stream, std::string_view instead) {
  const std::optional<Pipe> pipe = PipeFedBy(transaction, stream);
  if (!pipe) return;
  throw InputError("stream {} feeds pipe {}, which must get each of its changes once, so nothing else may move it; {}",
                   stream.Name(), pipe->Name(), instead);
}

void CheckMayReseed(table::Transaction& transaction, const stream::Stream& stream) {
  const std::optional<Pipe> pipe = PipeFedBy(transaction, stream);
  if (!pipe) return;
  // A topic may have some of the initial rows before the stream has moved.
  const stream::Offsets& offsets = stream.state.offsets;
  if (offsets.AnyUnseeded() && offsets.units.empty() && !SinkOf(pipe->state).sends_at_once) return;
  if (pipe->state.sink_type == kTableSink) {
    const table::TablePtr table = transaction.FindTable(TableWrittenBy(pipe->state));
    if (!table || !stream::HasRows(transaction.GetLake(), transaction.Read(table->record.id))) return;
  }
  throw InputError(
      "a reset of stream {} alone would give its pipe every row again, and no delete for a row that has gone: {}",
      stream.Name(), HowToReseed(transaction, stream));
}

std::string HowToReseed(table::Transaction& transaction, const stream::Stream& stream) {
  const std::optional<Pipe> pipe = PipeFedBy(transaction, stream);
  if (!pipe) return stream::HowToReseed(stream);
  if (pipe->state.sink_type == kTableSink) return HowToRefill(transaction, *pipe);
  return Formatted(
      "what pipe {0} has written cannot be taken back, so run DROP PIPE {1}; ALTER STREAM {2} RESET; then create the "
      "pipe again on a new {3}, whose readers start with no rows",
      pipe->Name(), AsSql(pipe->record.name), AsSql(stream.record.name), SinkOf(pipe->state).readers_open);
}

std::string StaleRemedy(table::Transaction& transaction, const stream::Stream& stream) {
  return stream::StaleRemedy(transaction.FindTable(stream.state.table).get(), HowToReseed(transaction, stream));
}

std::vector<table::Fix> StaleFixes(table::Transaction& transaction, const stream::Stream& stream) {
  const std::string name = AsSql(stream.record.name);
  const table::TablePtr table = transaction.FindTable(stream.state.table);
  const std::optional<Pipe> pipe = PipeFedBy(transaction, stream);
  std::vector<table::Fix> fixes;
  const auto dropped = table ? std::nullopt : transaction.Snapshot().FindTable(stream.state.table);
  if (dropped && !transaction.Snapshot().FindTable(dropped->name))
    fixes.push_back({"Restore its table", "UNDROP TABLE " + AsSql(dropped->name)});
  const bool can_reseed =
      table ? table->HasBinlog() : transaction.Snapshot().FindTable(stream.state.table_name).has_value();
  if (!pipe) {
    if (can_reseed) {
      fixes.push_back({"Reset the stream", Formatted("ALTER STREAM {} RESET", name),
                       "Its next read is the whole table, with no deletes. First empty whatever it has filled."});
    }
    fixes.push_back({"Drop the stream", "DROP STREAM " + name, "Whatever reads the stream will fail."});
  } else if (pipe->state.sink_type == kTableSink) {
    const catalog::Name target = TableWrittenBy(pipe->state);
    if (can_reseed && !LoaderOf(transaction, target)) {
      fixes.push_back({"Refill its target", RefillScript(transaction, target),
                       Formatted("All rows of {} are removed, and only those that its streams give come back.",
                                 target.ToString())});
    }
  } else {
    fixes.push_back({"Drop its pipe", "DROP PIPE " + AsSql(pipe->record.name),
                     "The pipe sends nothing more until you create it again."});
  }
  return fixes;
}

void CheckNotStale(table::Transaction& transaction, const stream::Stream& stream) {
  const table::TablePtr table = transaction.FindTable(stream.state.table);
  if (StaleReason(stream, table.get()).empty()) return;
  stream::CheckNotStale(stream, table.get(), HowToReseed(transaction, stream));
}

}  // namespace moulin::connector
