#include "table/read/index_probe.h"

#include <algorithm>
#include <roaring/roaring.hh>

#include "common/error.h"
#include "common/text/text.h"
#include "common/threads/scan_meter.h"

namespace moulin::table {

IndexProbe::IndexProbe(const Lake& lake, const Table& table, const columnar::Projection& projection)
    : lake_(lake), table_(table) {
  if (projection.filters.empty()) return;
  for (Index& index : IndexesOf(table.Base())) {
    const auto filter = projection.filters.find(index.column);
    if (filter == projection.filters.end()) continue;
    const iceberg::Field& column = projection.columns.at(columnar::IndexOf(projection.columns, index.column));
    if (column.type.IsNested()) continue;
    columnar::ValueSet values = columnar::ValuesPassing(*filter->second, column.type);
    const auto is_open = [](const auto& range) { return iceberg::IsNull(range.lower) && iceberg::IsNull(range.upper); };
    if (std::ranges::none_of(values.ranges, is_open))
      questions_.push_back({std::move(index), column, std::move(values)});
  }
}

std::optional<columnar::RowMask> IndexProbe::Mask(const iceberg::DataFile& file,
                                                  const std::shared_ptr<const columnar::Positions>& dead) const {
  std::shared_ptr<const columnar::Positions> rows;
  for (const Question& question : questions_) {
    if (rows && rows->isEmpty()) break;
    const columnar::IndexFile index(lake_.Engine(), IndexUrl(table_.Base(), question.index, file.path), file,
                                    question.column);
    if (auto found = index.Find(question.values)) {
      rows = rows ? std::make_shared<columnar::Positions>(*rows & *found) : std::move(found);
    }
  }
  if (!rows) return columnar::RowMask::Except(dead);
  const int64_t ruled_out = file.record_count - static_cast<int64_t>(rows->cardinality());
  if (dead) rows = std::make_shared<columnar::Positions>(*rows - *dead);
  if (ScanMeter* meter = ScanMeter::Current()) {
    ++meter->files_indexed;
    meter->rows_ruled_out += ruled_out;
    if (rows->isEmpty()) ++meter->files_ruled_out;
  }
  if (rows->isEmpty()) return std::nullopt;
  return ruled_out == 0 ? columnar::RowMask::Except(dead) : columnar::RowMask::Only(rows);
}

}  // namespace moulin::table
