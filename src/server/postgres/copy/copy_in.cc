#include "server/postgres/copy/copy_in.h"

#include <deque>
#include <future>

#include "common/text/text.h"
#include "server/postgres/copy/row_cutter.h"
#include "server/postgres/values/cells.h"
#include "server/postgres/wire/responses.h"

namespace moulin::server::postgres {
namespace {

using KeptBatches = decltype(sql::GivenRows::batches);

KeptBatches Decoded(columnar::Engine& engine, duckdb::ClientContext& context, const sql::Heading& columns,
                    WireFormat format, const CutRows& rows) {
  KeptBatches kept;
  int64_t line = rows.first_line;
  for (const auto& cells : rows.batches) {
    auto batch = std::make_unique<duckdb::DataChunk>();
    batch->data.reserve(columns.types.size());
    for (size_t i = 0; i < columns.types.size(); ++i) {
      try {
        batch->data.push_back(Decode(context, cells->data[i], cells->size(), sql::PostgresTypeOf(columns.types[i]),
                                     format, columns.types[i]));
      } catch (const BadCellError& error) {
        throw InputError(error.State(), "COPY, line {}, column '{}': {}", line + static_cast<int64_t>(error.row),
                         columns.names[i], error.what());
      }
    }
    batch->SetCardinality(*cells);
    line += static_cast<int64_t>(cells->size());
    if (batch->size() > 0) kept.push_back(engine.Spill().Keep(std::move(batch)));
  }
  return kept;
}

/// Absent at the end of the data.
std::optional<std::string_view> ReadData(Socket& socket, int64_t most_bytes) {
  while (true) {
    CheckCancelled();
    const Request request = ReadRequest(socket, most_bytes);
    if (request.type == 'd') return request.body;
    if (request.type == 'c') return std::nullopt;
    if (request.type == 'f') throw CancelledError("the client gave up its COPY: {}", OnOneLine(TextOf(request.body)));
    // A client may send Flush and Sync before it has seen that the statement is a COPY.
    if (request.type != 'H' && request.type != 'S')
      throw FatalError(sql_state::kProtocolViolation, "another message came in the middle of a COPY");
  }
}

}  // namespace

sql::GivenRows ReceiveRows(Socket& socket, int64_t most_message_bytes, columnar::Engine& engine,
                           duckdb::ClientContext& context, const sql::Heading& columns, const CopyFormat& format) {
  RowCutter cutter(format, columns.names, most_message_bytes);
  {
    Outgoing start(socket.Output(), Response::kCopyIn);
    start.Add(format.CellFormat()).Add(static_cast<int16_t>(columns.names.size()));
    for (size_t i = 0; i < columns.names.size(); ++i) start.Add(static_cast<int16_t>(format.CellFormat()));
  }
  sql::GivenRows rows{columns};
  // Blocks are decoded on other threads while this one reads on.
  std::deque<std::future<KeptBatches>> decoding;
  const auto collect_all_but = [&](size_t count) {
    for (; decoding.size() > count; decoding.pop_front())
      std::ranges::move(decoding.front().get(), std::back_inserter(rows.batches));
  };
  for (bool at_end = false; !at_end;) {
    const std::optional<std::string_view> data = ReadData(socket, most_message_bytes);
    at_end = !data;
    if (data && !cutter.Add(*data)) continue;
    decoding.push_back(std::async(at_end ? std::launch::deferred : std::launch::async, [&, cut = cutter.Cut(at_end)] {
      return Decoded(engine, context, columns, format.CellFormat(), cut);
    }));
    collect_all_but(at_end ? 0 : engine.Threads());
  }
  return rows;
}

}  // namespace moulin::server::postgres
