#include "columnar/pages/page_scan.h"

#include <parquet_types.h>

#include <duckdb.hpp>
#include <duckdb/planner/filter/conjunction_filter.hpp>
#include <duckdb/planner/table_filter_state.hpp>
#include <duckdb/storage/table/column_segment.hpp>
#include <list>

#include "columnar/pages/chunk_reader.h"
#include "columnar/vectors.h"
#include "common/threads/cancellation.h"

namespace moulin::columnar {
namespace {

int64_t RowsIn(const std::vector<RowRun>& runs) {
  int64_t rows = 0;
  for (const RowRun& run : runs) rows += run.end - run.first;
  return rows;
}

/// The runs of a group's rows that neither the mask nor the bounds rule out as a whole.
std::vector<RowRun> RunsToScan(PagedFile& file, size_t group, const Projection& projection, const RowMask& mask) {
  const int64_t first = file.FirstRowOf(group);
  const int64_t end = file.FirstRowOf(group + 1);
  if (mask.CountKept(first, end - first) == 0) return {};
  std::vector<RowRun> runs = {{first, end}};
  for (const auto& [id, filter] : projection.filters) {
    const iceberg::Field& field = projection.columns.at(IndexOf(projection.columns, id));
    const auto column = file.Find(field);
    if (!column) continue;
    // For each group anew, as the filter of an ORDER BY with a LIMIT tightens.
    const ValueSet passing = ValuesPassing(*filter, field.type);
    std::vector<RowRun> left =
        RowsThatMayPass(file, group, *column, field.type, [&](const ValueSet& held) { return passing.Meets(held); });
    if (left.empty()) return left;
    if (RowsIn(left) < RowsIn(runs)) runs = std::move(left);
  }
  return runs;
}

/// Whether the filter always gives the same answer for a value, and cannot fail.
bool IsPlainTest(const duckdb::TableFilter& filter) {
  using enum duckdb::TableFilterType;
  const auto all_plain = [](const duckdb::ConjunctionFilter& tests) {
    return std::ranges::all_of(tests.child_filters, [](const auto& child) { return IsPlainTest(*child); });
  };
  if (filter.filter_type == CONJUNCTION_AND) return all_plain(filter.Cast<duckdb::ConjunctionAndFilter>());
  return filter.filter_type == CONSTANT_COMPARISON;
}

/// Whether it seeks a list of values. Such reads come again, and spend most of their time unpacking pages.
bool IsLookup(const Projection& projection) {
  return std::ranges::any_of(projection.columns, [&](const iceberg::Field& field) {
    const auto filter = projection.filters.find(field.id);
    return filter != projection.filters.end() && ValuesPassing(*filter->second, field.type).points;
  });
}

class PageCursor final : public RowCursor {
 public:
  PageCursor(Engine& engine, std::unique_ptr<PagedFile> file, size_t first_group, size_t end_group,
             const Projection& projection, RowMask mask)
      : file_(std::move(file)),
        next_group_(first_group),
        end_group_(end_group),
        projection_(projection),
        mask_(std::move(mask)),
        batch_(NewBatch(projection.columns, std::clamp<size_t>(file_->FirstRowOf(file_->Groups()), 1, kBatchRows))) {
    Cache* cache = IsLookup(projection) ? &engine.Cached() : nullptr;
    for (const iceberg::Field& field : projection.columns) {
      Column& column = columns_.emplace_back(batch_->data[columns_.size()], field.id, file_->Find(field));
      if (column.stored) column.reader.emplace(*file_, *column.stored, column.out.GetType(), cache);
      const auto filter = projection.filters.find(field.id);
      (filter == projection.filters.end() ? unfiltered_ : filtered_).push_back(&column);
      if (filter == projection.filters.end()) continue;
      column.filter = filter->second;
      column.filter_state = duckdb::TableFilterState::Initialize(engine.Context(), *column.filter);
    }
  }

  duckdb::DataChunk* Next() override {
    while (!runs_.empty() || NextGroup()) {
      CheckCancelled();
      RowRun& run = runs_.back();
      const int64_t first = run.first;
      const auto size = std::min<int64_t>(batch_rows_, run.end - first);
      run.first += size;
      if (run.first == run.end) runs_.pop_back();
      if (ReadBatch(first, size)) return batch_.get();
    }
    return nullptr;
  }

 private:
  struct Column {
    duckdb::Vector& out;
    FieldId id;
    std::optional<PagedFile::Column> stored;
    std::optional<ChunkReader> reader;
    const duckdb::TableFilter* filter = nullptr;
    duckdb::unique_ptr<duckdb::TableFilterState> filter_state;
    /// Whether each value of the group's dictionary passes. Empty if the filter is asked of each row.
    std::vector<uint8_t> passing_codes;
    /// The rows that the filter has seen, and those that it let through.
    int64_t seen = 1;
    int64_t passed = 0;

    size_t Filter(duckdb::Vector& values, size_t count, duckdb::SelectionVector& passing) const {
      duckdb::UnifiedVectorFormat format;
      values.ToUnifiedFormat(count, format);
      duckdb::idx_t left = count;
      duckdb::ColumnSegment::FilterSelection(passing, values, format, *filter, *filter_state, count, left);
      return left;
    }
  };

  bool NextGroup() {
    while (runs_.empty() && next_group_ < end_group_) {
      const size_t group = next_group_++;
      runs_ = RunsToScan(*file_, group, projection_, mask_);
      if (!runs_.empty()) StartGroup(group);
    }
    std::ranges::reverse(runs_);
    return !runs_.empty();
  }

  void StartGroup(size_t group) {
    group_first_ = file_->FirstRowOf(group);
    int64_t bytes = 0;
    for (Column& column : columns_) {
      if (!column.reader) continue;
      column.reader->Start(group);
      bytes += file_->Chunk(group, *column.stored).meta_data.total_uncompressed_size;
    }
    batch_rows_ = RowsInABatch(file_->FirstRowOf(group + 1) - group_first_, bytes);
    for (Column* column : filtered_) {
      if (!FilterDictionary(*column)) return runs_.clear();
    }
  }

  /// False if no row of the group can pass.
  static bool FilterDictionary(Column& column) {
    column.passing_codes.clear();
    duckdb::VectorChildBuffer* dictionary =
        column.reader && IsPlainTest(*column.filter) ? column.reader->Dictionary() : nullptr;
    if (dictionary == nullptr) return true;
    // The last is NULL, which passes no comparison.
    column.passing_codes.resize(dictionary->size.GetIndex());
    duckdb::SelectionVector passing;
    const size_t count = column.Filter(dictionary->data, column.passing_codes.size() - 1, passing);
    for (size_t i = 0; i < count; ++i) column.passing_codes[passing.get_index(i)] = 1;
    return count > 0;
  }

  /// False if no row is left of those `size` from position `first`.
  bool ReadBatch(int64_t first, int64_t size) {
    size_t count = mask_.CountKept(first, size);
    if (count == 0) return false;
    if (std::cmp_equal(count, size)) {
      std::iota(rows_.begin(), rows_.begin() + size, 0);
    } else {
      mask_.Keep(first, std::span(rows_).first(size));
    }
    batch_->Reset();
    for (size_t i = 0; i < filtered_.size(); ++i) {
      ReadColumn(*filtered_[i], first, count);
      count = Narrow(i, count);
      if (count == 0) break;
    }
    // The filter that leaves the fewest rows goes first.
    std::ranges::sort(filtered_, {}, [](const Column* column) { return 1024 * column->passed / column->seen; });
    if (count == 0) return false;
    for (Column* column : unfiltered_) ReadColumn(*column, first, count);
    batch_->SetCardinality(count);
    return true;
  }

  void ReadColumn(Column& column, int64_t first, size_t count) {
    const auto rows = std::span(rows_).first(count);
    if (column.reader) return column.reader->Read(first - group_first_, rows, column.out);
    if (column.id != PositionField().id) return SetAllNull(column.out);
    std::ranges::transform(rows, FlatData<int64_t>(column.out), [first](uint32_t row) { return first + row; });
  }

  /// Keeps the rows that pass the filter of the column that was last read, in it and in those before.
  size_t Narrow(size_t last, size_t count) {
    Column& column = *filtered_[last];
    duckdb::SelectionVector passing;
    size_t left = 0;
    if (column.passing_codes.empty()) {
      left = column.Filter(column.out, count, passing);
    } else {
      passing.Initialize(count);
      uint32_t* kept = passing.data();
      const uint32_t* codes = column.reader->LastCodes().data();
      for (uint32_t row = 0; row < count; left += column.passing_codes[codes[row++]]) kept[left] = row;
    }
    column.seen += static_cast<int64_t>(count);
    column.passed += static_cast<int64_t>(left);
    if (left == 0 || left == count) return left;
    // An OR gives the rows of each of its parts in turn.
    const std::span kept(passing.data(), left);
    if (!std::ranges::is_sorted(kept)) std::ranges::sort(kept);
    for (size_t i = 0; i < left; ++i) rows_[i] = rows_[kept[i]];
    for (size_t i = 0; i <= last; ++i) filtered_[i]->out.Slice(passing, left);
    return left;
  }

  std::unique_ptr<PagedFile> file_;
  size_t next_group_;
  size_t end_group_;
  const Projection& projection_;
  RowMask mask_;
  std::unique_ptr<duckdb::DataChunk> batch_;
  std::list<Column> columns_;
  std::vector<Column*> filtered_;
  std::vector<Column*> unfiltered_;

  int64_t group_first_ = 0;
  int64_t batch_rows_ = 0;
  /// What is left of the group, the last first.
  std::vector<RowRun> runs_;
  /// The batch's rows, from its first position.
  std::array<uint32_t, kBatchRows> rows_{};
};

}  // namespace

bool CanScanPages(const PagedFile& file, const Projection& projection) {
  return std::ranges::all_of(projection.columns,
                             [&](const iceberg::Field& field) { return !file.Has(field.id) || file.Find(field); });
}

std::unique_ptr<RowCursor> ScanPages(Engine& engine, std::unique_ptr<PagedFile> file, size_t first_group,
                                     size_t end_group, const Projection& projection, const RowMask& mask) {
  return std::make_unique<PageCursor>(engine, std::move(file), first_group, end_group, projection, mask);
}

std::vector<Stretch> ChunksToScan(PagedFile& file, size_t first_group, size_t end_group, const Projection& projection,
                                  const RowMask& mask) {
  std::vector<Stretch> chunks;
  for (size_t group = first_group; group < end_group; ++group) {
    if (RunsToScan(file, group, projection, mask).empty()) continue;
    for (const iceberg::Field& field : projection.columns) {
      if (const auto column = file.Find(field)) chunks.push_back(StretchOf(file.Chunk(group, *column).meta_data));
    }
  }
  return chunks;
}

}  // namespace moulin::columnar
