#include "columnar/parquet/parquet_encoder.h"

#include <cmath>
#include <duckdb.hpp>
#include <parquet_writer.hpp>
#include <writer/primitive_column_writer.hpp>

#include "columnar/pages/page_index.h"
#include "columnar/parquet/column_writers.h"
#include "columnar/parquet/encoded_parts.h"
#include "columnar/parquet/page_compression.h"
#include "columnar/vectors.h"
#include "common/threads/cancellation.h"

namespace moulin::columnar {
namespace {

using duckdb_parquet::CompressionCodec;
using iceberg::Literal;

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
    if (lower <= upper) summary.Widen(lower, upper);
  } else if (statistics.__isset.min_value && statistics.__isset.max_value) {
    summary.Widen(FromStatistic(type, chunk, statistics.min_value), FromStatistic(type, chunk, statistics.max_value));
  } else {
    summary.unbounded = summary.nulls < chunk.num_values;
  }
  return summary;
}

/// DuckDB would make a column chunk one page. A read of one row decodes a page of each column, so ours are small, and
/// all but the last have as many rows. Returns that number.
int64_t CutIntoPages(duckdb::PrimitiveColumnWriterState& state, duckdb::idx_t rows) {
  constexpr duckdb::idx_t kPageBytes = 32 << 10;
  constexpr duckdb::idx_t kMostPageRows = 16'384;
  duckdb::idx_t bytes = 1;
  for (const duckdb::PageInformation& page : state.page_info) bytes += page.estimated_page_size;
  const duckdb::idx_t page_rows =
      std::bit_floor(std::clamp<duckdb::idx_t>(kPageBytes * 5 / 4 * rows / bytes, 1, kMostPageRows));
  state.page_info.clear();
  for (duckdb::idx_t first = 0; first < rows; first += page_rows) {
    const duckdb::idx_t count = std::min(page_rows, rows - first);
    constexpr duckdb::idx_t kForLevels = 16;
    state.page_info.push_back(
        {.offset = first, .row_count = count, .estimated_page_size = (bytes * count / rows) + kForLevels});
  }
  return static_cast<int64_t>(page_rows);
}

/// Puts a row group together, column by column.
class GroupEncoder {
 public:
  GroupEncoder(Engine& engine, const Fields& columns, int64_t rows, const ParquetCodec& codec, const GroupKey& key,
               EncodedParts& parts)
      : columns_(columns), codec_(codec), key_(key), parts_(parts), memory_(&parts.bytes) {
    auto& root = parts.schema.emplace_back();
    root.name = "table";
    root.__set_num_children(static_cast<int32_t>(columns.size()));
    parts.group.num_rows = rows;
    sink_ = NewSink(engine, memory_, Codecs().at(codec.name));
    if (codec.name == "zstd") uncompressed_ = NewSink(engine, nowhere_, CompressionCodec::UNCOMPRESSED);
  }

  /// The next column's values are those at `source` in the batches.
  void Encode(const Batches& batches, size_t source) {
    const iceberg::Field& column = NextColumn();
    const bool is_flat = !column.type.IsNested();
    const auto writer = NewColumnWriter(is_flat && uncompressed_ ? *uncompressed_ : *sink_, column);
    writer->FinalizeSchema(parts_.schema);
    const auto state = writer->InitializeWriteState(parts_.group);
    if (writer->HasAnalyze()) {
      for (const auto& batch : batches) writer->Analyze(*state, nullptr, batch->data[source], batch->size());
      writer->FinalizeAnalyze(*state);
    }
    state->definition_levels.reserve(parts_.group.num_rows);
    for (const auto& batch : batches) writer->Prepare(*state, nullptr, batch->data[source], batch->size(), true);
    const int64_t page_rows =
        is_flat ? CutIntoPages(state->Cast<duckdb::PrimitiveColumnWriterState>(), parts_.group.num_rows) : 0;
    // A required top-level column has no levels in the file, and DuckDB writes them whenever it holds any.
    if (writer->MaxDefine() == 0 && is_flat) state->definition_levels.clear();
    writer->BeginWrite(*state);
    for (const auto& batch : batches) writer->Write(*state, batch->data[source], batch->size());
    writer->FinalizeWrite(*state);
    if (!is_flat) return;

    if (uncompressed_)
      WriteZstdPages(state->Cast<duckdb::PrimitiveColumnWriterState>(), column.type, codec_.level, *sink_);
    duckdb_parquet::ColumnMetaData& chunk = parts_.group.columns.back().meta_data;
    // DuckDB lists each page's.
    chunk.encodings.resize(1);
    parts_.summaries[column.id] = Summarize(column.type, chunk, batches, source);
    if (page_rows < parts_.group.num_rows)
      AddBounds(EncodePageBounds(batches, source, column.type, page_rows, !LeadsKey()));
  }

  /// Where a file has a column just as Encode would store it. Floats are left out, as only their values tell of NaNs.
  static std::optional<PagedFile::Column> Copyable(const PagedFile& file, const iceberg::Field& column) {
    const auto stored = column.type.IsFloating() ? std::nullopt : file.Find(column);
    const bool is_required =
        stored && stored->element->repetition_type == duckdb_parquet::FieldRepetitionType::REQUIRED;
    return is_required == column.required ? stored : std::nullopt;
  }

  /// The next column is Copyable.
  void Copy(PagedFile& file, const duckdb_parquet::ColumnChunk& stored) {
    const iceberg::Field& column = NextColumn();
    NewColumnWriter(*sink_, column)->FinalizeSchema(parts_.schema);
    const Stretch pages = StretchOf(stored.meta_data);
    duckdb_parquet::ColumnChunk& chunk = parts_.group.columns.emplace_back();
    chunk.__set_meta_data(stored.meta_data);
    chunk.meta_data.path_in_schema = {column.name};
    ShiftChunk(chunk.meta_data, static_cast<int64_t>(sink_->GetWriter().GetTotalWritten()) - pages.begin);
    const HeldBytes held = file.Read(pages);
    sink_->GetWriter().WriteData(duckdb::const_data_ptr_cast(held.Of(pages).data()), pages.end - pages.begin);
    parts_.group.total_byte_size += chunk.meta_data.total_uncompressed_size;
    parts_.summaries[column.id] = Summarize(column.type, chunk.meta_data, {}, 0);
    if (!stored.__isset.column_index_offset) return;
    const Stretch bounds{stored.column_index_offset, stored.column_index_offset + stored.column_index_length};
    AddBounds(std::string(file.Read(bounds).Of(bounds)));
  }

  void Finish() {
    sink_->GetWriter().Flush();
    if (!key_.is_sorted) return;
    parts_.group.__isset.sorting_columns = true;
    for (const size_t column : key_.columns) {
      duckdb_parquet::SortingColumn& by = parts_.group.sorting_columns.emplace_back();
      by.column_idx = static_cast<int32_t>(first_chunks_[column]);
      by.descending = false;
      by.nulls_first = true;
    }
  }

 private:
  std::unique_ptr<duckdb::ParquetWriter> NewSink(Engine& engine, StringFileSystem& to,
                                                 CompressionCodec::type with) const {
    duckdb::vector<duckdb::LogicalType> types;
    duckdb::vector<std::string> names;
    for (const iceberg::Field& column : columns_) {
      types.push_back(ToDuckDb(column.type));
      names.push_back(column.name);
    }
    // Larger dictionaries cost more to build, and to give up on, than they save. Version 1 encodings are the ones that
    // Iceberg's vectorized Java reader has always taken.
    constexpr int64_t kMostDictionaryValues = 8192;
    constexpr duckdb::idx_t kMostDictionaryBytes = 2 << 20;
    auto sink = std::make_unique<duckdb::ParquetWriter>(
        engine.Context(), to, "row group", types, names, with, duckdb::ChildFieldIDs(), duckdb::ShreddingType(),
        duckdb::vector<std::pair<std::string, std::string>>(), nullptr,
        std::min(parts_.group.num_rows / 5, kMostDictionaryValues), kMostDictionaryBytes, false, 0, codec_.level,
        duckdb::ParquetVersion::V1, duckdb::GeoParquetVersion::NONE);
    sink->InitializeSchemaElements();
    return sink;
  }

  const iceberg::Field& NextColumn() {
    CheckCancelled();
    first_chunks_.push_back(parts_.group.columns.size());
    return columns_[first_chunks_.size() - 1];
  }

  bool LeadsKey() const { return !key_.columns.empty() && key_.columns.front() == first_chunks_.size() - 1; }

  void AddBounds(std::string bounds) {
    if (!bounds.empty()) parts_.page_bounds[first_chunks_.back()] = std::move(bounds);
  }

  const Fields& columns_;
  const ParquetCodec& codec_;
  const GroupKey& key_;
  EncodedParts& parts_;
  StringFileSystem memory_;
  StringFileSystem nowhere_{nullptr};
  std::unique_ptr<duckdb::ParquetWriter> sink_;
  /// For pages that are compressed afterwards.
  std::unique_ptr<duckdb::ParquetWriter> uncompressed_;
  /// For each column so far, the place of its first chunk.
  std::vector<size_t> first_chunks_;
};

Batches Loaded(const RowBuffer& rows) {
  Batches batches;
  for (const auto& batch : rows.Batches()) batches.push_back(batch->Load());
  return batches;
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

void ColumnSummary::Widen(const Literal& least, const Literal& greatest) {
  if (iceberg::IsNull(least)) return;
  if (iceberg::IsNull(lower) || iceberg::Compare(least, lower) < 0) lower = least;
  if (iceberg::Compare(greatest, upper) > 0) upper = greatest;
}

EncodedRowGroup::EncodedRowGroup(Engine& engine, const RowBuffer& rows, const ParquetCodec& codec, const GroupKey& key)
    : parts_(std::make_unique<EncodedParts>()) {
  GroupEncoder encoder(engine, rows.Columns(), rows.Rows(), codec, key, *parts_);
  const Batches batches = Loaded(rows);
  for (size_t i = 0; i < rows.Columns().size(); ++i) encoder.Encode(batches, i);
  encoder.Finish();
}

EncodedRowGroup::EncodedRowGroup(Engine& engine, const iceberg::DataFile& file, size_t group, const Fields& columns,
                                 const ParquetCodec& codec, const GroupKey& key)
    : parts_(std::make_unique<EncodedParts>()) {
  PagedFile stored(engine, file);
  Fields anew = columns;
  std::erase_if(anew, [&](const iceberg::Field& column) { return GroupEncoder::Copyable(stored, column).has_value(); });
  RowBufferWriter rows(engine, anew);
  if (!anew.empty())
    FileSource(engine, file)->Read(group, {anew}, {}, [&](duckdb::DataChunk& batch) { rows.Append(batch); });
  const Batches batches = Loaded(rows.Finish());

  GroupEncoder encoder(engine, columns, stored.FirstRowOf(group + 1) - stored.FirstRowOf(group), codec, key, *parts_);
  for (const iceberg::Field& column : columns) {
    const auto copyable = GroupEncoder::Copyable(stored, column);
    copyable ? encoder.Copy(stored, stored.Chunk(group, *copyable)) : encoder.Encode(batches, IndexOf(anew, column.id));
  }
  encoder.Finish();
}

EncodedRowGroup::~EncodedRowGroup() = default;

}  // namespace moulin::columnar
