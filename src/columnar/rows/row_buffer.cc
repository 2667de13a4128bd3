#include "columnar/rows/row_buffer.h"

#include <bit>
#include <duckdb.hpp>
#include <numeric>

#include "columnar/copy_values.h"
#include "columnar/vectors.h"
#include "common/threads/cancellation.h"

namespace moulin::columnar {
namespace {

/// What the strings and the lists' elements of some `rows` take, of a vector that has `count`.
int64_t HeapBytes(duckdb::Vector& vector, size_t count, std::span<const uint32_t> rows) {
  using duckdb::PhysicalType;
  const PhysicalType type = vector.GetType().InternalType();
  if (type != PhysicalType::VARCHAR && type != PhysicalType::LIST && type != PhysicalType::STRUCT) return 0;
  int64_t bytes = 0;
  if (type == PhysicalType::STRUCT) {
    vector.Flatten(count);
    for (const auto& field : duckdb::StructVector::GetEntries(vector)) bytes += HeapBytes(*field, count, rows);
    return bytes;
  }
  duckdb::UnifiedVectorFormat format;
  vector.ToUnifiedFormat(count, format);
  std::vector<uint32_t> elements;
  for (const uint32_t row : rows) {
    const auto index = format.sel->get_index(row);
    if (!format.validity.RowIsValid(index)) continue;
    if (type == PhysicalType::VARCHAR) {
      bytes += static_cast<int64_t>(duckdb::UnifiedVectorFormat::GetData<duckdb::string_t>(format)[index].GetSize());
    } else {
      const duckdb::list_entry_t list = duckdb::UnifiedVectorFormat::GetData<duckdb::list_entry_t>(format)[index];
      for (size_t i = 0; i < list.length; ++i) elements.push_back(list.offset + i);
    }
  }
  if (elements.empty()) return bytes;
  duckdb::Vector& entries = duckdb::ListVector::GetEntry(vector);
  return static_cast<int64_t>(elements.size() * duckdb::GetTypeIdSize(entries.GetType().InternalType())) +
         HeapBytes(entries, duckdb::ListVector::GetListSize(vector), elements);
}

}  // namespace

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

void RowBufferWriter::Append(duckdb::DataChunk& batch) {
  std::vector<uint32_t> rows(batch.size());
  std::iota(rows.begin(), rows.end(), 0);
  AppendSome(batch, rows, true);
}

void RowBufferWriter::Append(duckdb::DataChunk& batch, std::span<uint32_t> rows) { AppendSome(batch, rows, false); }

void RowBufferWriter::AppendSome(duckdb::DataChunk& batch, std::span<uint32_t> rows, bool whole) {
  if (rows.empty()) return;
  int64_t bytes = 0;
  for (duckdb::Vector& column : batch.data) bytes += HeapBytes(column, batch.size(), rows);
  if (bytes > kBatchBytes && rows.size() > 1) {
    AppendSome(batch, rows.first(rows.size() / 2), false);
    return AppendSome(batch, rows.subspan(rows.size() / 2), false);
  }
  if (filling_ && (filling_->size() + rows.size() > kBatchRows || filled_bytes_ + bytes > kBatchBytes)) Flush();
  // Most writers that get few rows get no more, and there may be thousands of them, one for each partition.
  constexpr size_t kFewRows = 128;
  if (!filling_) filling_ = NewBatch(buffer_.Columns(), rows.size() < kFewRows ? rows.size() : kBatchRows);
  const size_t filled = filling_->size();
  if (filled + rows.size() > filling_->GetCapacity()) {
    filling_->SetCapacity(std::bit_ceil(filled + rows.size()));
    for (duckdb::Vector& column : filling_->data) column.Resize(filled, filling_->GetCapacity());
  }
  for (size_t i = 0; i < batch.ColumnCount(); ++i) {
    whole ? CopyRows(batch.data[i], batch.size(), filling_->data[i], filled)
          : CopyRows(batch.data[i], batch.size(), rows, filling_->data[i], filled);
  }
  filling_->SetCardinality(filled + rows.size());
  filled_bytes_ += bytes;
}

void RowBufferWriter::Adopt(std::unique_ptr<duckdb::DataChunk> batch) {
  Flush();
  if (batch->size() > 0) buffer_.Add(engine_.Spill().Keep(std::move(batch)));
}

void RowBufferWriter::Flush() {
  CheckCancelled();
  if (filling_) buffer_.Add(engine_.Spill().Keep(std::move(filling_)));
  filling_ = nullptr;
  filled_bytes_ = 0;
}

RowBuffer RowBufferWriter::Finish() {
  Flush();
  return std::exchange(buffer_, RowBuffer(buffer_.Columns()));
}

}  // namespace moulin::columnar
