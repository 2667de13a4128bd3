#include "columnar/parquet/parquet_encoder.h"

#include <thrift/protocol/TCompactProtocol.h>
#include <thrift/transport/TBufferTransports.h>

#include <cmath>
#include <duckdb.hpp>
#include <parquet_writer.hpp>
#include <writer/primitive_column_writer.hpp>

#include "columnar/engine/block_checksums.h"
#include "columnar/parquet/column_writers.h"
#include "columnar/parquet/parquet_numbers.h"
#include "columnar/vectors.h"
#include "common/format.h"
#include "common/threads/cancellation.h"
#include "storage/checksums.h"

namespace moulin::columnar {
namespace {

using duckdb_parquet::CompressionCodec;
using iceberg::Literal;

constexpr std::string_view kMagic = "PAR1";

const std::map<std::string, CompressionCodec::type>& Codecs() {
  static const std::map<std::string, CompressionCodec::type> kCodecs = {
      {"zstd", CompressionCodec::ZSTD},     {"snappy", CompressionCodec::SNAPPY},
      {"gzip", CompressionCodec::GZIP},     {"lz4", CompressionCodec::LZ4_RAW},
      {"brotli", CompressionCodec::BROTLI}, {"uncompressed", CompressionCodec::UNCOMPRESSED}};
  return kCodecs;
}

/// Gives DuckDB's writer a string to write to. With none, what it writes is dropped.
class StringFileSystem final : public duckdb::FileSystem {
 public:
  explicit StringFileSystem(std::string* bytes) : bytes_(bytes) {}

  std::string GetName() const override { return "String"; }
  duckdb::unique_ptr<duckdb::FileHandle> OpenFile(const std::string& path, duckdb::FileOpenFlags flags,
                                                  duckdb::optional_ptr<duckdb::FileOpener> /*opener*/) override {
    struct Handle final : duckdb::FileHandle {
      using FileHandle::FileHandle;
      void Close() override {}
    };
    return duckdb::make_uniq<Handle>(*this, path, flags);
  }
  int64_t Write(duckdb::FileHandle& /*handle*/, void* buffer, int64_t size) override {
    if (bytes_ != nullptr) bytes_->append(static_cast<const char*>(buffer), size);
    return size;
  }

 private:
  std::string* bytes_;
};

class StringTransport final : public duckdb_apache::thrift::transport::TTransport {
 public:
  void write_virt(const uint8_t* data, uint32_t size) override {
    bytes.append(duckdb::const_char_ptr_cast(data), size);
  }

  std::string bytes;
};

void Widen(ColumnSummary& summary, const Literal& lower, const Literal& upper) {
  if (iceberg::IsNull(lower)) return;
  if (iceberg::IsNull(summary.lower) || iceberg::Compare(lower, summary.lower) < 0) summary.lower = lower;
  if (iceberg::Compare(upper, summary.upper) > 0) summary.upper = upper;
}

// Parquet's statistics are Iceberg's single values, but for decimals that it stores as little-endian integers.
Literal FromStatistic(const iceberg::Type& type, const duckdb_parquet::ColumnMetaData& chunk, std::string bytes) {
  if (type.id == iceberg::TypeId::kDecimal && chunk.type != duckdb_parquet::Type::FIXED_LEN_BYTE_ARRAY) {
    std::ranges::reverse(bytes);
  }
  return iceberg::FromBytes(type, bytes);
}

using Batches = std::vector<std::shared_ptr<duckdb::DataChunk>>;

ColumnSummary Summarize(const iceberg::Type& type, const duckdb_parquet::ColumnMetaData& chunk, const Batches& batches,
                        size_t column) {
  const auto& statistics = chunk.statistics;
  ColumnSummary summary{.size = chunk.total_compressed_size, .nulls = statistics.null_count};
  if (type.IsFloating()) {
    // Parquet neither counts NaNs nor gives bounds beside one.
    double lower = INFINITY;
    double upper = -INFINITY;
    for (const auto& batch : batches) {
      ForEachValue(type, batch->data[column], batch->size(), [&]<typename T>(size_t /*row*/, const T& value) {
        if constexpr (std::is_same_v<T, double>) {
          summary.nans += std::isnan(value) ? 1 : 0;
          if (value < lower || (value == lower && std::signbit(value))) lower = value;
          if (value > upper || (value == upper && !std::signbit(value))) upper = value;
        }
      });
    }
    if (lower <= upper) Widen(summary, lower, upper);
  } else if (statistics.__isset.min_value && statistics.__isset.max_value) {
    Widen(summary, FromStatistic(type, chunk, statistics.min_value), FromStatistic(type, chunk, statistics.max_value));
  } else {
    summary.unbounded = summary.nulls < chunk.num_values;
  }
  return summary;
}

/// DuckDB would make a column chunk one page. Small ones are compressed and decoded within the processor's cache, and a
/// read of one row stops at its page.
void EndPageIfFull(duckdb::PrimitiveColumnWriterState& state) {
  constexpr duckdb::idx_t kPageBytes = 256 << 10;
  const duckdb::PageInformation last = state.page_info.back();
  if (last.estimated_page_size >= kPageBytes) state.page_info.push_back({.offset = last.offset + last.row_count});
}

std::unique_ptr<duckdb::ColumnWriterState> EncodeColumn(duckdb::ColumnWriter& writer, const Batches& batches,
                                                        size_t column, duckdb_parquet::RowGroup& group) {
  auto state = writer.InitializeWriteState(group);
  if (writer.HasAnalyze()) {
    for (const auto& batch : batches) writer.Analyze(*state, nullptr, batch->data[column], batch->size());
    writer.FinalizeAnalyze(*state);
  }
  state->definition_levels.reserve(group.num_rows);
  for (const auto& batch : batches) {
    if (!writer.Type().IsNested()) EndPageIfFull(state->Cast<duckdb::PrimitiveColumnWriterState>());
    writer.Prepare(*state, nullptr, batch->data[column], batch->size(), true);
  }
  // A required top-level column has no levels in the file, and DuckDB writes them whenever it holds any.
  if (writer.MaxDefine() == 0 && !writer.Type().IsNested()) state->definition_levels.clear();
  writer.BeginWrite(*state);
  for (const auto& batch : batches) writer.Write(*state, batch->data[column], batch->size());
  writer.FinalizeWrite(*state);
  return state;
}

}  // namespace

const std::vector<std::string>& CodecNames() {
  static const std::vector<std::string> kNames = [] {
    std::vector<std::string> names;
    for (const auto& [name, codec] : Codecs()) names.push_back(name);
    return names;
  }();
  return kNames;
}

struct EncodedRowGroup::Parts {
  std::string bytes;  ///< As the only group of a file without a footer, which is what the offsets count in.
  duckdb::vector<duckdb_parquet::SchemaElement> schema;
  duckdb_parquet::RowGroup group;
  std::map<FieldId, ColumnSummary> summaries;
};

EncodedRowGroup::EncodedRowGroup(Engine& engine, const RowBuffer& rows, const ParquetCodec& codec)
    : parts_(std::make_unique<Parts>()) {
  const Fields& columns = rows.Columns();
  duckdb::vector<duckdb::LogicalType> types;
  duckdb::vector<std::string> names;
  for (const iceberg::Field& column : columns) {
    types.push_back(ToDuckDb(column.type));
    names.push_back(column.name);
  }
  // Larger dictionaries cost more to build, and to give up on, than they save. Version 1 encodings are the ones that
  // Iceberg's vectorized Java reader has always taken.
  constexpr int64_t kMostDictionaryValues = 8192;
  constexpr duckdb::idx_t kMostDictionaryBytes = 2 << 20;
  const auto new_sink = [&](StringFileSystem& to, CompressionCodec::type with) {
    auto made = std::make_unique<duckdb::ParquetWriter>(
        engine.Context(), to, "row group", types, names, with, duckdb::ChildFieldIDs(), duckdb::ShreddingType(),
        duckdb::vector<std::pair<std::string, std::string>>(), nullptr,
        std::min(rows.Rows() / 5, kMostDictionaryValues), kMostDictionaryBytes, false, 0, codec.level,
        duckdb::ParquetVersion::V1, duckdb::GeoParquetVersion::NONE);
    made->InitializeSchemaElements();
    return made;
  };
  StringFileSystem memory(&parts_->bytes);
  StringFileSystem nowhere(nullptr);
  const auto sink = new_sink(memory, Codecs().at(codec.name));
  std::unique_ptr<duckdb::ParquetWriter> uncompressed;
  const bool wants_speed = codec.name == "zstd" && codec.level == kNumberPagesLevel;

  Batches batches;
  for (const auto& batch : rows.Batches()) batches.push_back(batch->Load());
  auto& root = parts_->schema.emplace_back();
  root.name = "table";
  root.__set_num_children(static_cast<int32_t>(columns.size()));
  auto& group = parts_->group;
  group.num_rows = rows.Rows();
  for (size_t i = 0; i < columns.size(); ++i) {
    CheckCancelled();
    const bool numbers = wants_speed && HasNumberPages(columns[i].type, rows.Rows());
    if (numbers && !uncompressed) uncompressed = new_sink(nowhere, CompressionCodec::UNCOMPRESSED);
    const auto writer = NewColumnWriter(numbers ? *uncompressed : *sink, columns[i]);
    writer->FinalizeSchema(parts_->schema);
    const auto state = EncodeColumn(*writer, batches, i, group);
    if (numbers) WriteNumberPages(state->Cast<duckdb::PrimitiveColumnWriterState>(), *sink);
    if (columns[i].type.IsNested()) continue;
    parts_->summaries[columns[i].id] = Summarize(columns[i].type, group.columns.back().meta_data, batches, i);
  }
  sink->GetWriter().Flush();
}

EncodedRowGroup::~EncodedRowGroup() = default;

struct ParquetFileWriter::Footer : duckdb_parquet::FileMetaData {
  std::optional<BlockSummer> checksums;
};

ParquetFileWriter::ParquetFileWriter(Engine& engine, const std::string& url)
    : ParquetFileWriter(engine.Store().Create(url)) {
  file_.path = url;
  if (const std::string_view uuid = storage::BlockChecksumsUuidIn(url); !uuid.empty()) footer_->checksums.emplace(uuid);
}

ParquetFileWriter::ParquetFileWriter(std::unique_ptr<storage::ObjectWriter> out)
    : out_(std::move(out)), footer_(std::make_unique<Footer>()) {}

ParquetFileWriter::~ParquetFileWriter() = default;

void ParquetFileWriter::Append(const EncodedRowGroup& group) {
  const EncodedRowGroup::Parts& parts = *group.parts_;
  const std::string_view pages = std::string_view(parts.bytes).substr(kMagic.size());
  const bool first = footer_->row_groups.empty();
  out_->Append(first ? parts.bytes : pages);
  if (footer_->checksums) footer_->checksums->Add(pages);
  if (first) {
    footer_->schema = parts.schema;
    file_.size = kMagic.size();
  }

  auto& placed = footer_->row_groups.emplace_back(parts.group);
  placed.__set_file_offset(file_.size);
  placed.__set_total_compressed_size(std::ssize(pages));
  const int64_t shift = file_.size - std::ssize(kMagic);
  for (auto& column : placed.columns) {
    column.meta_data.data_page_offset += shift;
    if (column.meta_data.__isset.dictionary_page_offset) column.meta_data.dictionary_page_offset += shift;
  }
  file_.split_offsets.push_back(file_.size);
  file_.size += std::ssize(pages);
  file_.record_count += placed.num_rows;

  for (const auto& [id, summary] : parts.summaries) {
    ColumnSummary& total = summaries_[id];
    total.size += summary.size;
    total.nulls += summary.nulls;
    total.nans += summary.nans;
    total.unbounded |= summary.unbounded;
    Widen(total, summary.lower, summary.upper);
  }
}

iceberg::DataFile ParquetFileWriter::Finish() {
  footer_->version = 1;
  footer_->num_rows = file_.record_count;
  // Readers decide by this string, in this form, whether they can trust the statistics.
  footer_->__set_created_by(
      Formatted("DuckDB version {} (build {})", duckdb::DuckDB::LibraryVersion(), duckdb::DuckDB::SourceID()));
  duckdb_parquet::ColumnOrder order;
  order.__set_TYPE_ORDER({});
  footer_->__set_column_orders({footer_->row_groups.front().columns.size(), order});

  const auto transport = std::make_shared<StringTransport>();
  duckdb_apache::thrift::protocol::TCompactProtocolT<StringTransport> protocol(transport);
  const uint32_t length = footer_->write(&protocol);
  transport->bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(kMagic);
  if (footer_->checksums) transport->bytes.insert(0, footer_->checksums->Finish(transport->bytes));
  out_->Append(transport->bytes);
  out_->Finish();
  file_.size += std::ssize(transport->bytes);
  return file_;
}

}  // namespace moulin::columnar
