#include "columnar/rows/row_set.h"

#include <atomic>
#include <duckdb.hpp>

#include "columnar/keys.h"
#include "common/threads/parallel.h"

namespace moulin::columnar {
namespace {

Keys KeysOfAll(const RowBuffer& rows) {
  Keys keys(true);
  rows.ForEach([&](duckdb::DataChunk& batch) { keys.Append(batch, rows.Columns().size()); });
  return keys;
}

/// `is_kept` is asked of each row's position in turn.
RowBuffer KeptRows(Engine& engine, const RowBuffer& rows, const std::function<bool(size_t position)>& is_kept) {
  RowBufferWriter out(engine, rows.Columns());
  size_t position = 0;
  rows.ForEach([&](duckdb::DataChunk& batch) {
    std::vector<uint32_t> kept;
    for (uint32_t row = 0; row < batch.size(); ++row) {
      if (is_kept(position++)) kept.push_back(row);
    }
    out.Append(batch, kept);
  });
  return out.Finish();
}

}  // namespace

struct RowSet::State {
  State(Engine& engine, const RowBuffer& given) : keys(KeysOfAll(given)), index(keys) {
    uint32_t next = 0;
    rows = KeptRows(engine, given, [&](size_t position) {
      const bool is_first = index.NumberOf(position) == next;
      if (is_first) ++next;
      return is_first;
    });
  }

  std::vector<KeyIndex::Match> Find(duckdb::DataChunk& batch) const {
    Keys probes(true);
    probes.Append(batch, rows.Columns().size());
    return index.Find(probes);
  }

  Keys keys;
  KeyIndex index;
  RowBuffer rows;
};

RowSet::RowSet(Engine& engine, const RowBuffer& rows) : state_(std::make_shared<const State>(engine, rows)) {}

const RowBuffer& RowSet::Rows() const { return state_->rows; }

RowPredicate RowSet::Has(bool inside) const {
  return [state = state_, inside](duckdb::DataChunk& batch, std::vector<uint32_t>& kept) {
    std::vector<bool> is_found(batch.size());
    for (const KeyIndex::Match& match : state->Find(batch)) is_found[match.row] = true;
    for (uint32_t row = 0; row < batch.size(); ++row) {
      if (is_found[row] == inside) kept.push_back(row);
    }
  };
}

RowBuffer RowSet::Except(Engine& engine, const RowPieces& others) const {
  if (Rows().Empty()) return Rows();
  std::vector<std::atomic<bool>> is_found(Rows().Rows());
  ParallelFor(engine.Threads(), others.count, [&](size_t piece) {
    others.read(piece, [&](duckdb::DataChunk& batch) {
      for (const KeyIndex::Match& match : state_->Find(batch)) is_found[match.number] = true;
    });
  });
  return KeptRows(engine, Rows(), [&](size_t position) { return !is_found[position]; });
}

}  // namespace moulin::columnar
