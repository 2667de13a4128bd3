#pragma once

// Creating, altering and dropping pipes.

#include "connector/source.h"

namespace moulin::pipe {

/// Fills in what a pipe keeps of its COPY. Throws InputError for a COPY that a pipe cannot run.
void SetCopy(table::Transaction& transaction, connector::PipeState& state, const load::Copy& copy);

/// Throws InputError if the options do not suit each other or the pipe, or if its input feeds another pipe.
void CreatePipe(table::Transaction& transaction, const catalog::Name& name, connector::PipeState state,
                const Properties& options, const load::LoadHooks& hooks);
/// Resuming a pipe also clears its being invalid.
void AlterPipe(table::Transaction& transaction, const connector::Pipe& pipe, const Properties& options);
/// Finishes what its sink has left half done.
void DropPipe(table::Transaction& transaction, const connector::Pipe& pipe);

/// The option of some source that `name` spells, ignoring case. Null if none has it.
const connector::SourceOption* FindSourceOption(std::string_view name);

}  // namespace moulin::pipe
