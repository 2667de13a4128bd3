#include "sql/pipes/table_sink.h"

#include "catalog/sql_name.h"
#include "common/text/text.h"
#include "common/threads/parallel.h"
#include "connector/fed_streams.h"
#include "connector/sink.h"
#include "sql/context/column_matching.h"
#include "sql/context/kept_settings.h"
#include "sql/parse/redaction.h"
#include "sql/state/named_relations.h"
#include "stream/changes.h"

namespace moulin::sql {
namespace {

/// The kind of the states in which MatchColumns keeps what each pipe filled. They are named after the pipes' streams.
constexpr const char* kColumnsKind = "pipe-columns";

std::string ColumnsName(const connector::PipeState& state) { return Lower(state.input.ToString()); }

std::string StoredColumns(table::Transaction& transaction, const connector::PipeState& state) {
  for (catalog::StateRecord& record : transaction.Snapshot().States(kColumnsKind)) {
    if (record.name == ColumnsName(state)) return std::move(record.body);
  }
  return "";
}

void StoreColumns(table::Transaction& transaction, const connector::PipeState& state, const std::string& columns) {
  transaction.OnCommit([name = ColumnsName(state), columns](catalog::Writer& writer, table::CommitInfo& info) {
    writer.PutState(kColumnsKind, {name, info.time, columns});
  });
}

bool Says(const std::string& sql, std::string_view phrase) {
  const Statement statement{sql};
  for (Tokens tokens(statement); !tokens.AtEnd(); tokens.Take()) {
    if (tokens.Sees(phrase)) return true;
  }
  return false;
}

int64_t CountOf(const std::vector<catalog::Name>& names, const catalog::Name& name) {
  return std::ranges::count_if(names, [&](const catalog::Name& other) { return table::SameName(other, name); });
}

/// A rename by SQL is refused, but a replica's tables take their sources' names whatever names them.
void CheckNothingWasRenamed(table::Transaction& transaction, const connector::Pipe& pipe) {
  const std::vector<catalog::Name> names = RelationsNamedIn(pipe.state.statement, pipe.state.database);
  for (const ObjectId id : pipe.state.named) {
    const table::TablePtr table = transaction.FindTable(id);
    if (!table || CountOf(names, table->record.name) > 0) continue;
    throw InputError("a table that pipe {} names has been renamed to {}; create the pipe again with that name",
                     pipe.Name(), table->Name());
  }
}

/// Takes a table that has replaced the pipe's target for that, unless it would lack what the pipe has written so far.
void AdoptNewTarget(table::Transaction& transaction, connector::Pipe& pipe, const stream::Stream& stream) {
  std::vector<ObjectId>& named = pipe.state.named;
  const table::TablePtr target = transaction.FindTable(connector::TableWrittenBy(pipe.state));
  if (!target || named.empty() || std::ranges::count(named, target->record.id) > 0) return;
  if (target->record.role != pipe.record.role && target->record.role != table::kAdmin) {
    throw InputError("{} has been created again by another user; if pipe {} is to write it, replace the pipe",
                     target->Name(), pipe.Name());
  }
  const stream::Offsets& offsets = stream.state.offsets;
  if (offsets.rest.consumed_at && !offsets.AnyUnseeded() &&
      !stream::HasRows(transaction.GetLake(), transaction.Read(target->record.id))) {
    throw InputError(
        "{} has been created again, and lacks what pipe {} wrote before; fill it with ALTER STREAM {} RESET, or "
        "replace "
        "the pipe to take only later changes",
        target->Name(), pipe.Name(), AsSql(stream.record.name));
  }
  named.push_back(target->record.id);
}

bool ReadsItsTarget(const connector::PipeState& state) {
  return std::ranges::any_of(std::array{"MERGE INTO", "INSERT OR", "ON CONFLICT"},
                             [&](const char* phrase) { return Says(state.statement, phrase); }) ||
         CountOf(RelationsNamedIn(state.statement, state.database), connector::TableWrittenBy(state)) > 1;
}

std::unique_ptr<catalog::Lease> WaitForLock(const table::Lake& lake, const std::string& name) {
  if (auto held = lake.Catalog().TakeLock(name, false)) return held;
  const ThreadBudget::Away waiting;
  return lake.Catalog().TakeLock(name);
}

/// Null if the run cannot conflict, or has nothing to do.
std::unique_ptr<catalog::Lease> TakeMergeLock(const connector::PipeRun& run) {
  std::string name;
  {
    table::Transaction transaction(run.lake);
    const auto pipe = connector::FindPipe(transaction, run.pipe);
    if (!pipe || !ReadsItsTarget(pipe->state)) return nullptr;
    const stream::StreamState stream = stream::GetStream(transaction, pipe->state.input).state;
    const table::TablePtr source = transaction.FindTable(stream.table);
    const table::TablePtr target = transaction.FindTable(connector::TableWrittenBy(pipe->state));
    if (!source || !target || stream.offsets.rest.txn == source->record.last_txn) return nullptr;
    name = Formatted("{:016x}.merge", target->record.id.value);
  }
  // Whoever waits holds this one, so a pipe that has just had its lock cannot take the next one too.
  const auto next = WaitForLock(run.lake, name + "-next");
  return WaitForLock(run.lake, name);
}

/// A statement that joins a stream with the stream's own table must see both as of one transaction.
bool MayLag(table::Transaction& transaction, const connector::PipeState& state, const stream::Stream& stream) {
  const catalog::Name source = transaction.FindTable(stream.state.table)->record.name;
  return CountOf(RelationsReachedBy(transaction, state.statement, state.database), source) == 0;
}

connector::Delivery RunStatement(Context& context, connector::Pipe& pipe, const stream::Stream& stream,
                                 bool after_conflict) {
  table::Transaction& transaction = context.Transaction();
  AdoptNewTarget(transaction, pipe, stream);
  // After a conflict the transaction has the target's write lock, so that no writer can get ahead of it again.
  context.State().only_folded = after_conflict && MayLag(transaction, pipe.state, stream);
  const stream::StreamRead read = OpenStream(transaction, stream, {.only_folded = context.State().only_folded});
  // Changes that come to no rows are passed too, or they would hold the binlog back.
  if (!HasRows(context.Lake(), read.range, read.type)) return {{read}};
  CheckNothingWasRenamed(transaction, pipe);
  const auto match = [&](duckdb::SQLStatement& statement) {
    const std::string before = StoredColumns(transaction, pipe.state);
    const std::string now = MatchColumns(context, statement, before);
    if (now != before) StoreColumns(transaction, pipe.state, now);
  };
  int64_t rows = 0;
  context.Lake().Engine().WithSpareThreads(
      [&] { rows = context.Run(pipe.state.statement, nullptr, match).value_or(0); });
  const auto is_ours = [&](const auto& other) { return other->stream.record.id == stream.record.id; };
  if (context.State().stream_reads.empty() || !std::ranges::all_of(context.State().stream_reads, is_ours)) {
    throw InputError("pipe {} no longer reads stream {} and no other; put back the view that it reads", pipe.Name(),
                     stream.Name());
  }
  CheckCancelled();
  connector::Delivery delivery{.job = connector::BatchSummary{.rows = rows}};
  if (!context.State().wrote_table) return delivery;
  for (const auto& taken : context.State().stream_reads) delivery.reads.push_back(*taken);
  return delivery;
}

/// Pipes that read the table that they write take turns.
class StatementWriter final : public connector::BatchWriter {
 public:
  explicit StatementWriter(const connector::PipeRun& run)
      : context_(dynamic_cast<Context&>(*run.hooks.sql)), held_(TakeMergeLock(run)) {}

  connector::Delivery Write(table::Transaction& transaction, connector::Pipe& pipe,
                            std::span<const stream::Stream> streams) override {
    connector::Delivery delivery;
    context_.Within(transaction,
                    [&] { delivery = RunStatement(context_, pipe, streams.front(), std::exchange(tried_, true)); });
    return delivery;
  }

 private:
  Context& context_;
  std::unique_ptr<catalog::Lease> held_;
  bool tried_ = false;
};

class TableSink final : public connector::ChangeSink {
 public:
  std::unique_ptr<connector::BatchWriter> Start(const connector::PipeRun& run) override {
    return std::make_unique<StatementWriter>(run);
  }
};

void ForgetStatement(table::Transaction& transaction, const connector::Pipe& pipe) {
  transaction.OnCommit([name = ColumnsName(pipe.state)](catalog::Writer& writer, table::CommitInfo& /*info*/) {
    writer.DeleteState(kColumnsKind, name);
  });
}

const bool kTableSinkRegistered = connector::RegisterSink({
    .name = connector::kTableSink,
    .noun = "table",
    .open = []() -> std::unique_ptr<connector::ChangeSink> { return std::make_unique<TableSink>(); },
    .finish = ForgetStatement,
});

}  // namespace

void NoteSession(Context& context, connector::PipeState& state) {
  if (Says(state.statement, "getvariable (")) {
    throw InputError("a pipe runs in a session of its own, where no variable is set; write the value in its statement");
  }
  state.database = CurrentDatabase(context.DuckDb());
  state.time_zone = TimeZoneOf(context);
  state.settings = SettingsToKeep(context);
}

void RestoreSession(Context& context, const connector::PipeState& state) {
  SetCurrentDatabase(context.DuckDb(), state.database);
  RestoreSettings(context, state.settings, state.time_zone);
}

void TakeStatementOnStream(Tokens& tokens, Context& context, connector::PipeState& state) {
  state.source_type = connector::kStreamSource;
  state.sink_type = connector::kTableSink;
  const size_t start = tokens.Position();
  while (tokens.Sees("WITH") ||
         (tokens.Position() > start && !tokens.AtEnd() && !tokens.Sees("INSERT") && !tokens.Sees("MERGE"))) {
    tokens.SkipNested();
  }
  if (!tokens.Accept("INSERT INTO") && !tokens.Accept("MERGE INTO") && !tokens.Accept("INSERT OR REPLACE INTO")) {
    tokens.Fail("COPY INTO, INSERT INTO or MERGE INTO");
  }
  tokens.Accept("TABLE");
  state.output = context.TakeName(tokens);
  tokens.Seek(start);
  const std::string statement = tokens.Rest();
  if (HoldsSecrets(statement))
    throw InputError("this statement is kept as text, so give its secrets as '${{VARIABLE}}'");
  std::string columns;
  context.Bind(statement, [&](duckdb::SQLStatement& parsed) { columns = MatchColumns(context, parsed, ""); });
  std::set<ObjectId> streams;
  for (const auto& read : context.State().stream_reads) {
    streams.insert(read->stream.record.id);
    state.input = read->stream.record.name;
    if (table::SameName(read->range.table->record.name, connector::TableWrittenBy(state))) {
      throw InputError(
          "the pipe would write {}, whose stream it reads, and so feed itself for ever; write another table",
          state.output.ToString());
    }
  }
  if (streams.size() != 1) {
    throw InputError(
        "a pipe's INSERT or MERGE must read exactly one stream, which tells it when to run; this one reads {}",
        streams.size());
  }
  for (const catalog::Name& name : RelationsNamedIn(statement, CurrentDatabase(context.DuckDb()))) {
    if (const table::TablePtr table = context.Transaction().FindTable(name)) state.named.push_back(table->record.id);
  }
  StoreColumns(context.Transaction(), state, columns);
}

}  // namespace moulin::sql
