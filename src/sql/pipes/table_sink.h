#pragma once

// A pipe's SQL, from the session that makes the pipe to those that run it.

#include "connector/pipe.h"
#include "connector/source.h"
#include "sql/context/context.h"

namespace moulin::sql {

/// Keeps what the statement's meaning depends on in the session that makes a pipe.
void NoteSession(Context& context, connector::PipeState& state);
/// Gives that to the new session that is to run the pipe.
void RestoreSession(Context& context, const connector::PipeState& state);

/// Parses an INSERT or MERGE that reads one stream.
void TakeStatementOnStream(Tokens& tokens, Context& context, connector::PipeState& state);
/// Has the commit remove what is kept beside a pipe that it drops.
void ForgetStatement(table::Transaction& transaction, const connector::PipeState& state);
/// One run of such a pipe. Returns how many rows it wrote. Pipes that read the table that they write take turns.
int64_t RunStatementOnStream(Context& context, const connector::PipeRun& run);

}  // namespace moulin::sql
