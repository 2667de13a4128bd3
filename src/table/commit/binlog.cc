#include "table/commit/binlog.h"

#include <deque>
#include <duckdb.hpp>

#include "columnar/rows/partitioner.h"
#include "columnar/sort/sort.h"
#include "columnar/vectors.h"
#include "table/commit/delta_merge.h"
#include "table/model/change_columns.h"
#include "table/read/staged.h"

namespace moulin::table {

namespace {

/// The result refers to the arguments.
columnar::RowPieces WithUnits(const Table& table, const columnar::Fields& columns, const columnar::RowPieces& pieces) {
  return {pieces.count, [&](size_t piece, const columnar::RowSink& sink) {
            UnitNamer namer(table, columns);
            pieces.read(piece, [&](duckdb::DataChunk& batch) {
              namer.Name(batch, batch.data[columnar::IndexOf(columns, UnitField().id)]);
              sink(batch);
            });
          }};
}

std::vector<iceberg::DataFile> WriteNumbered(const Lake& lake, const Table& table, const columnar::FileLayout& layout,
                                             const columnar::RowPieces& pieces) {
  columnar::FileWriter writer(lake.Engine(), layout);
  writer.Add(WithUnits(table, layout.columns, pieces));
  return writer.Finish();
}

}  // namespace

struct UnitNamer::State {
  iceberg::PartitionSpec spec;
  iceberg::Schema schema;
  columnar::Partitioner partitioner;
  std::deque<std::string> names;
};

UnitNamer::UnitNamer(const Table& table, const columnar::Fields& columns)
    : state_(std::make_unique<State>(iceberg::PartitionSpec{.fields = table.definition.partitioning},
                                     table.Base().CurrentSchema(),
                                     columnar::Partitioner(table.definition.partitioning, columns))) {}

UnitNamer::~UnitNamer() = default;

void UnitNamer::Name(duckdb::DataChunk& batch, duckdb::Vector& units) {
  auto& [spec, schema, partitioner, names] = *state_;
  if (spec.fields.empty()) return columnar::SetAllNull(units);
  const std::vector<uint32_t>& partitions = partitioner.Assign(batch);
  while (names.size() < partitioner.Count()) {
    names.push_back(iceberg::PartitionPath(spec, schema, partitioner.Values(names.size())));
  }
  duckdb::Vector named(duckdb::LogicalType::VARCHAR, batch.size());
  std::ranges::transform(partitions, columnar::FlatData<duckdb::string_t>(named),
                         [&](uint32_t partition) { return columnar::Unowned(state_->names[partition]); });
  units.Reference(named);
}

columnar::RowPieces Renumbered(columnar::Engine& engine, const columnar::RowBuffer& deltas,
                               const columnar::Fields& columns) {
  const auto first_positions = std::make_shared<std::map<int64_t, int64_t>>();
  int64_t position = 0;
  deltas.ForEach([&](duckdb::DataChunk& batch) {
    const auto* txns =
        columnar::FlatData<int64_t>(batch.data[columnar::IndexOf(deltas.Columns(), TransactionField().id)]);
    for (size_t row = 0; row < batch.size(); ++row, ++position) {
      if (row == 0 || txns[row] != txns[row - 1]) first_positions->try_emplace(txns[row], position);
    }
  });
  const size_t txn = columnar::IndexOf(columns, TransactionField().id);
  const size_t offset = columnar::IndexOf(columns, OffsetField().id);
  columnar::Projection projection{columns};
  projection.columns[offset] = columnar::PositionField();
  const columnar::RowPieces pieces = columnar::PiecesOf({{columnar::BufferSource(engine, deltas)}}, projection);
  return {pieces.count, [=](size_t piece, const columnar::RowSink& sink) {
            pieces.read(piece, [&](duckdb::DataChunk& batch) {
              const auto* txns = columnar::FlatData<int64_t>(batch.data[txn]);
              auto* offsets = columnar::FlatData<int64_t>(batch.data[offset]);
              int64_t first = 0;
              for (size_t row = 0; row < batch.size(); ++row) {
                if (row == 0 || txns[row] != txns[row - 1]) first = first_positions->at(txns[row]);
                offsets[row] += 1 - first;
              }
              sink(batch);
            });
          }};
}

std::vector<iceberg::DataFile> WriteBinlog(const Lake& lake, NewFiles& files, const Table& table,
                                           const columnar::RowBuffer& deltas) {
  const columnar::FileLayout layout = files.Layout(table, Store::kBinlog);
  return WriteNumbered(lake, table, layout, Renumbered(lake.Engine(), deltas, layout.columns));
}

std::vector<iceberg::DataFile> WriteBinlog(const Lake& lake, NewFiles& files, const Table& table,
                                           std::vector<columnar::RowBuffer> runs) {
  const columnar::FileLayout layout = files.Layout(table, Store::kBinlog);
  return WriteNumbered(lake, table, layout, MergedDeltas(lake.Engine(), std::move(runs), layout.columns));
}

columnar::RowBuffer AsBinlogRows(const Lake& lake, const Table& table, std::vector<columnar::RowBuffer> runs) {
  const columnar::Fields& columns = table.Metadata(Store::kBinlog)->CurrentSchema().fields;
  return columnar::Collect(lake.Engine(), columns,
                           WithUnits(table, columns, MergedDeltas(lake.Engine(), std::move(runs), columns)));
}

std::vector<iceberg::DataFile> WriteInserts(const Lake& lake, NewFiles& files, const Table& table, const Staged& staged,
                                            TxnId txn) {
  const columnar::FileLayout layout = files.Layout(table, Store::kBinlog);
  const size_t action = columnar::IndexOf(layout.columns, ActionField().id);
  const columnar::RowPieces stamped = Stamped(lake.Engine(), staged, layout.columns, txn, 0);
  const auto read = [&](size_t piece, const columnar::RowSink& sink) {
    stamped.read(piece, [&](duckdb::DataChunk& batch) {
      batch.data[action].Reference(duckdb::Value(std::string(NameOf(Action::kInsert))));
      sink(batch);
    });
  };
  return WriteNumbered(lake, table, layout, {stamped.count, read});
}

columnar::RowBuffer MergeDeltas(const Lake& lake, const Table& table, std::vector<columnar::RowBuffer> runs) {
  const columnar::Fields columns = WithChangeColumns(table.definition.columns);
  return columnar::MergeRuns(lake.Engine(), columns, std::move(runs), {columns.size() - 2, columns.size() - 1});
}

columnar::RowBuffer AsDeltas(const Lake& lake, const Table& table, columnar::RowPieces rows, std::string_view action,
                             TxnId txn) {
  return columnar::Collect(lake.Engine(), WithChangeColumns(table.definition.columns),
                           WithConstants(std::move(rows), {{ActionField(), std::string(action)},
                                                           {TransactionField(), txn.value},
                                                           {OffsetField(), int64_t{0}}}));
}

}  // namespace moulin::table
