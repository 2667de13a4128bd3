#pragma once

// A pipe's output is right only if the pipe gets each change of its stream once. So nothing else may move that stream,
// and it can start again only together with the output.

#include <optional>
#include <string>
#include <vector>

#include "connector/pipe.h"
#include "stream/stream.h"
#include "table/model/problem.h"

namespace moulin::connector {

std::optional<Pipe> PipeFedBy(table::Transaction& transaction, const stream::Stream& stream);

/// The table that a pipe's INSERT or MERGE writes, without `$change`.
catalog::Name TableWrittenBy(const PipeState& state);

/// Throws InputError, which ends with what to do `instead`, if the stream feeds a pipe.
void CheckFeedsNoPipe(table::Transaction& transaction, const stream::Stream& stream, std::string_view instead);

/// Throws InputError unless the stream's next read may be its whole table: it feeds no pipe, or one whose table is
/// empty as the transaction sees it.
void CheckMayReseed(table::Transaction& transaction, const stream::Stream& stream);

/// How to start a stream again from its whole table, such that what it feeds ends up right.
std::string HowToReseed(table::Transaction& transaction, const stream::Stream& stream);

/// What to do about a stale stream.
std::string StaleRemedy(table::Transaction& transaction, const stream::Stream& stream);
std::vector<table::Fix> StaleFixes(table::Transaction& transaction, const stream::Stream& stream);

/// Throws InputError with that remedy if the stream is stale.
void CheckNotStale(table::Transaction& transaction, const stream::Stream& stream);

}  // namespace moulin::connector
