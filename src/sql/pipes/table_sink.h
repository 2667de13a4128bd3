#pragma once

// A pipe's SQL, from the session that makes the pipe to those that run it. The sink that runs an INSERT or MERGE is
// here, and not in sink/, as it needs a session.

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

}  // namespace moulin::sql
