#include "erase/units.h"

#include <duckdb.hpp>

#include "columnar/vectors.h"
#include "stream/stream.h"
#include "table/commit/binlog.h"
#include "table/model/change_columns.h"

namespace moulin::erase {

std::set<std::string> EmptiedUnits(const table::Lake& lake, catalog::Reader& snapshot, const table::ErasedRows& rows) {
  const table::Table& table = rows.GetTable();
  std::set<std::string> emptied;
  const auto has_units = [](const stream::Stream& one) { return !one.state.offsets.units.empty(); };
  if (rows.Versions().Empty() || std::ranges::none_of(stream::StreamsOn(snapshot, table.record.id), has_units))
    return emptied;
  const auto note = [&](duckdb::Vector& units, size_t count, bool is_erased) {
    columnar::ForEachStored<duckdb::string_t>(units, count, [&](size_t /*row*/, const duckdb::string_t& unit) {
      if (is_erased) emptied.insert(unit.GetString());
      if (!is_erased) emptied.erase(unit.GetString());
    });
  };
  table::UnitNamer namer(table, table.definition.columns);
  const auto note_rows = [&](duckdb::DataChunk& batch, bool is_erased) {
    duckdb::Vector units(duckdb::LogicalType::VARCHAR);
    namer.Name(batch, units);
    note(units, batch.size(), is_erased);
  };
  rows.Versions().ForEach([&](duckdb::DataChunk& batch) { note_rows(batch, true); });
  const columnar::RowPieces others = rows.Others(table.definition.columns);
  for (size_t piece = 0; piece < others.count; ++piece)
    others.read(piece, [&](duckdb::DataChunk& batch) { note_rows(batch, false); });
  for (const table::HeldFile& held : rows.Held()) {
    if (held.store != table::Store::kBinlog) continue;
    const auto going = rows.InFiles().find(held.file->path);
    SourceOf(lake, table, held)
        ->ReadAll({{table::UnitField()}},
                  columnar::RowMask::Except(going == rows.InFiles().end() ? nullptr : going->second),
                  [&](duckdb::DataChunk& batch) { note(batch.data[0], batch.size(), false); });
  }
  return emptied;
}

void ForgetUnits(catalog::Writer& writer, ObjectId table, const std::set<std::string>& units) {
  if (units.empty()) return;
  for (stream::Stream& stream : stream::StreamsOn(writer, table)) {
    if (std::erase_if(stream.state.offsets.units, [&](const auto& unit) { return units.contains(unit.first); }) > 0)
      writer.PutObject(stream.Encoded());
  }
}

}  // namespace moulin::erase
