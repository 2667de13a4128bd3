#include "erase/derived.h"

#include <duckdb.hpp>
#include <ranges>
#include <roaring/roaring.hh>

#include "dynamic/plan/lineage.h"
#include "erase/traces.h"

namespace moulin::erase {
namespace {

using dynamic::DynamicTable;

bool Reads(const DynamicTable& derived, ObjectId table, const std::string& name) {
  if (std::ranges::count(derived.progress.sources, table, &dynamic::SourceMark::id) > 0) return true;
  if (!derived.progress.is_unstable) return false;
  // Its sources leave out what it reads of a table's past.
  Traces names;
  names.Add(name, Strength::kLikely);
  return names.AreIn(derived.declared.query);
}

/// Rows whose columns have these values. All rows if there are no columns.
struct Mark {
  columnar::Fields columns;
  std::optional<columnar::RowSet> values;
};

/// Whether every version of the table has had the column.
bool IsLasting(const table::Table& table, const iceberg::Field& column) {
  return std::ranges::all_of(table.Base().schemas,
                             [&](const iceberg::Schema& one) { return iceberg::FindField(one.fields, column.id); });
}

bool HasLostColumns(const table::Table& table) {
  return std::ranges::any_of(table.Base().schemas, [&](const iceberg::Schema& schema) {
    return std::ranges::any_of(schema.fields, [&](const iceberg::Field& column) {
      return iceberg::FindField(table.definition.columns, column.id) == nullptr;
    });
  });
}

Mark MarkOf(const dynamic::Flow& flow, const std::vector<std::string>& names, const table::Table& table,
            const table::ErasedRows& source) {
  // By the id of a source's column, the table's.
  std::map<FieldId, iceberg::Field> copies;
  bool has_derived = flow.has_derived || HasLostColumns(table);
  for (const auto& [place, from] : flow.copies) {
    const iceberg::Field* to = iceberg::FindField(table.definition.columns, names[place]);
    const bool is_copy = to != nullptr && to->type == from.type && !to->type.IsNested() && IsLasting(table, *to);
    if (is_copy) copies.emplace(from.id, *to);
    has_derived = has_derived || !is_copy;
  }
  const table::Definition& definition = source.GetTable().definition;
  // A key also marks the rows of versions that the source no longer has.
  const bool has_key =
      definition.HasKey() && std::ranges::all_of(definition.key, [&](FieldId id) { return copies.contains(id); });
  Mark mark;
  columnar::Fields from;
  for (const auto& [id, to] : copies) {
    if (has_key && !definition.IsKey(id)) continue;
    from.push_back(definition.Column(id));
    mark.columns.push_back(to);
  }
  // Values that a row which stays has too say nothing of an erased one.
  if (!from.empty()) mark.values = has_derived || has_key ? source.Values(from) : source.OwnValues(from);
  return mark;
}

std::vector<Mark> MarksOf(table::Transaction& transaction, const dynamic::OpenSession& open_session,
                          const DynamicTable& derived, const table::Table& table,
                          const std::map<ObjectId, table::ErasedRows>& erased) {
  dynamic::RefreshPlan plan;
  try {
    plan = PlanOf(transaction, open_session, derived.declared);
  } catch (const InputError&) {
    // Nothing can be told of a query that no longer binds.
  }
  std::vector<dynamic::Flow> flows = FlowsOf(plan);
  for (const auto& [id, rows] : erased) {
    const auto is_it = [&](const dynamic::Source& source) { return source.table->record.id == id; };
    if (Reads(derived, id, rows.GetTable().record.name.name) && std::ranges::none_of(plan.sources, is_it))
      flows.push_back({id});
  }
  std::vector<Mark> marks;
  for (const dynamic::Flow& flow : flows) {
    const auto source = erased.find(flow.source);
    if (source != erased.end() && !source->second.Versions().Empty())
      marks.push_back(MarkOf(flow, plan.names, table, source->second));
  }
  return marks;
}

}  // namespace

std::vector<DynamicTable> DerivedFrom(catalog::Reader& snapshot, const catalog::TableRecord& table) {
  const std::vector<DynamicTable> all = dynamic::AllDynamicTables(snapshot);
  std::vector<DynamicTable> readers_first;
  std::set<ObjectId> seen = {table.id};
  const std::function<void(ObjectId, const std::string&)> add_readers = [&](ObjectId id, const std::string& name) {
    for (const DynamicTable& derived : all) {
      if (!Reads(derived, id, name) || !seen.insert(derived.progress.table).second) continue;
      add_readers(derived.progress.table, derived.record.name.name);
      readers_first.push_back(derived);
    }
  };
  add_readers(table.id, table.name.name);
  return {readers_first.rbegin(), readers_first.rend()};
}

table::RowTest TestOfDerived(table::Transaction& transaction, const dynamic::OpenSession& open_session,
                             const DynamicTable& derived, const table::Table& table,
                             const std::map<ObjectId, table::ErasedRows>& erased) {
  std::vector<Mark> marks = MarksOf(transaction, open_session, derived, table, erased);
  table::RowTest test;
  for (const Mark& mark : marks) columnar::AddMissing(test.columns, mark.columns);
  if (test.columns.empty()) test.columns = {table.definition.columns.front()};
  test.passing = [&engine = transaction.GetLake().Engine(), marks = std::move(marks)](const columnar::RowBuffer& rows,
                                                                                      table::Nulls /*nulls*/) {
    table::PositionsPtr passed;
    for (const Mark& mark : marks) {
      const columnar::RowSourcePtr all = BufferSource(engine, rows);
      passed = table::Union(
          passed, table::PositionsOf({mark.values ? FilteredSource(all, mark.columns, mark.values->Has()) : all}));
    }
    return passed;
  };
  return test;
}

}  // namespace moulin::erase
