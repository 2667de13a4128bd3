#pragma once

// Between the Service's terms and those of Arrow's library.

#include <arrow/flight/server.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "server/flight/service.h"

namespace moulin::server::flight {

namespace af = arrow::flight;

/// The protocol's status for the exception that is being handled.
arrow::Status CurrentStatus();

/// What `work` returns, or else the status for what it throws.
template <typename Work>
auto Caught(const Work& work) -> decltype(work()) {
  try {
    return work();
  } catch (const std::exception&) {
    return CurrentStatus();
  }
}

arrow::Result<std::shared_ptr<arrow::Schema>> SchemaOf(const Rows& rows);

/// Sends `rows` as the client reads them, in messages that fit the limits that drivers have by default.
arrow::Result<std::unique_ptr<af::FlightDataStream>> StreamOf(Rows rows);

/// Throws InputError if `what` is past --max-message-size.
void CheckSize(std::string_view what, int64_t bytes, int64_t largest);

/// What a client sends, checked. Absent if it sends no schema. Reading throws if the call is cut short.
std::optional<Rows> RowsOf(af::FlightMessageReader& reader, const FlightCall& call, int64_t largest_batch);

/// gRPC writes to standard error what we report in our own words.
void SilenceGrpc();

}  // namespace moulin::server::flight
