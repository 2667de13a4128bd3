#include "stream/net_changes.h"

#include <atomic>
#include <duckdb.hpp>

#include "columnar/keys.h"
#include "columnar/rows/scatter.h"
#include "columnar/sort/sort.h"
#include "columnar/vectors.h"
#include "common/threads/parallel.h"
#include "table/model/change_columns.h"

namespace moulin::stream {
namespace {

using columnar::FlatData;
using columnar::RowBuffer;
using table::Action;

constexpr uint32_t kNone = UINT32_MAX;

/// The columns that tell a table's rows apart: its key, or all of them.
columnar::Fields IdentityOf(const table::Definition& definition) {
  return definition.HasKey() ? definition.KeyColumns() : definition.columns;
}

/// One row of the table, followed through its changes.
struct Life {
  uint32_t before = kNone;  ///< Its image at the start.
  uint32_t after = kNone;   ///< Its image at the end.
  uint32_t last = kNone;
  uint32_t below = kNone;  ///< The next life on the same stack.
};

std::vector<Life> FollowLives(const columnar::KeyIndex& identities, duckdb::Vector& actions, size_t count) {
  std::vector<Life> lives;
  // For each identity, stacks of the lives that have it now, and of those that were deleted while they had it.
  std::vector<uint32_t> living(identities.Distinct(), kNone);
  std::vector<uint32_t> deleted(identities.Distinct(), kNone);
  const auto pop_or_begin = [&](uint32_t& top, uint32_t before) -> uint32_t {
    if (top != kNone) return std::exchange(top, lives[top].below);
    lives.push_back({before});
    return lives.size() - 1;
  };
  const auto action_at = [&](size_t row) {
    return table::ActionNamed(columnar::View(FlatData<duckdb::string_t>(actions)[row]));
  };
  for (uint32_t row = 0; row < count; ++row) {
    const bool removes = Removes(action_at(row));
    const uint32_t life = removes ? pop_or_begin(living[identities.NumberOf(row)], row)
                                  : pop_or_begin(deleted[identities.NumberOf(row)], kNone);
    const bool pair =
        action_at(row) == Action::kUpdateBefore && row + 1 < count && action_at(row + 1) == Action::kUpdateAfter;
    if (pair) ++row;
    const bool lives_on = pair || !removes;
    lives[life].after = lives_on ? row : kNone;
    lives[life].last = row;
    lives[life].below = std::exchange((lives_on ? living : deleted)[identities.NumberOf(row)], life);
  }
  return lives;
}

/// `changes` have the identity columns first and the change columns last.
RowBuffer NetSlice(columnar::Engine& engine, RowBuffer changes, size_t identity_columns) {
  const columnar::Fields columns = changes.Columns();
  const auto all = columnar::Concatenate(std::exchange(changes, {}));
  const size_t action = columns.size() - 3;
  columnar::Keys keys(true);
  keys.Append(*all, identity_columns);
  std::vector<Life> lives = FollowLives(columnar::KeyIndex(keys), all->data[action], all->size());
  std::ranges::sort(lives, {}, &Life::last);

  std::vector<size_t> value_columns(action);
  std::iota(value_columns.begin(), value_columns.end(), 0);
  columnar::SortKeys values;
  values.Append(*all, value_columns);
  auto* actions = FlatData<duckdb::string_t>(all->data[action]);
  auto* txns = FlatData<int64_t>(all->data[action + 1]);
  auto* offsets = FlatData<int64_t>(all->data[action + 2]);
  std::vector<uint32_t> rows;
  for (const Life& life : lives) {
    const bool update = life.before != kNone && life.after != kNone;
    if (update && values[life.before] == values[life.after]) continue;
    const int64_t place = 2 * offsets[life.last];
    const auto emit = [&](uint32_t row, Action as, int64_t offset) {
      if (row == kNone) return;
      actions[row] = columnar::Unowned(NameOf(as));
      txns[row] = txns[life.last];
      offsets[row] = offset;
      rows.push_back(row);
    };
    emit(life.before, update ? Action::kUpdateBefore : Action::kDelete, place - 1);
    emit(life.after, update ? Action::kUpdateAfter : Action::kInsert, place);
  }
  columnar::RowBufferWriter out(engine, columns);
  for (size_t first = 0; first < rows.size(); first += columnar::kBatchRows) {
    out.Append(*all, std::span(rows).subspan(first, std::min(columnar::kBatchRows, rows.size() - first)));
  }
  return out.Finish();
}

RowBuffer Reordered(columnar::Engine& engine, RowBuffer rows, const columnar::Fields& columns) {
  if (rows.Columns() == columns) return rows;
  return columnar::Collect(engine, columns,
                           columnar::PiecesOf({{columnar::BufferSource(engine, std::move(rows))}}, {columns}));
}

}  // namespace

RowBuffer NetChanges(columnar::Engine& engine, const table::Definition& definition, RowBuffer changes) {
  if (changes.Empty()) return changes;
  const columnar::Fields original = changes.Columns();
  columnar::Fields columns = IdentityOf(definition);
  const size_t identity_columns = columns.size();
  columnar::AddMissing(columns, original);
  const size_t slices = definition.HasKey() ? 1 + (3 * changes.Bytes() / engine.WorkMemory()) : 1;
  std::vector<RowBuffer> runs =
      columnar::SplitByKey(engine, Reordered(engine, std::move(changes), columns), identity_columns, slices);
  ParallelFor(engine.Threads(), runs.size(),
              [&](size_t i) { runs[i] = NetSlice(engine, std::move(runs[i]), identity_columns); });
  return Reordered(engine,
                   columnar::MergeRuns(engine, columns, std::move(runs), {columns.size() - 2, columns.size() - 1}),
                   original);
}

RowBuffer Undo(columnar::Engine& engine, const table::Definition& definition, const columnar::RowPieces& rows,
               const RowBuffer& net) {
  const columnar::Fields& columns = definition.columns;
  const columnar::Fields identity = IdentityOf(definition);
  const auto append_identities = [&](duckdb::DataChunk& batch, columnar::Keys& keys) {
    duckdb::DataChunk leading;
    for (const iceberg::Field& column : identity)
      leading.data.emplace_back(batch.data[columnar::IndexOf(columns, column.id)]);
    leading.SetCardinality(batch);
    keys.Append(leading, identity.size());
  };
  columnar::Keys changed(true);
  std::vector<bool> added;
  columnar::RowBufferWriter removed(engine, columns);
  net.ForEach([&](duckdb::DataChunk& batch) {
    append_identities(batch, changed);
    std::vector<uint32_t> images;
    for (uint32_t row = 0; row < batch.size(); ++row) {
      added.push_back(
          !Removes(table::ActionNamed(columnar::View(FlatData<duckdb::string_t>(batch.data[columns.size()])[row]))));
      if (!added.back()) images.push_back(row);
    }
    const auto values = columnar::NewBatch(columns);
    columnar::ReferenceLeading(batch, columns.size(), *values);
    removed.Append(*values, images);
  });
  const columnar::KeyIndex index(changed);
  // Without a key there may be equal rows, of which only so many are new.
  std::vector<std::atomic<int64_t>> to_drop(index.Distinct());
  for (size_t row = 0; row < added.size(); ++row) to_drop[index.NumberOf(row)] += added[row] ? 1 : 0;

  const auto read_unchanged = [&](size_t piece, const columnar::RowSink& sink) {
    rows.read(piece, [&](duckdb::DataChunk& batch) {
      columnar::Keys keys(true);
      append_identities(batch, keys);
      std::vector<bool> drop(batch.size());
      for (const auto& match : index.Find(keys)) drop[match.row] = to_drop[match.number]-- > 0;
      duckdb::SelectionVector kept(batch.size());
      size_t count = 0;
      for (size_t row = 0; row < batch.size(); ++row) {
        if (!drop[row]) kept.set_index(count++, row);
      }
      batch.Slice(kept, count);
      sink(batch);
    });
  };
  RowBuffer before = columnar::Collect(engine, columns, {rows.count, read_unchanged});
  before.Add(removed.Finish());
  return before;
}

}  // namespace moulin::stream
