#pragma once

#include "connector/pipe.h"

namespace moulin::connector {

/// Applies the options of CREATE PIPE, or of ALTER PIPE, to `pipe.state`. Throws InputError for one that is unknown,
/// that does not suit the pipe or the others, or that cannot be altered.
void SetOptions(table::Transaction& transaction, Pipe& pipe, const Properties& options, bool altering);

}  // namespace moulin::connector
