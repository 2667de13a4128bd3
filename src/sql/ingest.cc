#include "sql/ingest.h"

#include <duckdb/catalog/catalog_entry/table_catalog_entry.hpp>
#include <duckdb/common/type_visitor.hpp>
#include <duckdb/planner/binder.hpp>

#include "columnar/vectors.h"
#include "common/format.h"
#include "common/text/text.h"
#include "format/values/name_index.h"
#include "format/values/vector_cast.h"
#include "sql/exchange/errors.h"
#include "table/model/change_columns.h"

namespace moulin::sql {
namespace {

using duckdb::LogicalType;
using duckdb::LogicalTypeId;

format::LoadTarget ColumnsOfNewTable(const Heading& given) {
  const auto in_micros = [](const LogicalType& type) -> LogicalType {
    if (type.id() == LogicalTypeId::TIMESTAMP_NS) return LogicalType::TIMESTAMP;
    return type.id() == LogicalTypeId::TIME_NS ? LogicalType::TIME : type;
  };
  format::LoadTarget target;
  FieldId last;
  const auto next_id = [&] { return last = last.Next(); };
  for (size_t i = 0; i < given.names.size(); ++i) {
    const LogicalType type = duckdb::TypeVisitor::VisitReplace(given.types[i], in_micros);
    const FieldId id = next_id();
    target.columns.push_back({id, given.names[i], columnar::ToIceberg(type, given.names[i], next_id)});
    if (given.types[i].IsJSONType()) target.json.insert(id);
  }
  return target;
}

format::LoadTarget ColumnsOf(const table::Table& table, const Heading& given) {
  const format::NameIndex names(table.definition.columns);
  format::LoadTarget target{.json = table.definition.json};
  for (const std::string& name : given.names) {
    const std::optional<size_t> place = names.Find(name);
    if (!place) throw InputError("table {} has no column '{}'{}", table.Name(), name, DidYouMean(name, names.Names()));
    target.columns.push_back(table.definition.columns[*place]);
  }
  return target;
}

/// A client's batch in the table's types. It is cast as it is read, so on the statement's threads, and is not kept
/// twice.
class FittedBatch final : public columnar::KeptBatch {
 public:
  FittedBatch(columnar::Engine& engine, std::shared_ptr<const KeptBatch> given,
              std::shared_ptr<const columnar::Fields> columns, int64_t rows_before)
      : engine_(engine), given_(std::move(given)), columns_(std::move(columns)), rows_before_(rows_before) {
    rows = given_->rows;
    bytes = given_->bytes;
  }

  std::shared_ptr<duckdb::DataChunk> Load() const override {
    // A client's values are exact, so none is cut or decoded, as none in a key is.
    const format::ValueRules rules{.bytes = format::BytesForm::kUtf8, .is_key = true};
    const auto batch = given_->Load();
    auto fitted = columnar::NewBatch(*columns_, batch->size());
    for (size_t i = 0; i < columns_->size(); ++i) {
      const iceberg::Field& column = (*columns_)[i];
      const format::Faults faults =
          format::CastVector(engine_, batch->data[i], batch->size(), column.type, rules, column.name, fitted->data[i]);
      if (faults.empty()) continue;
      throw InputError("row {}, column '{}{}': {}", rows_before_ + faults[0].row + 1, column.name, faults[0].path,
                       faults[0].error);
    }
    fitted->SetCardinality(*batch);
    return fitted;
  }

 private:
  columnar::Engine& engine_;
  std::shared_ptr<const KeptBatch> given_;
  std::shared_ptr<const columnar::Fields> columns_;
  int64_t rows_before_;
};

columnar::RowBuffer Fitted(columnar::Engine& engine, const GivenRows& rows, const columnar::Fields& columns) {
  const auto shared = std::make_shared<const columnar::Fields>(columns);
  columnar::RowBuffer fitted(columns);
  for (const auto& batch : rows.batches)
    fitted.Add(std::make_shared<FittedBatch>(engine, batch, shared, fitted.Rows()));
  return fitted;
}

/// A client's batch as staged rows, which shares its values.
class StagedBatch final : public columnar::KeptBatch {
 public:
  struct Shape {
    /// For each of the table's columns, which of the client's it is.
    std::vector<size_t> places;
    /// A full batch of the staging columns.
    std::unique_ptr<duckdb::DataChunk> marks;
  };

  StagedBatch(std::shared_ptr<const KeptBatch> given, std::shared_ptr<const Shape> shape)
      : given_(std::move(given)), shape_(std::move(shape)) {
    rows = given_->rows;
    bytes = given_->bytes + static_cast<int64_t>(rows * shape_->marks->ColumnCount() * sizeof(duckdb::string_t));
  }

  std::shared_ptr<duckdb::DataChunk> Load() const override {
    const auto given = given_->Load();
    auto staged = std::make_shared<duckdb::DataChunk>();
    staged->data.reserve(shape_->places.size() + shape_->marks->ColumnCount());
    for (const size_t place : shape_->places) staged->data.emplace_back(given->data[place]);
    for (duckdb::Vector& mark : shape_->marks->data) staged->data.emplace_back(mark);
    staged->SetCardinality(*given);
    return staged;
  }

 private:
  std::shared_ptr<const KeptBatch> given_;
  std::shared_ptr<const Shape> shape_;
};

/// Absent unless each of the table's columns is given once, and needs no cast or check.
std::optional<std::vector<size_t>> PlacesOfAll(const table::Table& table, const Heading& given) {
  const columnar::Fields& columns = table.definition.columns;
  if (given.names.size() != columns.size() || !table.definition.json.empty()) return std::nullopt;
  std::vector<size_t> places;
  for (size_t i = 0; i < columns.size(); ++i) {
    const size_t place = std::ranges::find(given.names, columns[i].name) - given.names.begin();
    if (place == given.names.size() || given.types[place] != columnar::ToDuckDb(columns[i].type) ||
        columns[i].type.IsNested() || columns[i].type.id == iceberg::TypeId::kFixed) {
      return std::nullopt;
    }
    places.push_back(place);
  }
  return places;
}

catalog::Name NameOfTarget(Context& context, const IngestTarget& target) {
  return {target.temporary ? "temp" : (target.name.db.empty() ? CurrentDatabase(context.DuckDb()) : target.name.db),
          target.name.name};
}

}  // namespace

bool StageAsGiven(Context& context, const IngestTarget& target, const GivenRows& rows) {
  if (target.temporary || target.if_there != IngestTarget::IfThere::kAppend) return false;
  const table::TablePtr table = context.Transaction().FindTable(NameOfTarget(context, target));
  auto places = table ? PlacesOfAll(*table, rows.columns) : std::nullopt;
  const auto is_large = [](const auto& batch) { return batch->rows > columnar::kBatchRows; };
  if (!places || std::ranges::any_of(rows.batches, is_large)) return false;
  context.Rights().CheckWrite("INSERT");
  context.GetGrants().Need(Privilege::kInsert, table->record);
  context.NoteWrite();

  auto marks = columnar::NewBatch(table::WithStagingColumns({}));
  marks->data[0].Reference(duckdb::Value(std::string(NameOf(table::Action::kInsert))));
  marks->data[1].Reference(duckdb::Value(LogicalType::VARCHAR));
  marks->SetCardinality(columnar::kBatchRows);
  marks->Flatten();
  const auto shape = std::make_shared<const StagedBatch::Shape>(std::move(*places), std::move(marks));
  columnar::RowBuffer staged(table::WithStagingColumns(table->definition.columns));
  for (const auto& batch : rows.batches) staged.Add(std::make_shared<StagedBatch>(batch, shape));
  context.Transaction().Stage(table->record.id, staged, "INSERT");
  return true;
}

Statement PlanIngest(Context& context, const IngestTarget& target, const GivenRows& rows) {
  using IfThere = IngestTarget::IfThere;
  if (target.name.name.empty()) throw InputError("name the table that the rows are for");
  if (rows.columns.names.empty()) throw InputError("the rows for table {} have no columns", target.name.name);
  const catalog::Name name = NameOfTarget(context, target);
  const table::TablePtr table = target.temporary ? nullptr : context.Transaction().FindTable(name);
  const bool there = target.temporary ? context.IsTemporary(name.name) : table != nullptr;
  if (table) context.GetGrants().NeedToSee(table->record);
  if (!there && !target.create_if_absent) {
    throw NotFoundError("table {} does not exist; create it, or ingest in a mode that does", name.ToString());
  }
  if (there && target.if_there == IfThere::kFail) {
    throw ExistsError("table {} already exists; ingest in a mode that appends or replaces", name.ToString());
  }
  const bool appends = there && target.if_there == IfThere::kAppend;
  const format::LoadTarget columns =
      appends && table ? ColumnsOf(*table, rows.columns) : ColumnsOfNewTable(rows.columns);

  std::vector<std::string> values;
  std::set<std::string> seen;
  for (const iceberg::Field& column : columns.columns) {
    if (!seen.insert(Lower(column.name)).second) throw InputError("the rows have column '{}' twice", column.name);
    // The source has JSON as text, so that this cast checks it.
    values.push_back(
        Formatted("{0}{1} AS {0}", QuoteName(column.name), columns.json.contains(column.id) ? "::JSON" : ""));
  }
  columnar::Engine& engine = context.Lake().Engine();
  context.State().source_rows =
      RelationOfRows(engine, "the rows", {{columns.columns}, Fitted(engine, rows, columns.columns)});
  const std::string query = Formatted("SELECT {} FROM {}()", Join(values, ", "), load::kSourceRows);
  const std::string sql_name = target.temporary
                                   ? QuoteName(name.name)
                                   : Formatted("{}.{}.{}", kWorkspace, QuoteName(name.db), QuoteName(name.name));
  if (appends) return {Formatted("INSERT INTO {} BY NAME {}", sql_name, query)};
  return {Formatted("CREATE {}{}TABLE {} AS {}", there ? "OR REPLACE " : "", target.temporary ? "TEMP " : "", sql_name,
                    query)};
}

std::pair<IngestTarget, Heading> FindIngestTarget(Context& context, std::vector<std::string> name) {
  if (name.size() > 3) throw InputError("{} has too many parts; a name is [moulin.][database.]name", Join(name, "."));
  name.insert(name.begin(), 3 - name.size(), "");
  IngestTarget target{.if_there = IngestTarget::IfThere::kAppend};
  Heading heading;
  context.WithDuckDb([&] {
    duckdb::Binder::BindSchemaOrCatalog(context.DuckDb(), name[0], name[1]);
    auto& entry = duckdb::Catalog::GetEntry<duckdb::TableCatalogEntry>(context.DuckDb(), name[0], name[1], name[2]);
    target.name = {entry.schema.name, entry.name};
    target.temporary = entry.temporary;
    if (!entry.temporary) context.GetTable(target.name, Privilege::kInsert);
    for (const duckdb::ColumnDefinition& column : entry.GetColumns().Logical()) {
      heading.names.push_back(column.Name());
      heading.types.push_back(column.Type());
    }
  });
  return {target, heading};
}

}  // namespace moulin::sql
