#include "columnar/parquet/column_writers.h"

#include <duckdb.hpp>
#include <parquet_writer.hpp>
#include <writer/list_column_writer.hpp>
#include <writer/primitive_column_writer.hpp>
#include <writer/struct_column_writer.hpp>

#include "columnar/types.h"
#include "columnar/vectors.h"
#include "iceberg/bytes.h"

namespace moulin::columnar {
namespace {

using duckdb::ColumnWriter;
using duckdb::idx_t;
using duckdb::ParquetColumnSchema;
using duckdb_parquet::FieldRepetitionType;
using iceberg::TypeId;
using Path = duckdb::vector<std::string>;
using Writers = duckdb::vector<duckdb::unique_ptr<ColumnWriter>>;

/// Writes values of one length.
class FixedLengthWriter : public duckdb::PrimitiveColumnWriter {
 public:
  FixedLengthWriter(duckdb::ParquetWriter& sink, ParquetColumnSchema schema, Path path, int length)
      : PrimitiveColumnWriter(sink, std::move(schema), std::move(path)), length_(length) {}

  idx_t FinalizeSchema(duckdb::vector<duckdb_parquet::SchemaElement>& elements) override {
    const idx_t added = PrimitiveColumnWriter::FinalizeSchema(elements);
    elements.back().__set_type(duckdb_parquet::Type::FIXED_LEN_BYTE_ARRAY);
    elements.back().__set_type_length(length_);
    return added;
  }

  duckdb::unique_ptr<duckdb::ColumnWriterState> InitializeWriteState(duckdb_parquet::RowGroup& group) override {
    auto state = PrimitiveColumnWriter::InitializeWriteState(group);
    group.columns.back().meta_data.type = duckdb_parquet::Type::FIXED_LEN_BYTE_ARRAY;
    return state;
  }

 protected:
  int Length() const { return length_; }

 private:
  idx_t GetRowSize(const duckdb::Vector& /*vector*/, idx_t /*row*/,
                   const duckdb::PrimitiveColumnWriterState& /*state*/) const override {
    return length_;
  }

  int length_;
};

class FixedWriter final : public FixedLengthWriter {
 public:
  using FixedLengthWriter::FixedLengthWriter;

 private:
  duckdb::unique_ptr<duckdb::ColumnWriterStatistics> InitializeStatsState() override {
    return duckdb::make_uniq<duckdb::StringStatisticsState>(duckdb::LogicalTypeId::BLOB);
  }

  void WriteVector(duckdb::WriteStream& out, duckdb::ColumnWriterStatistics* statistics,
                   duckdb::ColumnWriterPageState* /*page*/, duckdb::Vector& vector, idx_t first, idx_t end) override {
    for (idx_t row = first; row < end; ++row) {
      if (duckdb::FlatVector::IsNull(vector, row)) continue;
      const auto& value = FlatData<duckdb::string_t>(vector)[row];
      statistics->Cast<duckdb::StringStatisticsState>().Update(value);
      out.WriteData(duckdb::const_data_ptr_cast(value.GetData()), value.GetSize());
    }
  }
};

/// For more than 18 digits. DuckDB's own takes 16 bytes for any such precision, and Iceberg wants the fewest.
class LongDecimalWriter final : public FixedLengthWriter {
 public:
  using FixedLengthWriter::FixedLengthWriter;

  static int LengthFor(int precision) {
    iceberg::Int128 largest = 0;
    for (int digit = 0; digit < precision; ++digit) largest = (largest * 10) + 9;
    return static_cast<int>(iceberg::TwosComplementSize(largest));
  }

 private:
  struct Bounds final : duckdb::ColumnWriterStatistics {
    explicit Bounds(int bytes) : length(bytes) {}

    bool HasStats() override { return lower <= upper; }
    std::string GetMinValue() override { return HasStats() ? iceberg::ToBigEndian(lower, length) : ""; }
    std::string GetMaxValue() override { return HasStats() ? iceberg::ToBigEndian(upper, length) : ""; }
    std::string GetMin() override { return GetMinValue(); }
    std::string GetMax() override { return GetMaxValue(); }

    int length;
    iceberg::Int128 lower = std::numeric_limits<iceberg::Int128>::max();
    iceberg::Int128 upper = std::numeric_limits<iceberg::Int128>::min();
  };

  duckdb::unique_ptr<duckdb::ColumnWriterStatistics> InitializeStatsState() override {
    return duckdb::make_uniq<Bounds>(Length());
  }

  void WriteVector(duckdb::WriteStream& out, duckdb::ColumnWriterStatistics* statistics,
                   duckdb::ColumnWriterPageState* /*page*/, duckdb::Vector& vector, idx_t first, idx_t end) override {
    auto& bounds = statistics->Cast<Bounds>();
    for (idx_t row = first; row < end; ++row) {
      if (duckdb::FlatVector::IsNull(vector, row)) continue;
      const iceberg::Int128 value = ToInt128(FlatData<duckdb::hugeint_t>(vector)[row]);
      bounds.lower = std::min(bounds.lower, value);
      bounds.upper = std::max(bounds.upper, value);
      auto bytes = std::bit_cast<std::array<duckdb::data_t, sizeof value>>(value);
      std::ranges::reverse(bytes);
      out.WriteData(bytes.end() - Length(), Length());
    }
  }
};

/// Parquet's repetition and definition levels of a field's parent.
struct Levels {
  idx_t repeat = 0;
  idx_t define = 0;
};

duckdb::unique_ptr<ColumnWriter> NewWriter(duckdb::ParquetWriter& sink, const iceberg::Field& field, bool required,
                                           Path path, Levels parent) {
  const duckdb::LogicalType type = ToDuckDb(field.type);
  const bool long_decimal = field.type.id == TypeId::kDecimal && type.InternalType() == duckdb::PhysicalType::INT128;
  if (!field.type.IsNested() && field.type.id != TypeId::kFixed && !long_decimal) {
    auto writer = ColumnWriter::CreateWriterRecursive(sink.GetContext(), sink, std::move(path), type, field.name, false,
                                                      nullptr, nullptr, parent.repeat, parent.define + 1, !required);
    writer->Schema().field_id = field.id.value;
    return writer;
  }
  const Levels own = {parent.repeat, parent.define + (required ? 0 : 1)};
  const Levels repeated = {own.repeat + 1, own.define + 1};
  auto schema = ParquetColumnSchema::FromLogicalType(
      field.name, type, own.define, own.repeat, 0,
      required ? FieldRepetitionType::REQUIRED : FieldRepetitionType::OPTIONAL, false);
  schema.field_id = field.id.value;
  path.push_back(field.name);
  const auto& parts = field.type.fields;
  Writers children;
  switch (field.type.id) {
    case TypeId::kStruct:
      for (const auto& part : parts) children.push_back(NewWriter(sink, part, false, path, own));
      return duckdb::make_uniq<duckdb::StructColumnWriter>(sink, std::move(schema), path, std::move(children));
    case TypeId::kList:
      path.push_back("list");
      return duckdb::make_uniq<duckdb::ListColumnWriter>(sink, std::move(schema), path,
                                                         NewWriter(sink, parts[0], false, path, repeated));
    case TypeId::kMap: {
      path.push_back("key_value");
      children.push_back(NewWriter(sink, parts[0], true, path, repeated));
      children.push_back(NewWriter(sink, parts[1], false, path, repeated));
      auto entry =
          ParquetColumnSchema::FromLogicalType("key_value", duckdb::ListType::GetChildType(type), repeated.define,
                                               repeated.repeat, 0, FieldRepetitionType::REPEATED, false);
      auto entries = duckdb::make_uniq<duckdb::StructColumnWriter>(sink, std::move(entry), path, std::move(children));
      return duckdb::make_uniq<duckdb::ListColumnWriter>(sink, std::move(schema), path, std::move(entries));
    }
    case TypeId::kDecimal:
      return duckdb::make_uniq<LongDecimalWriter>(sink, std::move(schema), path,
                                                  LongDecimalWriter::LengthFor(field.type.precision));
    default:
      return duckdb::make_uniq<FixedWriter>(sink, std::move(schema), path, field.type.length);
  }
}

}  // namespace

std::unique_ptr<ColumnWriter> NewColumnWriter(duckdb::ParquetWriter& sink, const iceberg::Field& field) {
  return NewWriter(sink, field, field.required, {}, {});
}

}  // namespace moulin::columnar
