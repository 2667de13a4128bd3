#include "columnar/rows/row_buffer.h"

#include <duckdb.hpp>

#include "columnar/vectors.h"
#include "common/threads/cancellation.h"

namespace moulin::columnar {

void RowBuffer::Add(std::shared_ptr<const KeptBatch> batch) {
  rows_ += static_cast<int64_t>(batch->rows);
  bytes_ += batch->bytes;
  batches_.push_back(std::move(batch));
}

void RowBuffer::Add(const RowBuffer& later) {
  for (const auto& batch : later.batches_) Add(batch);
}

RowBuffer RowBuffer::TakeFront(int64_t max_rows, int64_t max_bytes) {
  RowBuffer front(columns_);
  for (auto& batch : batches_) {
    const bool fits =
        front.rows_ + static_cast<int64_t>(batch->rows) <= max_rows && front.bytes_ + batch->bytes <= max_bytes;
    if (!fits && !front.Empty()) break;
    front.Add(std::move(batch));
  }
  batches_.erase(batches_.begin(), batches_.begin() + std::ssize(front.batches_));
  rows_ -= front.rows_;
  bytes_ -= front.bytes_;
  return front;
}

void RowBuffer::ForEach(const RowSink& sink) const {
  for (const auto& batch : batches_) sink(*batch->Load());
}

RowBufferWriter::RowBufferWriter(Engine& engine, Fields columns) : engine_(engine), buffer_(std::move(columns)) {}
RowBufferWriter::RowBufferWriter(RowBufferWriter&&) noexcept = default;
RowBufferWriter::~RowBufferWriter() = default;

void RowBufferWriter::MakeRoom(size_t rows) {
  if (filling_ && filling_->size() + rows > kBatchRows) Flush();
  // Most writers that get few rows get no more, and there may be thousands of them, one for each partition.
  constexpr size_t kFewRows = 128;
  if (!filling_) filling_ = NewBatch(buffer_.Columns(), rows < kFewRows ? rows : kBatchRows);
}

void RowBufferWriter::Append(duckdb::DataChunk& batch) {
  if (batch.size() == 0) return;
  MakeRoom(batch.size());
  filling_->Append(batch, true);
}

void RowBufferWriter::Append(duckdb::DataChunk& batch, std::span<uint32_t> rows) {
  if (rows.empty()) return;
  MakeRoom(rows.size());
  duckdb::SelectionVector selection(rows.data());
  filling_->Append(batch, true, &selection, rows.size());
}

void RowBufferWriter::Adopt(std::unique_ptr<duckdb::DataChunk> batch) {
  Flush();
  if (batch->size() > 0) buffer_.Add(engine_.Spill().Keep(std::move(batch)));
}

void RowBufferWriter::Flush() {
  CheckCancelled();
  if (filling_) buffer_.Add(engine_.Spill().Keep(std::move(filling_)));
  filling_ = nullptr;
}

RowBuffer RowBufferWriter::Finish() {
  Flush();
  return std::exchange(buffer_, RowBuffer(buffer_.Columns()));
}

}  // namespace moulin::columnar
