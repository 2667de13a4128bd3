#include "table/erase/row_test.h"

#include <duckdb.hpp>
#include <roaring/roaring.hh>

#include "columnar/vectors.h"
#include "table/model/change_columns.h"

namespace moulin::table {

std::vector<PositionsPtr> PassingRows(columnar::Engine& engine, const std::vector<columnar::ScanPart>& parts,
                                      const RowTest& test, Nulls nulls) {
  // A test may be a query, which is too slow to run for each of many small files.
  constexpr int64_t kRowsAtOnce = 1 << 20;
  columnar::Projection projection{test.columns};
  projection.columns.push_back(columnar::PositionField());
  // In a buffer, the position in the file needs another id than the position in the buffer.
  columnar::Fields columns = test.columns;
  columns.push_back(OffsetField());
  std::vector<std::pair<size_t, size_t>> splits;
  for (size_t part = 0; part < parts.size(); ++part) {
    for (size_t split = 0; split < parts[part].source->Splits(); ++split) splits.emplace_back(part, split);
  }

  std::vector<columnar::Positions> found(parts.size());
  for (size_t next = 0; next < splits.size();) {
    columnar::RowBuffer rows(columns);
    // By the end of its rows, the part that they are from.
    std::map<int64_t, size_t> owners;
    while (next < splits.size() && rows.Rows() < kRowsAtOnce && rows.Bytes() < engine.WorkMemory()) {
      const auto wave = std::span(splits).subspan(next, std::min<size_t>(engine.Threads(), splits.size() - next));
      const auto read = [&](size_t i, const columnar::RowSink& sink) {
        const columnar::ScanPart& part = parts[wave[i].first];
        part.source->Read(wave[i].second, projection, part.mask, sink);
      };
      for (const columnar::RowBuffer& some : CollectEach(engine, columns, {wave.size(), read})) {
        rows.Add(some);
        owners.try_emplace(rows.Rows(), splits[next++].first);
      }
    }
    const PositionsPtr passed = rows.Empty() ? nullptr : test.passing(rows, nulls);
    if (!passed) continue;
    auto place = passed->begin();
    BufferSource(engine, rows)->ReadAll({{OffsetField()}}, columnar::RowMask::Only(passed), [&](auto& batch) {
      columnar::ForEachStored<int64_t>(batch.data[0], batch.size(), [&](size_t /*row*/, int64_t position) {
        found[owners.upper_bound(*place++)->second].add(static_cast<uint32_t>(position));
      });
    });
  }
  std::vector<PositionsPtr> passing;
  passing.reserve(found.size());
  for (columnar::Positions& positions : found) {
    passing.push_back(positions.isEmpty() ? nullptr : std::make_shared<columnar::Positions>(std::move(positions)));
  }
  return passing;
}

PositionsPtr PositionsOf(const columnar::ScanPart& part, columnar::Projection filtered) {
  filtered.columns.push_back(columnar::PositionField());
  const auto positions = std::make_shared<columnar::Positions>();
  part.source->ReadAll(filtered, part.mask, [&](duckdb::DataChunk& batch) {
    columnar::ForEachStored<int64_t>(batch.data[filtered.columns.size() - 1], batch.size(),
                                     [&](size_t /*row*/, int64_t at) { positions->add(static_cast<uint32_t>(at)); });
  });
  return positions->isEmpty() ? nullptr : positions;
}

}  // namespace moulin::table
