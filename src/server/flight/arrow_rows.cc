#include "server/flight/arrow_rows.h"

#include <duckdb/common/arrow/arrow_appender.hpp>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/common/types/decimal.hpp>
#include <duckdb/function/table/arrow.hpp>
#include <span>

#include "columnar/vectors.h"
#include "common/error.h"

namespace moulin::server::flight {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;

/// "Lossless" is what marks UUID and JSON with Arrow's canonical extension types.
duckdb::ClientProperties PropertiesOf(columnar::Engine& engine, std::string time_zone) {
  duckdb::ClientProperties properties;
  properties.time_zone = std::move(time_zone);
  properties.arrow_lossless_conversion = true;
  properties.client_context = &engine.Context();
  return properties;
}

/// "Lossless" also declares booleans as an extension of bytes, which few readers know. We write them as bits.
void DeclareBooleansAsBits(ArrowSchema& schema) {
  if (std::string_view(schema.format) == "c" && schema.metadata != nullptr) {
    schema.format = "b";
    schema.metadata = nullptr;
  }
  for (ArrowSchema* child : std::span(schema.children, schema.n_children)) DeclareBooleansAsBits(*child);
}

/// Kept batches cannot hold arrays of a fixed size.
LogicalType ArrayAsList(const LogicalType& type) {
  return type.id() == LogicalTypeId::ARRAY ? LogicalType::LIST(duckdb::ArrayType::GetChildType(type)) : type;
}

/// Readers make a dictionary of a struct, so the fields of a tuple need names.
LogicalType WithNames(const LogicalType& type) {
  duckdb::child_list_t<LogicalType> fields = duckdb::StructType::GetChildTypes(type);
  for (size_t i = 0; i < fields.size(); ++i) {
    if (fields[i].first.empty()) fields[i].first = std::to_string(i + 1);
  }
  return LogicalType::STRUCT(std::move(fields));
}

/// Refuses what DuckDB would misread. It drops the nanoseconds of a timestamp with a zone.
void CheckReadable(const ArrowSchema& schema, const ArrowArray& array, const char* column) {
  const std::string_view format = schema.format;
  if (format == "+r") throw InputError("column '{}' is run-end encoded; decode it first", column);
  if (format.starts_with("tsn:") && format != "tsn:") {
    const auto* valid = static_cast<const uint8_t*>(array.buffers[0]);
    const auto* nanos = static_cast<const int64_t*>(array.buffers[1]);
    for (int64_t row = array.offset; row < array.offset + array.length; ++row) {
      if ((valid == nullptr || ((valid[row / 8] >> (row % 8)) & 1) != 0) && nanos[row] % 1000 != 0)
        throw InputError("column '{}' has a timestamp with nanoseconds; round it to microseconds", column);
    }
  }
  for (int64_t i = 0; i < schema.n_children; ++i) CheckReadable(*schema.children[i], *array.children[i], column);
  if (schema.dictionary != nullptr) CheckReadable(*schema.dictionary, *array.dictionary, column);
}

/// A flat copy that refers to no memory of Arrow's.
std::unique_ptr<duckdb::DataChunk> Owned(duckdb::DataChunk& borrowed, const std::vector<LogicalType>& types) {
  auto batch = std::make_unique<duckdb::DataChunk>();
  batch->Initialize(duckdb::Allocator::DefaultAllocator(), {types.begin(), types.end()}, borrowed.size());
  for (size_t i = 0; i < types.size(); ++i) {
    duckdb::Vector source(borrowed.data[i]);
    duckdb::Vector cast(types[i], borrowed.size());
    duckdb::VectorOperations::DefaultCast(source, cast, borrowed.size());
    duckdb::VectorOperations::Copy(cast, batch->data[i], borrowed.size(), 0, 0);
  }
  batch->SetCardinality(borrowed);
  return batch;
}

sql::GivenRows Import(columnar::Engine& engine, const Rows& rows, const std::function<void()>& step) {
  duckdb::ArrowSchemaWrapper schema;
  rows.schema(schema.arrow_schema);
  duckdb::ArrowTableSchema table;
  duckdb::ArrowTableFunction::PopulateArrowTableSchema(engine.Context(), table, schema.arrow_schema);
  const std::span fields(schema.arrow_schema.children, schema.arrow_schema.n_children);
  sql::GivenRows given;
  duckdb::vector<LogicalType> types;
  for (size_t i = 0; i < fields.size(); ++i) {
    types.push_back(table.GetColumns().at(i)->GetDuckType(true));
    given.columns.names.emplace_back(fields[i]->name);
    given.columns.types.push_back(duckdb::TypeVisitor::VisitReplace(types[i], ArrayAsList));
  }
  while (true) {
    auto array = duckdb::make_uniq<duckdb::ArrowArrayWrapper>();
    if (!rows.next(array->arrow_array)) return given;
    for (size_t i = 0; i < fields.size(); ++i)
      CheckReadable(*fields[i], *array->arrow_array.children[i], fields[i]->name);
    const auto length = static_cast<size_t>(fields.empty() ? 0 : array->arrow_array.length);
    step();
    for (duckdb::ArrowScanLocalState scan(std::move(array), engine.Context()); scan.chunk_offset < length; step()) {
      duckdb::DataChunk borrowed;
      borrowed.Initialize(duckdb::Allocator::DefaultAllocator(), types);
      borrowed.SetCardinality(std::min<size_t>(columnar::kBatchRows, length - scan.chunk_offset));
      duckdb::ArrowTableFunction::ArrowToDuckDB(scan, table.GetColumns(), borrowed);
      scan.chunk_offset += borrowed.size();
      given.batches.push_back(engine.Spill().Keep(Owned(borrowed, given.columns.types)));
    }
  }
}

}  // namespace

LogicalType Portable(const LogicalType& type) {
  return duckdb::TypeVisitor::VisitReplace(type, [](const LogicalType& part) -> LogicalType {
    using enum LogicalTypeId;
    switch (part.id()) {
      case HUGEINT:
      case UHUGEINT:
        return LogicalType::DECIMAL(duckdb::Decimal::MAX_WIDTH_DECIMAL, 0);
      case VARIANT:
        return LogicalType::JSON();
      case SQLNULL:
        return LogicalType::INTEGER;
      case BIGNUM:
      case BIT:
      case ENUM:
      case GEOMETRY:
      case TIME_TZ:
      case TYPE:
      case UNION:
        return LogicalType::VARCHAR;
      case STRUCT:
        return WithNames(part);
      default:
        return ArrayAsList(part);
    }
  });
}

Rows ColumnsAsArrow(columnar::Engine& engine, sql::Heading columns, std::string time_zone) {
  return {[&engine, columns = std::move(columns), time_zone = std::move(time_zone)](ArrowSchema& out) {
    duckdb::vector<LogicalType> types;
    std::ranges::transform(columns.types, std::back_inserter(types), Portable);
    duckdb::ClientProperties properties = PropertiesOf(engine, time_zone);
    try {
      duckdb::ArrowConverter::ToArrowSchema(&out, types, {columns.names.begin(), columns.names.end()}, properties);
    } catch (const duckdb::Exception& error) {
      throw InputError("{}; cast the column to text", columnar::MessageOf(error));
    }
    DeclareBooleansAsBits(out);
  }};
}

void ExportBatches(columnar::Engine& engine, const Batches& batches, ArrowArray& out) {
  size_t rows = 0;
  for (const auto& kept : batches) rows += kept->rows;
  try {
    duckdb::ClientProperties properties = PropertiesOf(engine, "UTC");
    // With a context it would look up the extension of booleans, and write bytes where we have declared bits.
    properties.client_context = nullptr;
    duckdb::ArrowAppender appender(batches.front()->Load()->GetTypes(), rows, properties, {});
    for (const auto& kept : batches) appender.Append(*kept->Load(), 0, kept->rows, kept->rows);
    out = appender.Finalize();
  } catch (const duckdb::Exception& error) {
    throw InputError("{}", columnar::MessageOf(error));
  }
}

sql::GivenRows ImportRows(columnar::Engine& engine, const Rows& rows, const std::function<void()>& step) {
  try {
    return Import(engine, rows, step);
  } catch (const duckdb::Exception& error) {
    throw InputError("the rows cannot be read: {}", columnar::MessageOf(error));
  }
}

}  // namespace moulin::server::flight
