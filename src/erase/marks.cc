#include "erase/marks.h"

#include <duckdb.hpp>
#include <duckdb/execution/expression_executor.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <ranges>
#include <roaring/roaring.hh>

namespace moulin::erase {
namespace {

using dynamic::Expr;

bool HasLostColumns(const table::Table& table) {
  return std::ranges::any_of(table.Base().schemas, [&](const iceberg::Schema& schema) {
    return std::ranges::any_of(schema.fields, [&](const iceberg::Field& column) {
      return iceberg::FindField(table.definition.columns, column.id) == nullptr;
    });
  });
}

/// Makes some of a flow's copies from its source's rows.
struct CopyMaker {
  CopyMaker(duckdb::ClientContext& duck, const dynamic::Flow& flow, const std::vector<size_t>& places,
            columnar::Fields to)
      : context(duck), columns(std::move(to)) {
    std::vector<dynamic::Named> stored;
    for (const auto& [column, field] : flow.fields) {
      const auto reads_it = [&](size_t place) { return Has(dynamic::ColumnsIn(flow.copies.at(place)), column.id); };
      if (std::ranges::none_of(places, reads_it)) continue;
      const Expr value =
          std::make_shared<duckdb::BoundReferenceExpression>(columnar::ToDuckDb(field.type), read.size());
      stored.push_back({column, dynamic::Cast(context, value, column.type)});
      read.push_back(field);
    }
    for (size_t i = 0; i < places.size(); ++i) {
      values.push_back(
          dynamic::Cast(context, Substituted(flow.copies.at(places[i]), stored), columnar::ToDuckDb(columns[i].type)));
    }
  }

  /// `rows` have the columns `read`.
  columnar::RowPieces From(const columnar::RowPieces& rows) const {
    return {rows.count, [this, rows](size_t piece, const columnar::RowSink& sink) {
              duckdb::ExpressionExecutor executor(context);
              for (const Expr& value : values) executor.AddExpression(*value);
              const auto made = columnar::NewBatch(columns);
              rows.read(piece, [&](duckdb::DataChunk& batch) {
                made->Reset();
                executor.Execute(batch, *made);
                sink(*made);
              });
            }};
  }

  duckdb::ClientContext& context;
  columnar::Fields columns;
  columnar::Fields read;
  std::vector<Expr> values;
};

}  // namespace

const iceberg::Field* Marks::FindColumn(size_t place) const {
  const iceberg::Field* column = iceberg::FindField(table_.definition.columns, names_.at(place));
  const auto has_it = [&](const iceberg::Schema& schema) { return iceberg::FindField(schema.fields, column->id); };
  return column != nullptr && !column->type.IsNested() && std::ranges::all_of(table_.Base().schemas, has_it) ? column
                                                                                                             : nullptr;
}

std::optional<size_t> Marks::PlaceOf(const dynamic::Flow& flow, FieldId source_column) const {
  const auto scanned = std::ranges::find(flow.fields, source_column, [](const auto& one) { return one.second.id; });
  for (const auto& [place, value] : flow.copies) {
    const auto same = dynamic::PlainColumn(value);
    if (scanned != flow.fields.end() && same && same->id == scanned->first.id && FindColumn(place) != nullptr &&
        FindColumn(place)->type == scanned->second.type)
      return place;
  }
  return std::nullopt;
}

bool Marks::AddCopies(const dynamic::Flow& flow, const std::vector<size_t>& places, const table::ErasedRows& source,
                      bool spares_shared) {
  if (places.empty()) {
    finders_.emplace_back([](const columnar::RowSourcePtr& rows) { return table::PositionsOf({rows}); });
    return false;
  }
  columnar::Fields columns;
  for (const size_t place : places) columns.push_back(*FindColumn(place));
  const CopyMaker maker(engine_.Context(), flow, places, columns);
  const columnar::RowPieces versions = columnar::PiecesOf({{BufferSource(engine_, source.Versions())}}, {maker.read});
  const columnar::RowSet all(engine_, Collect(engine_, columns, maker.From(versions)));
  const columnar::RowBuffer own = all.Except(engine_, maker.From(source.Others(maker.read)));
  const columnar::RowSet values = spares_shared ? columnar::RowSet(engine_, own) : all;
  columnar::AddMissing(columns_, columns);
  finders_.emplace_back([columns, values](const columnar::RowSourcePtr& rows) {
    return table::PositionsOf({FilteredSource(rows, columns, values.Has())});
  });
  return !flow.is_united && values.Rows().Rows() == own.Rows();
}

bool Marks::AddValues(const dynamic::Flow& flow, const table::ErasedRows& source) {
  const std::vector<FieldId>& key = source.GetTable().definition.key;
  std::vector<size_t> places;
  for (const FieldId id : key) {
    if (const auto place = PlaceOf(flow, id)) places.push_back(*place);
  }
  // A key also marks the rows of versions that the source no longer has.
  if (!key.empty() && places.size() == key.size()) return AddCopies(flow, places, source, false);
  places.clear();
  std::ranges::copy_if(flow.copies | std::views::keys, std::back_inserter(places),
                       [&](size_t place) { return FindColumn(place) != nullptr; });
  // Values that a row which stays has too say nothing of an erased one.
  const bool spares_shared =
      !flow.has_derived && !flow.is_selected && places.size() == flow.copies.size() && !HasLostColumns(table_);
  try {
    return AddCopies(flow, places, source, spares_shared);
  } catch (const duckdb::OutOfMemoryException&) {
    throw;
  } catch (const duckdb::Exception&) {
    // An expression fails on a row that the query filters out.
    std::erase_if(places, [&](size_t place) { return !dynamic::PlainColumn(flow.copies.at(place)); });
    return AddCopies(flow, places, source, false);
  }
}

void Marks::AddCondition(const dynamic::Flow& flow, const table::RowTest& test) {
  columnar::Fields columns;
  for (const iceberg::Field& tested : test.columns) {
    const auto place = PlaceOf(flow, tested.id);
    if (!place || flow.is_united) return;
    columns.push_back(*FindColumn(*place));
  }
  columnar::AddMissing(columns_, columns);
  finders_.emplace_back([&engine = engine_, columns, test](const columnar::RowSourcePtr& rows) {
    return test.passing(Collect(engine, test.columns, columnar::PiecesOf({{rows}}, {columns})),
                        table::Nulls::kAreUnknown);
  });
}

table::RowTest Marks::Test() const {
  const auto passing = [&engine = engine_, finders = finders_](const columnar::RowBuffer& rows,
                                                               table::Nulls /*nulls*/) {
    table::PositionsPtr passed;
    for (const auto& find : finders) passed = table::Union(passed, find(BufferSource(engine, rows)));
    return passed;
  };
  return {columns_.empty() ? columnar::Fields{table_.definition.columns.front()} : columns_, passing};
}

}  // namespace moulin::erase
