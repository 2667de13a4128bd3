#include "source/kafka/raw_rows.h"

#include <duckdb.hpp>
#include <numeric>

#include "columnar/text_bytes.h"
#include "columnar/vectors.h"
#include "common/format.h"
#include "common/text/text.h"
#include "format/bytes/input_fault.h"
#include "format/rows/query_rows.h"

namespace moulin::kafka {
namespace {

using columnar::FlatData;
using duckdb::string_t;
using duckdb::Vector;
using iceberg::TypeId;

enum Column : uint8_t { kTopic, kPartition, kOffset, kTimestamp, kTimestampType, kHeaders, kKey, kValue };

void SetBytes(Vector& vector, size_t row, const std::optional<std::string_view>& bytes) {
  if (!bytes) return duckdb::FlatVector::SetNull(vector, row, true);
  FlatData<string_t>(vector)[row] = columnar::Unowned(*bytes);
}

/// Of headers with one name the last counts, as a map cannot hold them all.
void SetHeaders(Vector& maps, size_t row, const std::vector<Header>& headers) {
  const size_t first = duckdb::ListVector::GetListSize(maps);
  size_t end = first;
  duckdb::ListVector::Reserve(maps, first + headers.size());
  std::map<std::string, std::optional<std::string_view>> last;
  for (const Header& header : headers) last[ValidUtf8(header.name)] = header.value;
  for (const auto& [name, value] : last) {
    Vector& names = duckdb::MapVector::GetKeys(maps);
    FlatData<string_t>(names)[end] = duckdb::StringVector::AddString(names, name);
    SetBytes(duckdb::MapVector::GetValues(maps), end++, value);
  }
  FlatData<duckdb::list_entry_t>(maps)[row] = {first, end - first};
  duckdb::ListVector::SetListSize(maps, end);
}

void SetTime(duckdb::DataChunk& batch, size_t row, const Record& record) {
  constexpr int64_t kMicros = 1000;
  const bool dated = record.time >= 0 && record.time < INT64_MAX / kMicros;
  FlatData<int64_t>(batch.data[kTimestamp])[row] = dated ? record.time * kMicros : 0;
  duckdb::FlatVector::SetNull(batch.data[kTimestamp], row, !dated);
  const char* kind = record.time_type == RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME ? "LogAppendTime" : "CreateTime";
  SetBytes(batch.data[kTimestampType], row, dated ? kind : "NoTimestampType");
}

/// It refers to the records' bytes.
std::unique_ptr<duckdb::DataChunk> BatchOf(const Partition& partition, std::span<const Record> records) {
  auto batch = columnar::NewBatch(RawColumns().columns, records.size());
  for (size_t row = 0; row < records.size(); ++row) {
    const Record& record = records[row];
    SetBytes(batch->data[kTopic], row, partition.topic);
    FlatData<int32_t>(batch->data[kPartition])[row] = partition.number;
    FlatData<int64_t>(batch->data[kOffset])[row] = record.offset;
    SetTime(*batch, row, record);
    SetHeaders(batch->data[kHeaders], row, record.headers);
    SetBytes(batch->data[kKey], row, record.message.key);
    SetBytes(batch->data[kValue], row, record.message.value);
  }
  batch->SetCardinality(records.size());
  return batch;
}

/// Those of read_kafka's columns that the target has.
std::vector<std::string> SharedNames(const format::LoadTarget& target) {
  std::vector<std::string> names;
  for (const iceberg::Field& column : RawColumns().columns) {
    if (iceberg::FindField(target.columns, column.name) != nullptr) names.push_back(column.name);
  }
  return names;
}

}  // namespace

format::LoadTarget RawColumns() {
  const iceberg::Type bytes = columnar::TextBytes();
  const iceberg::Type text{TypeId::kString};
  const iceberg::Type headers{.id = TypeId::kMap,
                              .fields = {{FieldId(9), "key", text, true}, {FieldId(10), "value", bytes}}};
  return {{{FieldId(1), "topic", text},
           {FieldId(2), "partition", {TypeId::kInt}},
           {FieldId(3), "offset", {TypeId::kLong}},
           {FieldId(4), "timestamp", {TypeId::kTimestampTz}},
           {FieldId(5), "timestamp_type", text},
           {FieldId(6), "headers", headers},
           {FieldId(7), "key", bytes},
           {FieldId(8), "value", bytes}}};
}

void CheckTakesRaw(const format::LoadTarget& target) {
  if (!SharedNames(target).empty()) return;
  throw InputError(
      "the table has none of read_kafka's columns, such as key and value; SELECT its columns from them, or add USING "
      "and the messages' format");
}

format::FileRows ReadRaw(columnar::Engine& engine, const MessageRange& run, const format::LoadTarget& target) {
  const std::vector<std::string> names = SharedNames(target);
  const columnar::Fields all = RawColumns().columns;
  format::QueryRows rows(engine, {}, target, names);
  for (size_t first = 0; first < run.records.size(); first += columnar::kBatchRows) {
    const auto records = run.records.subspan(first, std::min(columnar::kBatchRows, run.records.size() - first));
    const auto batch = BatchOf(run.partition, records);
    std::vector<Vector*> columns;
    columns.reserve(names.size());
    for (const std::string& name : names) columns.push_back(&batch->data[iceberg::FindField(all, name) - all.data()]);
    std::vector<int64_t> lines(records.size());
    std::iota(lines.begin(), lines.end(), first + 1);
    rows.Add(columns, lines);
  }
  return rows.Finish();
}

format::FileRows ReadRun(columnar::Engine& engine, const MessageRange& run, const format::FileFormat& format,
                         const format::LoadTarget& target, const format::ReadOptions& options) {
  // Bad rows are set aside in any case, since the readers do not know the messages' offsets.
  const format::ReadOptions lenient{.skip_bad_rows = true, .rules = options.rules, .parts = options.parts};
  format::FileRows rows = format.name.empty() ? ReadRaw(engine, run, target)
                                              : format::ReadMessages(engine, run.Messages(), format, target, lenient);
  if (options.skip_bad_rows || rows.rejected == 0) return rows;
  throw BadMessage(run, format::FirstAtFault(rows.bad_rows), rows.bad_rows.front().line - 1);
}

BadMessage::BadMessage(const MessageRange& run, const format::BadRow& bad, int64_t before)
    : InputFault(MessageRange{run.partition, run.records.subspan(bad.line - 1, 1)}.Name(),
                 format::Cause{bad.column.empty() ? "" : QuoteString(bad.column), bad.error}),
      good_before(before) {}

}  // namespace moulin::kafka
