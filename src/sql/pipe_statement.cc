#include "sql/pipe_statement.h"

#include "sql/redaction.h"

namespace moulin::sql {

void NoteSession(Context& context, pipe::PipeState& state) { state.database = CurrentDatabase(context.DuckDb()); }

void RestoreSession(Context& context, const pipe::PipeState& state) {
  SetCurrentDatabase(context.DuckDb(), state.database);
}

void TakeStatementOnStream(Tokens& tokens, Context& context, pipe::PipeState& state) {
  state.kind = pipe::PipeKind::kStreamToTable;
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
  context.Bind(statement);
  std::set<ObjectId> streams;
  for (const auto& read : context.State().stream_reads) {
    streams.insert(read->stream.record.id);
    state.input = read->stream.record.name;
    if (table::SameName(read->range.table->record.name,
                        {state.output.db, state.output.name.substr(0, state.output.name.find('$'))})) {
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
}

int64_t RunStatementOnStream(Context& context, const pipe::Pass& pass) {
  int64_t rows = 0;
  context.InTransaction([&] {
    table::Transaction& transaction = context.Transaction();
    const auto pipe = pipe::FindPipe(transaction, pass.pipe);
    rows = 0;
    if (!pipe || (!pipe->Runs() && !pass.asked_for)) return;
    const stream::StreamRead read = OpenStream(transaction, stream::GetStream(transaction, pipe->state.input));
    // Changes that come to no rows are passed too, or they would hold the binlog back.
    if (!HasRows(context.Lake(), read.range, read.type)) return Consume(transaction, read);
    context.Lake().Engine().WithSpareThreads([&] { rows = context.Run(pipe->state.statement).value_or(0); });
    NoteBatch(transaction, *pipe, {.rows = rows});
  });
  return rows;
}

}  // namespace moulin::sql
