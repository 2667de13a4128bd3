#include "table/outside/superseded.h"

#include <duckdb.hpp>

#include "columnar/keys.h"
#include "columnar/rows/row_source.h"

namespace moulin::table {
namespace {

using columnar::RowBuffer;

/// For each key of `index`, how many of `rows` have it.
std::vector<int64_t> Occurrences(columnar::Engine& engine, const columnar::KeyIndex& index, const columnar::Fields& key,
                                 const RowBuffer& rows) {
  std::vector<int64_t> counts(index.Distinct());
  columnar::BufferSource(engine, rows)->ReadAll({key}, {}, [&](duckdb::DataChunk& batch) {
    columnar::Keys keys(true);
    keys.Append(batch, key.size());
    for (const columnar::KeyIndex::Match& match : index.Find(keys)) ++counts[match.number];
  });
  return counts;
}

}  // namespace

RowBuffer Superseded(columnar::Engine& engine, const Definition& definition, RowBuffer unborn, const RowBuffer& live,
                     const RowBuffer& deleted_keys) {
  const columnar::Fields key = definition.KeyColumns();
  columnar::RowBufferWriter superseded(engine, unborn.Columns());
  // A part at a time, so that its keys fit in memory.
  while (!unborn.Empty()) {
    const RowBuffer part = unborn.TakeFront(INT32_MAX, engine.WorkMemory());
    columnar::Keys keys(true);
    columnar::BufferSource(engine, part)->ReadAll({key}, {}, [&](duckdb::DataChunk& batch) {
      keys.Append(batch, key.size());
    });
    const columnar::KeyIndex index(keys);
    const std::vector<int64_t> lives = Occurrences(engine, index, key, live);
    const std::vector<int64_t> deletes = Occurrences(engine, index, key, deleted_keys);
    size_t next = 0;
    part.ForEach([&](duckdb::DataChunk& batch) {
      std::vector<uint32_t> rows;
      for (uint32_t row = 0; row < batch.size(); ++row) {
        const uint32_t number = index.NumberOf(next++);
        // A run of upserts has one equality delete. Any more mean that the key was really deleted in between.
        if (lives[number] > 0 && deletes[number] <= 1) rows.push_back(row);
      }
      superseded.Append(batch, rows);
    });
  }
  return superseded.Finish();
}

}  // namespace moulin::table
