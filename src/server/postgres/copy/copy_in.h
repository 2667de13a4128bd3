#pragma once

#include "columnar/engine/engine.h"
#include "server/postgres/copy/copy_format.h"
#include "sql/exchange/exchange.h"

namespace moulin::server::postgres {

/// Asks the client for the data of a COPY FROM, and reads all of it as rows of these columns. Those that do not fit in
/// memory are spilled. Throws InputError with the line and the column, or if the client gives up.
sql::GivenRows ReceiveRows(Socket& socket, int64_t most_message_bytes, columnar::Engine& engine,
                           duckdb::ClientContext& context, const sql::Heading& columns, const CopyFormat& format);

}  // namespace moulin::server::postgres
