#include "server/flight/modules/bridge.h"

#include <absl/log/globals.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/flight/sql/column_metadata.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/align_util.h>
#include <arrow/util/byte_size.h>

#include <cstdlib>

#include "common/text/text.h"
#include "server/access/access.h"
#include "sql/exchange/errors.h"

namespace moulin::server::flight {
namespace {

using arrow::Status;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;

template <typename Kind>
bool Is(const std::exception& error) {
  return dynamic_cast<const Kind*>(&error) != nullptr;
}

Status StatusOf(const std::exception& error) {
  using enum af::FlightStatusCode;
  // It travels twice in the headers, of which clients take 8 KB, and once with each byte escaped as three.
  constexpr size_t kLongest = 1500;
  std::string message = ValidUtf8(error.what());
  if (message.size() > kLongest) message = ValidUtf8(message.substr(0, kLongest)) + "...";
  if (Is<UnauthenticatedError>(error)) return MakeFlightError(Unauthenticated, message);
  if (Is<sql::ForbiddenError>(error)) return MakeFlightError(Unauthorized, message);
  if (Is<sql::NotFoundError>(error)) return Status::KeyError(message);
  if (Is<sql::ExistsError>(error)) return Status::AlreadyExists(message);
  if (Is<InputError>(error)) return Status::Invalid(message);
  if (Is<CancelledError>(error)) return MakeFlightError(Cancelled, message);
  if (Is<TimeoutError>(error)) return MakeFlightError(TimedOut, message);
  // Flight has no status for a conflict. This is the one that means "try again".
  if (Is<UnavailableError>(error) || Is<ConflictError>(error)) return MakeFlightError(Unavailable, message);
  return Is<UnknownOutcomeError>(error) ? Status::UnknownError(message) : MakeFlightError(Internal, message);
}

void CheckSent(const Status& status) {
  if (!status.ok()) throw InputError("the rows are not valid Arrow: {}", status.message());
}

class Reader final : public arrow::RecordBatchReader {
 public:
  Reader(std::shared_ptr<arrow::Schema> schema, Rows rows) : schema_(std::move(schema)), rows_(std::move(rows)) {}

  std::shared_ptr<arrow::Schema> schema() const override { return schema_; }
  Status ReadNext(BatchPtr* batch) override {
    return Caught([&] { return Next(*batch); });
  }

 private:
  Status Next(BatchPtr& batch) {
    constexpr int64_t kMostBytes = 3 << 20;
    batch = nullptr;
    if (halves_.empty()) {
      ArrowArray array;
      if (!rows_.next(array)) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(halves_.emplace_back(), arrow::ImportRecordBatch(&array, schema_));
    }
    batch = std::move(halves_.back());
    halves_.pop_back();
    while (batch->num_rows() > 1) {
      int64_t bytes = 0;
      ARROW_RETURN_NOT_OK(arrow::ipc::GetRecordBatchSize(*batch, &bytes));
      if (bytes <= kMostBytes) break;
      halves_.push_back(batch->Slice(batch->num_rows() / 2));
      batch = batch->Slice(0, batch->num_rows() / 2);
    }
    return Status::OK();
  }

  std::shared_ptr<arrow::Schema> schema_;
  Rows rows_;
  /// What is left of a batch that was too large, the next rows last.
  std::vector<BatchPtr> halves_;
};

}  // namespace

Status CurrentStatus() {
  try {
    throw;
  } catch (const std::exception& error) {
    return StatusOf(error);
  }
}

arrow::Result<std::shared_ptr<arrow::Schema>> SchemaOf(const Rows& rows) {
  ArrowSchema exported;
  rows.schema(exported);
  ARROW_ASSIGN_OR_RAISE(const auto schema, arrow::ImportSchema(&exported));
  arrow::FieldVector fields = schema->fields();
  for (auto& field : fields) {
    // JDBC's driver looks for these only here.
    const auto* decimal = dynamic_cast<const arrow::DecimalType*>(field->type().get());
    if (decimal == nullptr) continue;
    const auto digits =
        af::sql::ColumnMetadata::Builder().Precision(decimal->precision()).Scale(decimal->scale()).Build();
    field = field->WithMergedMetadata(digits.metadata_map());
  }
  return arrow::schema(std::move(fields));
}

arrow::Result<std::unique_ptr<af::FlightDataStream>> StreamOf(Rows rows) {
  ARROW_ASSIGN_OR_RAISE(auto schema, SchemaOf(rows));
  return std::make_unique<af::RecordBatchStream>(std::make_shared<Reader>(std::move(schema), std::move(rows)));
}

void CheckSize(std::string_view what, int64_t bytes, int64_t largest) {
  if (bytes <= largest) return;
  throw InputError("{} has {} bytes, and the server takes {} at a time; send less, or raise --max-message-size", what,
                   bytes, largest);
}

std::optional<Rows> RowsOf(af::FlightMessageReader& reader, const FlightCall& call, int64_t largest_batch) {
  // The reader gives the same for a stream that broke as for one that ended.
  const auto check_whole = [&call] {
    if (call.cancelled()) throw CancelledError("the rows stopped coming, so none were written");
  };
  const auto schema = reader.GetSchema();
  if (!schema.ok()) {
    check_whole();
    return std::nullopt;
  }
  const auto next = [&reader, check_whole, largest_batch](ArrowArray& out) {
    while (true) {
      const auto chunk = reader.Next();
      check_whole();
      CheckSent(chunk.status());
      if (!chunk->data && !chunk->app_metadata) return false;
      if (!chunk->data) continue;
      CheckSize("a batch of rows", arrow::util::TotalBufferSize(*chunk->data), largest_batch);
      const auto batch = arrow::util::EnsureAlignment(chunk->data, 16, arrow::default_memory_pool());
      CheckSent(batch.status());
      CheckSent((*batch)->ValidateFull());
      CheckSent(arrow::ExportRecordBatch(**batch, &out));
      return true;
    }
  };
  return Rows{[schema = *schema](ArrowSchema& out) { CheckSent(arrow::ExportSchema(*schema, &out)); }, next};
}

void SilenceGrpc() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing of ours sets a variable.
  if (std::getenv("GRPC_VERBOSITY") == nullptr) absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
}

}  // namespace moulin::server::flight
