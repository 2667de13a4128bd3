#include "stream/changes.h"

#include <duckdb.hpp>

#include "columnar/rows/filtered_source.h"
#include "columnar/rows/pruning.h"
#include "columnar/vectors.h"
#include "common/error.h"
#include "stream/net_changes.h"
#include "table/commit/add_key.h"
#include "table/commit/binlog.h"
#include "table/commit/fold.h"
#include "table/model/change_columns.h"
#include "table/read/erasures.h"

namespace moulin::stream {
namespace {

using columnar::FlatData;
using columnar::RowBuffer;
using table::Action;
using table::ScanPlan;

std::string_view TextAt(duckdb::Vector& flat, size_t row) {
  return duckdb::FlatVector::IsNull(flat, row) ? "" : columnar::View(FlatData<duckdb::string_t>(flat)[row]);
}

columnar::Fields MarkerColumns() { return {table::TransactionField(), table::UnitField(), table::ActionField()}; }

columnar::RowPredicate UnreadRows(const ChangeRange& range, bool inserts_only) {
  return [=](duckdb::DataChunk& batch, std::vector<uint32_t>& kept) {
    for (size_t i = 0; i < MarkerColumns().size(); ++i) batch.data[i].Flatten(batch.size());
    const auto* txns = FlatData<int64_t>(batch.data[0]);
    for (uint32_t row = 0; row < batch.size(); ++row) {
      const std::string_view unit = TextAt(batch.data[1], row);
      if (TxnId(txns[row]) > range.through || range.from.HasRead(unit, TxnId(txns[row])) || !range.Wants(unit))
        continue;
      if (!inserts_only || TextAt(batch.data[2], row) == NameOf(Action::kInsert)) kept.push_back(row);
    }
  };
}

ScanPlan PlanBinlog(const table::Lake& lake, const ChangeRange& range, bool inserts_only,
                    const columnar::Projection& projection) {
  ScanPlan plan;
  const auto after = range.from.ReadThrough();
  if (!after) return plan;
  const columnar::FilePruner pruner(projection);
  const bool by_row = inserts_only || range.units || !range.from.units.empty();
  for (const table::FilePtr& file : LogFiles(lake, *range.folded, table::Store::kBinlog, *after, range.through)) {
    const bool wanted = pruner.MayMatch(iceberg::PartitionSpec(), *file);
    ++(wanted ? plan.files_read : plan.files_skipped);
    if (!wanted) continue;
    columnar::RowSourcePtr source = columnar::FileSource(lake.Engine(), *file);
    const table::TxnRange held = table::TransactionsIn(*file);
    if (by_row || held.first <= *after || held.last > range.through) {
      source = columnar::FilteredSource(source, MarkerColumns(), UnreadRows(range, inserts_only));
    }
    plan.Add({source}, plan.parts.size());
  }
  if (!range.unlogged.Empty()) {
    plan.Add({columnar::FilteredSource(columnar::BufferSource(lake.Engine(), range.unlogged), MarkerColumns(),
                                       UnreadRows(range, inserts_only))},
             plan.parts.size());
  }
  return plan;
}

/// The table's present rows in the range's units that are seeded, or in those that are not.
columnar::RowPieces PresentRows(const table::Lake& lake, const ChangeRange& range, bool seeded) {
  const columnar::Fields& columns = range.table->definition.columns;
  if (range.from.units.empty() && range.from.AnyUnseeded() == seeded) return {};
  std::vector<columnar::ScanPart> parts = PlanScan(lake, table::CurrentView(range.table), {columns}).parts;
  if (!range.units && range.from.units.empty()) return columnar::PiecesOf(std::move(parts), {columns});
  const auto in_units = [=](duckdb::DataChunk& batch, std::vector<uint32_t>& kept) {
    table::UnitNamer namer(*range.table, range.table->definition.columns);
    duckdb::Vector units(duckdb::LogicalType::VARCHAR);
    namer.Name(batch, units);
    units.Flatten(batch.size());
    for (uint32_t row = 0; row < batch.size(); ++row) {
      const std::string_view unit = TextAt(units, row);
      if (range.Wants(unit) && (range.from.Of(unit).txn != kUnseeded) == seeded) kept.push_back(row);
    }
  };
  for (columnar::ScanPart& part : parts) part.source = columnar::FilteredSource(part.source, columns, in_units);
  return columnar::PiecesOf(std::move(parts), {columns});
}

RowBuffer CollectBinlog(const table::Lake& lake, const ChangeRange& range, bool inserts_only) {
  const columnar::Fields columns = table::WithChangeColumns(range.table->definition.columns);
  return columnar::Collect(lake.Engine(), columns,
                           columnar::PiecesOf(PlanBinlog(lake, range, inserts_only, {}).parts, {columns}));
}

/// Rows from before the table had a key cannot be told apart by it.
table::Definition DefinitionOver(const ChangeRange& range) {
  table::Definition definition = range.table->definition;
  if (range.from.ReadThrough().value_or(range.through) < KeyedAfter(*range.table)) definition.key.clear();
  return definition;
}

ScanPlan PlanOf(const table::Lake& lake, RowBuffer rows) {
  ScanPlan plan;
  plan.Add({columnar::BufferSource(lake.Engine(), std::move(rows))}, 0);
  return plan;
}

bool AnyRows(const ScanPlan& plan) {
  const columnar::Projection positions{{columnar::PositionField()}};
  for (const columnar::ScanPart& part : plan.parts) {
    for (size_t split = 0; split < part.source->Splits(); ++split) {
      if (part.source->Open(split, positions, part.mask)->Next() != nullptr) return true;
    }
  }
  return false;
}

}  // namespace

ChangeRange RangeOf(table::Transaction& transaction, table::TablePtr table, Offsets from, TxnId through) {
  table::TablePtr folded = table;
  if (table->LoggedThrough() < through && from.ReadThrough().value_or(through) < through) {
    const table::Lake& lake = transaction.GetLake();
    folded = lake.Load(*lake.Catalog().Snapshot(), table->record.id);
    if (folded->LoggedThrough() < through) {
      transaction.ReleaseLocks();
      try {
        const catalog::Impatience impatience;
        folded = table::LogChanges(lake, table->record.id);
      } catch (const catalog::BusyError&) {
        return {table, table, std::move(from), through, {}, UnloggedChanges(lake, table)};
      }
    }
    // The fold may be newer than the transaction's snapshot, and so may a trim.
    if (folded->BinlogEpoch() != table->BinlogEpoch() ||
        folded->TrimmedThrough(table::Store::kBinlog) > *from.ReadThrough()) {
      throw ConflictError("conflict: the binlog of {} was trimmed or turned off while it was being read; try again",
                          table->Name());
    }
  }
  return {std::move(table), std::move(folded), std::move(from), through};
}

ScanPlan PlanChanges(const table::Lake& lake, const ChangeRange& range, ConsumeType type,
                     const columnar::Projection& projection) {
  const bool inserts_only = type == ConsumeType::kAppendOnly;
  if (type != ConsumeType::kMinDelta && !range.from.AnyUnseeded())
    return PlanBinlog(lake, range, inserts_only, projection);
  RowBuffer rows = CollectBinlog(lake, range, inserts_only);
  if (type == ConsumeType::kMinDelta) rows = NetChanges(lake.Engine(), DefinitionOver(range), std::move(rows));
  if (range.from.AnyUnseeded()) {
    rows.Add(AsDeltas(lake, *range.table, PresentRows(lake, range, false), NameOf(Action::kInsert), range.through));
  }
  return PlanOf(
      lake, columnar::Collect(lake.Engine(), rows.Columns(), table::Renumbered(lake.Engine(), rows, rows.Columns())));
}

ScanPlan PlanRowsAtOffset(const table::Lake& lake, const ChangeRange& range) {
  const table::Definition definition = DefinitionOver(range);
  RowBuffer changes = CollectBinlog(lake, range, false);
  // An erased row was never there, so its delete is not to be undone.
  const std::set<TxnId> erasures = table::ErasuresOf(*lake.Catalog().Snapshot(), range.table->record.id,
                                                     range.from.ReadThrough().value_or(range.through), range.through);
  if (!erasures.empty()) {
    const auto others = table::WithoutTransactions(BufferSource(lake.Engine(), changes), erasures);
    changes = Collect(lake.Engine(), changes.Columns(), columnar::PiecesOf({{others}}, {changes.Columns()}));
  }
  const RowBuffer net = NetChanges(lake.Engine(), definition, std::move(changes));
  return PlanOf(lake, Undo(lake.Engine(), definition, PresentRows(lake, range, true), net));
}

void ForEachUnread(const table::Lake& lake, const ChangeRange& range, ConsumeType type,
                   const std::function<bool(TxnId, std::string_view unit)>& visit) {
  const columnar::Projection projection{{table::TransactionField(), table::UnitField()}};
  for (const columnar::ScanPart& part : PlanBinlog(lake, range, type == ConsumeType::kAppendOnly, {}).parts) {
    for (size_t split = 0; split < part.source->Splits(); ++split) {
      const auto cursor = part.source->Open(split, projection, part.mask);
      while (duckdb::DataChunk* batch = cursor->Next()) {
        batch->Flatten();
        const auto* txns = FlatData<int64_t>(batch->data[0]);
        for (size_t row = 0; row < batch->size(); ++row) {
          const std::string_view unit = TextAt(batch->data[1], row);
          const bool as_before = row > 0 && txns[row] == txns[row - 1] && unit == TextAt(batch->data[1], row - 1);
          if (!as_before && !visit(TxnId(txns[row]), unit)) return;
        }
      }
    }
  }
}

std::optional<TxnId> FirstUnread(const table::Lake& lake, const ChangeRange& range) {
  std::optional<TxnId> first;
  ForEachUnread(lake, range, ConsumeType::kDefault, [&](TxnId txn, std::string_view /*unit*/) {
    first = txn;
    return false;
  });
  return first;
}

bool HasRows(const table::Lake& lake, const ChangeRange& range, ConsumeType type) {
  // Initial rows need not be copied to tell whether there are any.
  const bool only_initial = range.from.AnyUnseeded() && range.from.units.empty() && !range.units;
  if (only_initial) return HasRows(lake, table::CurrentView(range.table));
  return AnyRows(PlanChanges(lake, range, type, {{columnar::PositionField()}}));
}

bool HasRows(const table::Lake& lake, const table::TableView& view) {
  return AnyRows(PlanScan(lake, view, {{columnar::PositionField()}}));
}

}  // namespace moulin::stream
